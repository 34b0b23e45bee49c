package harness

import (
	"bufio"
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// leftOut is what tools drop into a working copy. It differs between two
// checkouts of the same harness, and .env holds secrets that no layer may.
var leftOut = []string{".git", ".env", ".DS_Store", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}

// isExecutable judges a file by its mode and its first bytes.
type isExecutable func(mode fs.FileMode, head []byte) bool

// hasExecuteBit looks at the owner's bit alone, as git does, so the umask does not matter.
func hasExecuteBit(mode fs.FileMode, _ []byte) bool { return mode&0o100 != 0 }

// hasShebang serves embedded files, which have no modes.
func hasShebang(_ fs.FileMode, head []byte) bool { return bytes.HasPrefix(head, []byte("#!")) }

// readFolder never follows a link, so no other file of the host gets into the image.
func readFolder(folder fs.FS, executable isExecutable) (*tree, error) {
	t := &tree{}
	return t, fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case slices.Contains(leftOut, d.Name()):
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		case d.IsDir():
			return t.add(name, filemode.Dir, nil)
		case d.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(folder, name)
			if err != nil {
				return err
			}
			return t.add(name, filemode.Symlink, strings.NewReader(target))
		case !d.Type().IsRegular():
			return fmt.Errorf("%q is not a file, a folder or a link; remove it", name)
		}
		file, err := folder.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Size() > maxBytes {
			return errTooLarge
		}
		content := bufio.NewReader(file)
		head, _ := content.Peek(2) // a shorter file has no "#!"
		return t.add(name, fileMode(executable(info.Mode(), head)), content)
	})
}
