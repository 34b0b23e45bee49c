package work

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/workspace"
	"boxbuild/internal/files"
)

// Withheld has the settings that keep files out of a clone. A record has Hidden relative to its repository.
type Withheld struct {
	workspace.Hiding
	Private []string `json:"private,omitempty"`
}

// relativeTo returns the settings as a record has them.
func (w Withheld) relativeTo(repository string) Withheld {
	w.Hidden = inside(repository, w.Hidden)
	return w
}

const exportedVersion = 1

// exported is what an export tells a send, which does not have its flags. Its paths are relative to the workspace.
type exported struct {
	Version int `json:"version"`
	Withheld
}

// Export returns the settings for a box in a cluster, with no path of this machine. dir is its workspace, or "".
func (w Withheld) Export(dir string) ([]byte, error) {
	e := exported{exportedVersion, Withheld{Hiding: workspace.Hiding{Hide: w.Hide, HideUnder: map[string][]string{}}, Private: w.Private}}
	if dir != "" {
		e.Hidden = inside(dir, w.Hidden)
		for folder, patterns := range w.HideUnder {
			// A send finds the projects above the workspace by itself.
			if name, err := filepath.Rel(dir, files.RealPath(folder)); err == nil && filepath.IsLocal(name) {
				e.HideUnder[name] = patterns
			}
		}
	}
	return json.Marshal(e)
}

// importWithheld reads what [Withheld.Export] wrote, for the workspace dir.
func importWithheld(stored, dir string) (Withheld, error) {
	var e exported
	err := json.Unmarshal([]byte(stored), &e)
	if e.Version > exportedVersion {
		return Withheld{}, errors.New("a newer boxbuild has exported the box; upgrade this one")
	}
	valid := err == nil && e.Version > 0 && workspace.ValidatePrivate(e.Private) == nil
	within := func(name string) string {
		valid = valid && filepath.IsLocal(name)
		return filepath.Join(dir, name)
	}
	w := Withheld{Hiding: workspace.Hiding{Hide: e.Hide, HideUnder: map[string][]string{}}, Private: e.Private}
	for _, name := range e.Hidden {
		w.Hidden = append(w.Hidden, within(name))
	}
	for name, patterns := range e.HideUnder {
		w.HideUnder[within(name)] = patterns
	}
	if !valid {
		return Withheld{}, errors.New("its export's list of hidden files is damaged; export the box and apply that again")
	}
	return w, nil
}

// union returns the names in either list, once each.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func without(names, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
