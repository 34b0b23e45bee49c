package hostenv

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/provider"
)

// addProjectFile passes all the keys of a project's env file. A box may have written it,
// so it cannot expand the host's variables. Its path must have no symlink, not even one
// inside the project, which could lead to a hidden file.
func (s *Settings) addProjectFile(dir, name string, ofDefault map[string]entry) (map[string]entry, error) {
	if name == "" {
		return nil, nil
	}
	dir = files.RealPath(dir)
	path := filepath.Join(dir, name)
	text, err := readUnlinked(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the project's env-file %s does not exist; make it, even if it stays empty", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the project's env-file %s: %w", path, err)
	}
	found := envFiles{host: noHost, entries: map[string]entry{}}
	if err := found.parse(path, text, true); err != nil {
		return nil, err
	}
	for _, p := range provider.All {
		// A copy of a template must not blank the key in the default file.
		if found.entries[p.KeyVariable].value == "" && ofDefault[p.KeyVariable].value != "" {
			delete(found.entries, p.KeyVariable)
		}
	}
	s.Hidden = append(s.Hidden, path)
	unset := fault.Messagef("this file does not set (pass the host's with %s)", fault.Field("HostOptions.Env"))
	return found.entries, s.take(found.entries, slices.Sorted(maps.Keys(found.entries)), unset)
}

func readUnlinked(dir, name string) (string, error) {
	f, err := files.OpenUnlinked(dir, name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := files.ReadAll(f, maxFile)
	if err != nil {
		return "", err
	}
	return files.Text(data)
}

func noHost(string) (string, bool) { return "", false }
