package golock

import (
	"errors"
	"os"
	"path/filepath"

	"boxbuild/internal/files"
)

// replaceAll replaces files of dir atomically: an updated copy is swapped in while
// the original folder is updated. The original is then swapped back, since it may
// be a shell's working directory.
func replaceAll(dir string, contents map[string][]byte) error {
	// The compiler ignores a folder whose name starts with a dot.
	aside := filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir)+".new")
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(aside) }()
	if err := errors.Join(os.CopyFS(aside, os.DirFS(dir)), writeAll(aside, contents)); err != nil {
		return err
	}
	if exchange(dir, aside) != nil {
		// Network and overlay file systems cannot swap folders.
		return writeAll(dir, contents)
	}
	if writeAll(aside, contents) == nil {
		_ = exchange(dir, aside)
	}
	return nil
}

func writeAll(dir string, contents map[string][]byte) (err error) {
	for name, content := range contents {
		err = errors.Join(err, files.Write(filepath.Join(dir, name), content, 0o644))
	}
	return err
}
