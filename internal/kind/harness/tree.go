package harness

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const (
	// A harness is some hundred small files. These limits catch a wrong folder.
	maxEntries = 20_000
	maxBytes   = 64 << 20
	maxPath    = 1024

	installer    = "install.sh"
	commitMember = "commit"
	treeMember   = "tree/"
)

var (
	errTooLarge    = fmt.Errorf("it is over the limit of %d MiB or %d files for a harness", maxBytes>>20, maxEntries)
	errNoInstaller = errors.New("it has no " + installer + " at its top, which a harness needs to fill ~/.config/opencode")
)

// tree is a harness in memory, with no more about each file than git keeps.
type tree struct {
	// commit is the raw commit object, if the tree came from git.
	commit  []byte
	entries []entry
	size    int64
	// isDir knows every path so far.
	isDir map[string]bool
}

type entry struct {
	path string
	mode filemode.FileMode
	// data is a file's content, or a link's target.
	data []byte
}

// add reads an entry, whose folder must have been added before. So nothing can
// lie outside the tree or behind a symbolic link.
func (t *tree) add(name string, mode filemode.FileMode, content io.Reader) error {
	if t.isDir == nil {
		t.isDir = map[string]bool{".": true}
	}
	_, twice := t.isDir[name]
	odd := path.Clean(name) != name || len(name) > maxPath || strings.ContainsRune(name, 0)
	if base := path.Base(name); twice || odd || !t.isDir[path.Dir(name)] || base == ".." || strings.EqualFold(base, ".git") {
		return fmt.Errorf("%.200q is not a valid path in a harness", name)
	}
	e := entry{path: name, mode: mode}
	if mode != filemode.Dir {
		var err error
		e.data, err = files.ReadAll(content, maxBytes-t.size)
		if errors.Is(err, files.ErrTooLarge) {
			return errTooLarge
		} else if err != nil {
			return err
		}
	}
	if len(t.entries) >= maxEntries {
		return errTooLarge
	}
	t.size += int64(len(e.data))
	t.isDir[name] = mode == filemode.Dir
	t.entries = append(t.entries, e)
	return nil
}

// usable checks that there is an installer that bash can read. Line ends are
// never converted: the image holds the bytes that were chosen.
func (t *tree) usable() error {
	if isDir, ok := t.isDir[installer]; !ok || isDir {
		return errNoInstaller
	}
	var crlf []string
	for _, e := range t.entries {
		if e.isCRLFScript() {
			crlf = append(crlf, e.path)
		}
	}
	if slices.Contains(crlf, installer) {
		return fmt.Errorf("the shell cannot run a script with Windows (CRLF) line ends, as in %s; "+
			"save with LF, and put `* text=auto eol=lf` in .gitattributes so that git keeps it so", text.Clean(strings.Join(crlf, ", ")))
	}
	return nil
}

var shellShebang = text.Regexp(`^#!.*\b(ba|da)?sh\b`)

// isCRLFScript goes by the first line, since a valid script may hold a CR further on.
func (e entry) isCRLFScript() bool {
	line, _, _ := bytes.Cut(e.data, []byte("\n"))
	return bytes.HasSuffix(line, []byte("\r")) && (path.Ext(e.path) == ".sh" || shellShebang().Match(line))
}

// sort puts the entries in git's order, in which a folder precedes its content.
func (t *tree) sort() {
	slices.SortFunc(t.entries, func(a, b entry) int { return strings.Compare(a.member(), b.member()) })
}

func (e entry) member() string {
	if e.mode == filemode.Dir {
		return treeMember + e.path + "/"
	}
	return treeMember + e.path
}

// pack writes the canonical archive. Its hash goes into image tags, so any
// change here renames every image.
func (t *tree) pack() ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	write := func(name string, mode filemode.FileMode, data []byte) error {
		h := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o755, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
		switch mode {
		case filemode.Dir:
			h.Typeflag = tar.TypeDir
		case filemode.Symlink:
			h.Typeflag, h.Mode, h.Linkname, data = tar.TypeSymlink, 0o777, string(data), nil
		case filemode.Regular:
			h.Mode = 0o644
		}
		h.Size = int64(len(data))
		if err := w.WriteHeader(h); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		_, err := w.Write(data)
		return err
	}
	var errs []error
	if t.commit != nil {
		errs = append(errs, write(commitMember, filemode.Regular, t.commit))
	}
	errs = append(errs, write(treeMember, filemode.Dir, nil))
	t.sort()
	for _, e := range t.entries {
		errs = append(errs, write(e.member(), e.mode, e.data))
	}
	errs = append(errs, w.Close())
	return archive.Bytes(), errors.Join(errs...)
}

// unpack reads what pack wrote.
func unpack(archive io.Reader) (*tree, error) {
	t := &tree{}
	r := tar.NewReader(archive)
	for {
		h, err := r.Next()
		if err == io.EOF {
			return t, nil
		} else if err != nil {
			return nil, err
		}
		name, inTree := strings.CutPrefix(h.Name, treeMember)
		switch {
		case h.Name == commitMember:
			t.commit, err = files.ReadAll(r, maxBytes)
		case h.Name == treeMember:
		case inTree && h.Typeflag == tar.TypeDir:
			err = t.add(strings.TrimSuffix(name, "/"), filemode.Dir, nil)
		case inTree && h.Typeflag == tar.TypeSymlink:
			err = t.add(name, filemode.Symlink, strings.NewReader(h.Linkname))
		case inTree && h.Typeflag == tar.TypeReg:
			err = t.add(name, fileMode(h.Mode&0o100 != 0), r)
		default:
			err = fmt.Errorf("unexpected member %.200q", h.Name)
		}
		if err != nil {
			return nil, err
		}
	}
}

func fileMode(executable bool) filemode.FileMode {
	if executable {
		return filemode.Executable
	}
	return filemode.Regular
}

// verify hashes the tree as git does, from each file up to the commit.
func (t *tree) verify(commit string) error {
	if got := plumbing.ComputeHash(plumbing.CommitObject, t.commit).String(); got != commit {
		return fmt.Errorf("its commit object has the id %s", got)
	}
	t.sort()
	children := map[string][]entry{}
	for _, e := range t.entries {
		children[path.Dir(e.path)] = append(children[path.Dir(e.path)], e)
	}
	if id := treeID(children, "."); !bytes.HasPrefix(t.commit, []byte("tree "+id.String()+"\n")) {
		return fmt.Errorf("its files make the tree %s, which is not the commit's", id)
	}
	return nil
}

func treeID(children map[string][]entry, dir string) plumbing.Hash {
	var object []byte
	for _, e := range children[dir] {
		id := plumbing.ComputeHash(plumbing.BlobObject, e.data)
		if e.mode == filemode.Dir {
			id = treeID(children, e.path)
		}
		object = append(fmt.Appendf(object, "%o %s\x00", uint32(e.mode), path.Base(e.path)), id[:]...)
	}
	return plumbing.ComputeHash(plumbing.TreeObject, object)
}
