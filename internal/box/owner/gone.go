package owner

import (
	"os"
	"path/filepath"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// A disk is the mount that holds a folder. It has no device's number, which a reboot can change.
type disk struct {
	Path string `json:"path"`
	// Root tells apart the disks that are mounted there in turn.
	Root files.Identity `json:"root,omitzero"`
}

// diskOf takes a real folder that exists.
func diskOf(dir string) disk {
	for dir != "/" && !isMountRoot(dir) {
		dir = filepath.Dir(dir)
	}
	d := disk{Path: dir}
	// A folder that is missing from a tmpfs never comes back, whichever tmpfs is mounted there.
	if !inMemory(dir) {
		d.Root, _ = identify(dir)
	}
	return d
}

// Presence says what has become of a folder.
type Presence int

// The presences.
const (
	// Present includes a folder that this user cannot look at.
	Present Presence = iota
	// Gone is a folder that was deleted or moved: the disk that it was on is there, without it.
	Gone
	// Away is missing, and so is its disk.
	Away
	// Unrecorded is missing, and may be another user's or another machine's.
	Unrecorded
)

// PresenceOf looks for the real folder dir.
func PresenceOf(store state.Store, dir string) Presence {
	if _, err := os.Stat(dir); !files.Absent(err) || !filepath.IsAbs(dir) {
		return Present
	}
	above := dir
	for ; above != "/"; above = filepath.Dir(above) {
		if info, err := os.Lstat(above); err == nil && info.Mode().Type() == os.ModeSymlink {
			// It has moved to where the link leads, which may be a disk that is not mounted.
			return Away
		} else if err == nil && info.IsDir() {
			break
		}
	}
	switch r, err := read(store, dir); {
	case err != nil || r.Disk.Path == "":
		return Unrecorded
	case files.RealPath(above) != above || r.Disk != diskOf(above):
		return Away
	}
	return Gone
}

// Paths returns the folders that have a record.
func Paths(store state.Store) (paths []string, err error) {
	names, err := state.List(store.Path(state.Workspaces), ".json")
	for _, name := range names {
		var r record
		// Whoever next uses the folder is told of a record that cannot be read.
		if format.Read(store.Path(state.Workspaces, name+".json"), &r, &r.Format) == nil {
			paths = append(paths, r.Path)
		}
	}
	return paths, err
}

// Drop removes the record of a path. Remove all of its state first, or the next
// project there inherits it.
func Drop(store state.Store, dir string) error {
	return update(store, dir, func(r *record) bool {
		had := len(r.Projects) > 0
		r.Projects = nil
		return had
	})
}
