package clone

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

//go:embed inbox/export.sh
var exportScript string

const (
	// maxPack bounds what a clone sends: what it has added, compressed.
	maxPack = 2 << 30
	// maxLeft bounds the lines before the pack, and the reader's buffer each of them.
	maxLeft = 100
)

// State is what a clone held at one moment.
type State struct {
	// Head is its last commit, or "". Tree is its folder, with what is uncommitted.
	Head string `json:"head"`
	Tree string `json:"tree"`
}

// Work is a clone's state, with objects that have been checked.
type Work struct {
	Origin
	State
	// Left names what the clone has beside that state, in the box's own words, and Ignored the files that git ignores.
	Left, Ignored []string
	repo          *Repo
}

// Preview returns the repository with a store of its own for new objects, so that a look
// at a clone leaves nothing behind once done is called.
func (r *Repo) Preview(ctx context.Context) (preview *Repo, done func(), err error) {
	s := r.session(ctx)
	dir, objects := s.scratch(), s.path("objects")
	done = func() { _ = os.RemoveAll(dir) }
	if s.err == nil {
		s.err = cmp.Or(os.Mkdir(filepath.Join(dir, "info"), 0o700), os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte(objects+"\n"), 0o600))
	}
	if s.err != nil {
		done()
		return nil, nil, s.err
	}
	return &Repo{Dir: r.Dir, git: r.git, env: []string{"GIT_OBJECT_DIRECTORY=" + dir}}, done, nil
}

// Receive fetches a clone's work. Nothing that the box sends is trusted: the objects pass
// the checks of a fetch with transfer.fsckObjects, and no ref is taken over.
func (r *Repo) Receive(ctx context.Context, from Origin, run Runner) (*Work, error) {
	s, w := r.session(ctx), &Work{Origin: from, repo: r}
	if s.commitOf(from.Start) == "" {
		s.fail(fmt.Errorf("%s no longer has the commit %.12s that the clone began with; fetch it again, or copy the files out with 'boxbuild run --clone'", r.Dir, from.Start))
		return nil, s.err
	}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	input, output := io.Pipe()
	sent := make(chan error, 1)
	var sender sync.WaitGroup
	sender.Go(func() {
		// The result comes first, so that it is known by the time that the reader sees the end.
		sent <- run(sending, leftScript(from)+exportScript, []string{from.Base, from.Start}, nil, output)
		_ = output.Close()
	})

	stream := bufio.NewReader(input)
	snapshot, left, err := readHeader(stream)
	s.fail(err)
	s.stream(stream, func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	}, "index-pack", "--stdin", "--strict", "--fix-thin", fmt.Sprint("--max-input-size=", maxPack))
	select {
	case err := <-sent:
		if err != nil {
			return nil, err
		}
	default:
		stop()
		_ = input.Close()
		sender.Wait()
	}
	s.ask("rev-list", "--objects", "--quiet", snapshot+"^{commit}", "--not", from.Start)
	w.Head, w.Tree = s.commitOf(snapshot+"^"), s.treeOf(snapshot)
	w.Left, w.Ignored = s.leftovers(left)
	if s.err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("what the clone sent is damaged or unsafe, and was not taken; 'git fsck --strict' in the clone tells more (%w)", s.err)
	}
	return w, s.err
}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// readHeader reads what export.sh prints before the pack.
func readHeader(r *bufio.Reader) (snapshot string, left []string, err error) {
	var lines []string
	for len(lines) <= 1+maxLeft {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return "", nil, fmt.Errorf("its header is cut short or too long: %w", err)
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
