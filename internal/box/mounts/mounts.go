// Package mounts has the one type for what is mounted in a box, and the arithmetic of
// paths between the host and the box. It does no I/O.
package mounts

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

// A Mount shows a path of the host, or a volume, at Target in the box.
type Mount struct {
	// Source is a real path of the host, or a volume's name. A volume with no name is removed with its container.
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Dir says that Source is a folder. It is set for the mounts that may have to be made again.
	Dir    bool `json:"dir,omitempty"`
	Volume bool `json:"volume,omitempty"`
	// NoCopy keeps a new volume from starting with the image's files at Target.
	NoCopy bool `json:"noCopy,omitempty"`
	// Folder, if set, is the one folder of the volume that is mounted. Only a Pod has such mounts.
	Folder string `json:"folder,omitempty"`
}

// InBox returns where the box sees a path that lies in m's source.
func (m Mount) InBox(p string) string { return path.Join(m.Target, strings.TrimPrefix(p, m.Source)) }

// Parents returns the folders between m's source and a path in it, outermost first. A box
// could move a read-only file aside with its folder, and leave one of its own in that place.
// So each of these is mounted on itself: a mount point cannot be renamed.
func (m Mount) Parents(p string) (dirs []string) {
	for dir := filepath.Dir(p); len(dir) > len(m.Source); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// Folders are the host's folders in a box. Their sources are real paths, so a path's text tells whether the box can write it.
type Folders []Mount

// Sources returns their paths on the host.
func (all Folders) Sources() (paths []string) {
	for _, f := range all {
		paths = append(paths, f.Source)
	}
	return paths
}

// Writable returns those that the box can change.
func (all Folders) Writable() Folders {
	return slices.DeleteFunc(slices.Clone(all), func(f Mount) bool { return f.ReadOnly })
}

// Find returns the folder that contains a path of the host.
func (all Folders) Find(p string) (Mount, bool) {
	for _, f := range all {
		if files.Within(f.Source, p) {
			return f, true
		}
	}
	return Mount{}, false
}

// Contain reports whether a path of the host lies in one of them.
func (all Folders) Contain(p string) bool {
	_, ok := all.Find(p)
	return ok
}

// CanWrite reports whether a path of the host lies in a writable one.
func (all Folders) CanWrite(p string) bool {
	f, ok := all.Find(p)
	return ok && !f.ReadOnly
}

// IsRoot reports whether a path of the host is one of them.
func (all Folders) IsRoot(p string) bool {
	return slices.ContainsFunc(all, func(f Mount) bool { return f.Source == p })
}

// Overlap reports whether two boxes share a file.
func (all Folders) Overlap(others Folders) bool {
	return files.Overlap(all.Sources(), others.Sources())
}

// InBox returns where the box sees a path that the folders contain.
func (all Folders) InBox(p string) string {
	f, _ := all.Find(p)
	return f.InBox(p)
}

// FindInBox returns the folder that contains a path of the box.
func (all Folders) FindInBox(p string) (Mount, bool) {
	for _, f := range all {
		if files.Within(f.Target, p) {
			return f, true
		}
	}
	return Mount{}, false
}

// OnHost is the reverse of InBox.
func (all Folders) OnHost(p string) (string, bool) {
	f, ok := all.FindInBox(p)
	if !ok {
		return "", false
	}
	return filepath.Join(f.Source, strings.TrimPrefix(p, f.Target)), true
}

// AllOnHost returns the host's paths for those of the box that lie in the folders.
func (all Folders) AllOnHost(paths []string) (onHost []string) {
	for _, p := range paths {
		if p, ok := all.OnHost(p); ok {
			onHost = append(onHost, p)
		}
	}
	return onHost
}

// Pins returns the mounts that keep the folders on the way to a path of the host in place.
func (all Folders) Pins(p string) (pins []Mount) {
	if f, ok := all.Find(p); ok {
		for _, dir := range f.Parents(p) {
			pins = append(pins, Mount{Source: dir, Target: f.InBox(dir)})
		}
	}
	return pins
}

// Protect returns the mounts with which the box can neither change nor move a path that the folders contain.
func (all Folders) Protect(p string) []Mount {
	return append(all.Pins(p), Mount{Source: p, Target: all.InBox(p), ReadOnly: true})
}

// Under reports whether a path is one of dirs, or lies in one.
func Under(dirs []string, p string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(dir, p) })
}

// Merge returns one mount for each target, the last that names it. In whatever order
// they come, none makes writable what another keeps read-only.
func Merge(wanted []Mount) (merged []Mount) {
	last, readOnly := map[string]int{}, map[string]bool{}
	for i, m := range wanted {
		last[m.Target] = i
		readOnly[m.Target] = readOnly[m.Target] || m.ReadOnly
	}
	for i, m := range wanted {
		for dir := m.Target; dir != path.Dir(dir); dir = path.Dir(dir) {
			m.ReadOnly = m.ReadOnly || readOnly[dir]
		}
		if last[m.Target] == i {
			merged = append(merged, m)
		}
	}
	return merged
}
