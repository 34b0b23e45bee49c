package hostenv

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

// usedFiles returns the real paths of the env files that can be read again, each winning over those before it.
func (o Options) usedFiles() (paths []string) {
	var all []string
	if len(o.Files) == 0 {
		all = append(all, defaultPath())
	}
	if o.ProjectFile != "" {
		all = append(all, filepath.Join(o.ProjectDir, o.ProjectFile))
	}
	for _, path := range slices.Concat(all, o.Files) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, files.RealPath(path))
		}
	}
	return paths
}

// Files returns the env files that the keys were looked for in, for a later [NewLookup].
func (k Keys) Files() []string { return k.files }

// A Lookup finds the values that a box's gateway holds, after the process that made the box has gone.
type Lookup struct {
	entries map[string]entry
	// named and ofBox are the parts of entries that come from those files.
	named, ofBox map[string]entry
}

// NewLookup looks in the environment, in the files that the user has just named, in the [Keys.Files]
// of the box, and last in [DefaultFile], which may be another project's. A file that a box
// may have written neither expands the host's variables, nor is reached by a new symlink.
func NewLookup(named, ofBox []string) (Lookup, error) {
	l := Lookup{entries: map[string]entry{}, ofBox: map[string]entry{}}
	add := func(entries map[string]entry) {
		// Empty counts as unset, as in a copy of .env.example that is half filled in.
		maps.DeleteFunc(entries, func(name string, e entry) bool { return e.usable() == "" && l.entries[name].usable() != "" })
		maps.Copy(l.entries, entries)
	}
	if len(named) == 0 {
		// A file that cannot be read has no value, which the caller reports if it needs one.
		ofDefault, _ := new(Settings).readDefaultFile(nil)
		add(ofDefault)
	}
	for _, path := range ofBox {
		found := envFiles{host: noHost, entries: map[string]entry{}}
		if text, err := readUnlinked("/", strings.TrimPrefix(path, "/")); err == nil {
			_ = found.parse(path, text, false)
		}
		add(found.entries)
		maps.Copy(l.ofBox, found.entries)
	}
	found := envFiles{entries: map[string]entry{}}
	for _, path := range named {
		if _, err := found.addNamed(path, nil, noHost); err != nil {
			return Lookup{}, err
		}
	}
	add(found.entries)
	l.named = found.entries
	return l, nil
}

func (e entry) usable() string {
	if e.err != nil || e.blanked {
		return ""
	}
	return e.value
}

// Key returns the value of a variable, or "".
func (l Lookup) Key(variable string) string {
	return cmp.Or(os.Getenv(variable), l.entries[variable].usable())
}

// Named returns the value in the files that the user has just named, or "".
func (l Lookup) Named(variable string) string { return l.named[variable].usable() }

// OfBox returns the value in the box's own files, or "".
func (l Lookup) OfBox(variable string) string { return l.ofBox[variable].usable() }

// Problem says why a line for the variable was of no use. It is nil if there is no such line.
func (l Lookup) Problem(variable string) error {
	e := l.entries[variable]
	if e.blanked {
		return fmt.Errorf("%s refers to a variable that the file does not set", e.where)
	}
	return e.err
}
