package clone

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

//go:embed inbox/export.sh
var exportScript string

const (
	// maxPack bounds what a clone sends: what it has added, compressed.
	maxPack = 2 << 30
	// maxLeft limits the number of lines before the pack. The reader's buffer limits their length.
	maxLeft = 100
)

// State is what a clone held at one moment.
type State struct {
	// Head is its last commit, or "". Tree is its work tree, including uncommitted changes.
	Head string `json:"head"`
	Tree string `json:"tree"`
}

// Work is a clone's state, with objects that have been checked.
type Work struct {
	History
	State
	// Left describes the clone's work outside that state, in text that the box wrote.
	// Ignored lists the files that git ignores.
	Left, Ignored []string

	repo *Repo
	// snapshot is a commit of the work tree. Its parents are Head and the commit of any sync that is being merged.
	snapshot string
	// unresolved means that a file with a conflict still has its markers, or cannot have markers and was not added.
	unresolved bool
	// past has the clone's initial state and the transfers that took place. since has the
	// ones that the new work is computed from.
	past, since []Transfer
}

// Receive fetches a clone's work into a preview or a quarantine. Nothing that the box sends is
// trusted: the objects pass the checks of a fetch with transfer.fsckObjects, and no ref is copied.
func (r *Repo) Receive(ctx context.Context, from History, run Runner) (*Work, error) {
	s, w := r.session(ctx), &Work{History: from, repo: r}
	w.Transfers = slices.Clone(from.Transfers)
	if s.commitOf(from.Start) == "" {
		s.fail(fmt.Errorf("%s no longer has the commit %.12s that the clone began with; fetch it again, or copy the files out with 'boxbuild run --clone'", r.Dir, from.Start))
		return nil, s.err
	}
	known, held := []string{from.Base, from.Start}, s.alreadyHere(from)
	for _, t := range syncs(from.Transfers) {
		known = append(known, t.Head)
	}
	snapshot, left, err := s.download(func(ctx context.Context, output io.Writer) error {
		return run(ctx, folderScript+leftScript(from.Origin)+exportScript, known, strings.NewReader(held), output)
	})
	if err != nil {
		return nil, err
	}
	s.run("rev-list", "--objects", "--quiet", snapshot+"^{commit}", "--not", from.Start)
	w.snapshot, w.unresolved = snapshot, strings.HasSuffix(s.run("cat-file", "commit", snapshot), "\nunresolved")
	w.Head, w.Tree = s.commitOf(snapshot+"^"), s.treeOf(snapshot)
	w.Left, w.Ignored = s.leftovers(left)
	if s.err != nil && ctx.Err() == nil {
		if err := r.scratch.checkSpace(); err != nil {
			return nil, fmt.Errorf("there is not enough disk space for its content; free some (%w)", err)
		}
		return nil, fmt.Errorf("what the clone sent is damaged or unsafe, and was rejected; 'git fsck --strict' in the clone has the details (%w)", s.err)
	}
	w.past = s.past(w)
	w.since = s.since(w, s.branch(), s.commitOf("HEAD"))
	w.Tree = s.patched(w.Tree, s.ignoredSince(w, run))
	return w, s.err
}

// download stores the pack that send prints, and returns its header. The error is that of send, if
// it failed first. A pack ends with its checksum, so after a whole one the box may end in the background.
func (s *session) download(send func(context.Context, io.Writer) error) (snapshot string, left []string, err error) {
	input, output := io.Pipe()
	defer func() { _ = input.Close() }()
	sending, stop := context.WithCancel(s.ctx)
	sent, sender := make(chan error, 1), &s.repo.scratch.sender
	sender.Go(func() {
		defer stop()
		// The result is sent first, so that it is available when the reader reaches the end.
		sent <- send(sending, output)
		_ = output.Close()
	})
	stream := bufio.NewReader(input)
	snapshot, left, err = readHeader(stream)
	s.fail(err)
	s.indexPack(stream)
	if s.err == nil {
		return snapshot, left, nil
	}
	select {
	case err = <-sent:
		return "", nil, err
	default:
		stop()
		_ = input.Close()
		sender.Wait()
		return "", nil, nil
	}
}

// indexPack checks and stores a pack, and does not wait for what follows it.
func (s *session) indexPack(pack io.Reader) {
	// Given anything but a file, a command lasts until the end of its input.
	input, output, err := os.Pipe()
	if err != nil {
		s.fail(err)
		return
	}
	defer func() { _ = input.Close() }()
	go func() {
		_, _ = io.Copy(output, pack) // Git reports a pack that is cut short.
		_ = output.Close()
	}()
	s.stream(input, func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	}, "-c", noFlush, "index-pack", "--stdin", "--strict", "--fix-thin", fmt.Sprint("--max-input-size=", maxPack))
}

// listUntracked prints those of the paths in its input that the folder has and the index lacks.
const listUntracked = `xargs -0r git -c safe.directory='*' -c core.fsmonitor=false --literal-pathspecs ls-files -z --others --`

// ignoredSince puts back the new files that the clone started with, and that its snapshot lacks only because
// git ignores them there. An apply would delete them, and no commit of the host has them.
func (s *session) ignoredSince(w *Work, run Runner) []edit {
	if w.Start == w.Base {
		return nil
	}
	added := pathsOf(slices.DeleteFunc(s.edits(w.Base, w.Start), func(e edit) bool { return !e.from.absent() }))
	missing := slices.DeleteFunc(s.edits(w.Tree, w.from().Tree), func(e edit) bool { return !e.from.absent() || !added[e.path] })
	if len(missing) == 0 {
		return nil
	}
	found := newListing()
	s.repo.scratch.sender.Wait()
	s.fail(run(s.ctx, listUntracked, nil, strings.NewReader(terminated(slices.Sorted(maps.Keys(pathsOf(missing))))), &found))
	return only(missing, slices.Sorted(strings.SplitSeq(string(found.Bytes()), "\x00")))
}

// alreadyHere returns export.sh's input: a line of commits, and a listing of files that the clone need not
// send. The files are listed one by one, since the clone has no tree for content that it never committed.
func (s *session) alreadyHere(h History) string {
	commits, tree, found := []string{h.Base, h.Start}, h.Start, s.existing(h.objects()...)
	for _, t := range h.Transfers {
		if found[t.Head] && found[t.Tree] && !t.Sync {
			commits, tree = append(commits, t.Head), t.Tree
		}
	}
	blobs := map[string]bool{}
	for _, e := range s.edits(h.Base, tree) {
		if !e.to.absent() && e.to.mode != gitlinkMode {
			blobs["100644 blob "+e.to.id+"\t"+e.to.id] = true
		}
	}
	return strings.Join(commits, " ") + "\n" + lines(slices.Collect(maps.Keys(blobs)))
}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// readHeader reads what export.sh prints before the pack.
func readHeader(r *bufio.Reader) (snapshot string, left []string, err error) {
	var lines []string
	for len(lines) <= 1+maxLeft {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return "", nil, fmt.Errorf("its header is truncated or too long: %w", err)
		} else if len(line) > 1 {
			lines = append(lines, strings.TrimSuffix(string(line), "\n"))
		} else if len(lines) > 0 && objectID.MatchString(lines[0]) {
			return lines[0], lines[1:], nil
		} else {
			break
		}
	}
	return "", nil, errors.New("its header names no commit")
}
