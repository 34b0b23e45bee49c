package clone

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// maxArguments keeps a command line within every system's limit.
const maxArguments = 50

// backUp hard-links the files of root that the edits replace into the folder old, and returns the
// shell commands that restore root. Git never modifies a file in place, so a link preserves the
// old content, and moving it back needs no space on a full disk.
func backUp(root, old string, edits []edit) (restore string, err error) {
	if err := os.Mkdir(old, 0o700); err != nil {
		return "", err
	}
	var touched []string
	var putBack strings.Builder
	folders := map[string]fs.FileInfo{}
	for i, e := range edits {
		for above := path.Dir(e.path); above != "."; above = path.Dir(above) {
			if _, known := folders[above]; !known {
				folders[above], _ = os.Lstat(filepath.Join(root, above))
			}
		}
		if e.from.mode == gitlinkMode {
			folders[e.path], _ = os.Lstat(filepath.Join(root, e.path))
			continue
		}
		touched = append(touched, "./"+e.path)
		if e.from.absent() {
			continue
		}
		// The links have numbers for names, since a folder costs several times as much as a link.
		if err := linkOrCopy(filepath.Join(root, e.path), filepath.Join(old, strconv.Itoa(i))); err == nil {
			fmt.Fprintf(&putBack, "put_back %d %s || failed=1\n", i, text.ShellQuote("./"+e.path))
		} else if !files.Absent(err) { // A sparse checkout lacks some.
			return "", err
		}
	}

	var script strings.Builder
	script.WriteString("failed=0\n")
	// In this order a symlink is removed before any path that would lead through it.
	slices.Sort(touched)
	for chunk := range slices.Chunk(touched, maxArguments) {
		fmt.Fprintf(&script, "run rm -f %s 2>/dev/null\n", text.ShellJoin(chunk))
	}
	names := slices.Sorted(maps.Keys(folders))
	for _, name := range slices.Backward(names) {
		if info := folders[name]; info == nil || !info.IsDir() {
			fmt.Fprintf(&script, "run rmdir %s 2>/dev/null\n", text.ShellQuote("./"+name))
		}
	}
	// What looks like a folder may be behind a symlink, which has not been restored yet.
	unlinked := map[string]bool{".": true}
	for _, name := range names {
		if info := folders[name]; info != nil && info.IsDir() && unlinked[path.Dir(name)] {
			unlinked[name] = true
			fmt.Fprintf(&script, "[ -d %s ] || run mkdir -m %o %[1]s || failed=1\n", text.ShellQuote("./"+name), info.Mode().Perm())
		}
	}
	return script.String() + putBack.String() + "return $failed\n", nil
}

// linkOrCopy copies where the file system has no hard links, or the two paths are on different ones.
func linkOrCopy(from, to string) error {
	if unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, to, 0) == nil {
		return nil
	}
	info, err := os.Lstat(from)
	if err != nil {
		return err
	} else if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	source, err := files.OpenUnlinked(filepath.Dir(from), filepath.Base(from))
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return cmp.Or(err, copied.Chmod(info.Mode().Perm()), copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
