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
	var touched []string
	saved, folders := map[string][]string{}, map[string]fs.FileInfo{}
	for _, e := range edits {
		dir := path.Dir(e.path)
		for above := dir; above != "."; above = path.Dir(above) {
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
		if saved[dir] == nil {
			if err := os.MkdirAll(filepath.Join(old, dir), 0o700); err != nil {
				return "", err
			}
		}
		link := filepath.Join(old, e.path)
		if err := linkOrCopy(filepath.Join(root, e.path), link); err == nil {
			saved[dir] = append(saved[dir], link)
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
	for _, name := range names {
		// What looks like a folder may be behind a symlink, which has not been restored yet.
		if info, dir := folders[name], text.ShellQuote("./"+name); info != nil && info.IsDir() && files.RealPath(filepath.Join(root, name)) == filepath.Join(root, name) {
			fmt.Fprintf(&script, "[ -d %s ] || run mkdir -m %o %[1]s || failed=1\n", dir, info.Mode().Perm())
		}
	}
	for dir, links := range saved {
		for chunk := range slices.Chunk(links, maxArguments) {
			fmt.Fprintf(&script, "run mv -f %s || failed=1\n", text.ShellJoin(append(chunk, "./"+dir+"/")))
		}
	}
	return script.String() + "return $failed\n", nil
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
