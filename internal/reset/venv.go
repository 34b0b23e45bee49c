// Package reset deletes a workspace's venv, and nothing else of the workspace.
//
// The box can write to all that is looked at here. So no symlink is followed, and
// every access goes through an [os.Root].
package reset

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/venv"
)

// ErrOfHost is for a venv that no box made.
var ErrOfHost = errors.New("it is the host's own, and was left alone")

// markers show that a folder is a venv.
var markers = []string{"pyvenv.cfg", venv.Record}

// Venv is a venv that may be deleted.
type Venv struct {
	workspace, name string
	// Recorded says that setup.sh has installed into it.
	Recorded bool
}

// Path is where the venv is on the host.
func (v *Venv) Path() string { return filepath.Join(v.workspace, v.name) }

// FindVenv returns the venv at name, which is relative to the workspace or is a
// path in the box, or for "" the venv that the box uses. It returns nil if nothing
// is there, and an error if what is there is not clearly a box's venv.
func FindVenv(workspace, name string) (*Venv, error) {
	if name != "" {
		return venvAt(workspace, name)
	}
	// Where there is a .venv-box, .venv is the host's unless setup.sh has installed into it.
	usual, err := venvAt(workspace, ".venv")
	if spare, _ := venvAt(workspace, ".venv-box"); spare != nil && (usual == nil || !usual.Recorded) {
		return spare, nil
	}
	return usual, err
}

// Name returns the path, relative to the workspace, of the venv that FindVenv is given.
func Name(given string) string {
	return filepath.Clean(strings.TrimPrefix(cmp.Or(given, venv.Usual), "/workspace/"))
}

func venvAt(workspace, name string) (*Venv, error) {
	v := &Venv{workspace: workspace, name: Name(name)}
	if !filepath.IsLocal(v.name) || v.name == "." {
		return nil, fmt.Errorf("%q is not a folder inside the workspace; name one such as .venv", name)
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()

	path := ""
	for part := range strings.SplitSeq(v.name, "/") {
		path = filepath.Join(path, part)
		info, err := root.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil:
			return nil, err
		case !info.IsDir():
			return nil, fmt.Errorf("%s is a symlink or a file, and was left alone; delete it yourself if you mean to", filepath.Join(workspace, path))
		}
	}
	has := func(file string) bool {
		_, err := root.Lstat(filepath.Join(v.name, file))
		return err == nil
	}
	switch entries, err := fs.ReadDir(root.FS(), v.name); {
	case err == nil && len(entries) == 0:
		return nil, nil // A private folder is mounted on it.
	case !slices.ContainsFunc(markers, has):
		return nil, fmt.Errorf("%s has no pyvenv.cfg, so it is not a venv and was left alone; delete it yourself if you mean to", v.Path())
	case venv.HoldsProject(root, v.name):
		return nil, fmt.Errorf("%s holds a project as well as a venv, and was left alone; delete the venv's parts yourself", v.Path())
	case venv.OfHost(root, v.name):
		return nil, fmt.Errorf("no box made %s: %w", v.Path(), ErrOfHost)
	}
	v.Recorded = has(venv.Record)
	return v, nil
}

// Delete removes the markers last, so that after a failure it can be run again.
func (v *Venv) Delete() error {
	root, err := os.OpenRoot(v.workspace)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Lstat(v.name); err != nil || !info.IsDir() {
		return fmt.Errorf("%s changed meanwhile, and was left alone", v.Path())
	}
	inside, err := root.OpenRoot(v.name)
	if err != nil {
		return err
	}
	defer func() { _ = inside.Close() }()

	entries, err := fs.ReadDir(inside.FS(), ".")
	for _, entry := range entries {
		if err == nil && !slices.Contains(markers, entry.Name()) {
			err = inside.RemoveAll(entry.Name())
		}
	}
	if err == nil {
		err = root.RemoveAll(v.name)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot delete %s, which is read-only or another user's; run this as its owner (%w)", v.Path(), err)
	} else if err != nil {
		return fmt.Errorf("delete %s: %w", v.Path(), err)
	}
	return nil
}
