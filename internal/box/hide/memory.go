package hide

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

var memoryFormat = state.Format{Version: 1, MaxSize: 64 << 20, Repair: "delete it to go on"}

// memory lists the files that boxes of this user have had hidden. A box can stage such a
// file, or rename its folder, and the next box would otherwise find no rule for it.
type memory struct {
	path  string
	files []remembered
}

type remembered struct {
	File
	// Root is the mounted folder. The entry is dropped once that no longer exists.
	Root string `json:"root"`
}

type storedMemory struct {
	Version int          `json:"version"`
	Files   []remembered `json:"files"`
}

func loadMemory(store state.Store) (*memory, error) {
	m := &memory{path: store.Path(state.HiddenFiles)}
	return m, m.load()
}

func (m *memory) load() error {
	var stored storedMemory
	switch err := memoryFormat.Read(m.path, &stored, &stored.Version); {
	case files.Absent(err):
		return nil
	case errors.Is(err, state.ErrNewer), errors.Is(err, state.ErrDamaged):
		return err
	case err != nil:
		return state.Unwritable(err)
	}
	m.files = stored.Files
	return nil
}

func (m *memory) at(path string) *remembered {
	if i := slices.IndexFunc(m.files, func(r remembered) bool { return r.Path == path }); i >= 0 {
		return &m.files[i]
	}
	return nil
}

// find also matches a file that has moved to another folder. Its own name cannot change while it is covered.
func (m *memory) find(file File) *remembered {
	for i, r := range m.files {
		if r.Identity == file.Identity && filepath.Base(r.Path) == filepath.Base(file.Path) {
			return &m.files[i]
		}
	}
	return m.at(file.Path)
}

// Remember records the result of a Find, and returns the files that no box had hidden before.
// If the result is complete, everything else in the roots is forgotten.
func (f *Finder) Remember(found []File, complete bool) (first []File, err error) {
	m := f.memory
	var now []remembered
	for _, file := range found {
		if m.find(file) == nil {
			first = append(first, file)
		}
		file.ListedOnly = false
		now = append(now, remembered{file, f.rootOf(file.Path)})
	}
	replaced := func(old remembered) bool {
		// A box that mounted a parent folder may have moved the file out of these roots.
		searched := slices.ContainsFunc(f.roots, func(root string) bool { return files.Within(root, old.Root) })
		return complete && searched && !f.unseen(old.Path) ||
			slices.ContainsFunc(now, func(r remembered) bool { return r.Path == old.Path })
	}
	if slices.Equal(now, slices.DeleteFunc(slices.Clone(m.files), func(old remembered) bool { return !replaced(old) })) {
		return nil, nil
	}

	unlock, err := state.Lock{Path: m.path + ".lock"}.Wait(context.Background())
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := m.load(); err != nil {
		return nil, err
	}
	m.files = append(slices.DeleteFunc(m.files, func(old remembered) bool {
		_, err := os.Lstat(old.Root)
		return replaced(old) || errors.Is(err, fs.ErrNotExist)
	}), now...)
	return first, memoryFormat.Write(m.path, storedMemory{memoryFormat.Version, m.files})
}
