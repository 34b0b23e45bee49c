package harness

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"boxbuild/internal/files"
	"boxbuild/internal/kind"
)

// A normalizer returns the mode and the bytes that a folder's file gets in a tree.
type normalizer func(fs.FileMode, []byte) (filemode.FileMode, []byte)

// hasExecuteBit looks at the owner's bit alone, as git does, so the umask does not matter.
func hasExecuteBit(mode fs.FileMode, data []byte) (filemode.FileMode, []byte) {
	return fileMode(mode&0o100 != 0), data
}

// hasShebang serves embedded files, which have no modes.
func hasShebang(_ fs.FileMode, data []byte) (filemode.FileMode, []byte) {
	return fileMode(kind.IsProgram(data)), data
}

// readFolder never follows a link, so no other file of the host gets into the image.
func readFolder(folder fs.FS, stored normalizer, isSecret func(name string) bool) (*tree, error) {
	t := &tree{}
	return t, fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.Type().IsRegular() && isSecret(name):
			return nil
		case slices.Contains(kind.LeftOut, d.Name()):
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
		info, err := d.Info()
		if err != nil {
			return err
		}
		if info.Size() > maxBytes {
			return errTooLarge
		}
		data, err := files.ReadRegular(folder, name, maxBytes)
		if err != nil {
			return err
		}
		mode, data := stored(info.Mode(), data)
		return t.add(name, mode, bytes.NewReader(data))
	})
}
