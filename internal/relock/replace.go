package relock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceAll gives the named files of dir their new contents, or leaves all of
// them as they were. Everything that needs disk space comes before the first rename.
func replaceAll(dir string, names []string, contents map[string][]byte) error {
	type replacement struct{ path, staged, backup string }
	var plan []*replacement
	defer func() {
		for _, r := range plan {
			_, _ = os.Remove(r.staged), os.Remove(r.backup)
		}
	}()
	for _, name := range names {
		r := &replacement{path: filepath.Join(dir, name)}
		plan = append(plan, r)
		mode := fs.FileMode(0o644)
		if info, err := os.Stat(r.path); err == nil && info.Mode().IsRegular() {
			mode = info.Mode().Perm()
			old, err := os.ReadFile(r.path)
			if err != nil {
				return err
			}
			if r.backup, err = stage(r.path, old, mode); err != nil {
				return err
			}
		}
		var err error
		if r.staged, err = stage(r.path, contents[name], mode); err != nil {
			return err
		}
	}
	for i, r := range plan {
		if err := os.Rename(r.staged, r.path); err != nil {
			for _, done := range plan[:i] {
				if done.backup == "" {
					err = errors.Join(err, os.Remove(done.path))
				} else {
					err = errors.Join(err, os.Rename(done.backup, done.path))
				}
			}
			return err
		}
	}
	return nil
}

// stage writes content beside path, under a name that the compiler ignores.
func stage(path string, content []byte, mode fs.FileMode) (string, error) {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = f.Write(content)
	if err := errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return "", err
	}
	return f.Name(), nil
}
