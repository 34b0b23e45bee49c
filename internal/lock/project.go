package lock

import (
	"maps"

	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// ReadProject returns, by path, the hash by which each file that d takes from
// a project's folder would be locked, or else why it cannot be.
func ReadProject(dir string, d pins.Declaration) map[string]string {
	hashes := map[string]string{}
	// Every one of them differs from a box that has none.
	for _, p := range CheckProject(dir, pins.Lock{Declaration: d, Boxes: []pins.Box{{}}}) {
		hashes[p.Pin] = p.Found
	}
	return hashes
}

// LockedProject is what [ReadProject] returned when the lock was resolved.
func LockedProject(l pins.Lock) map[string]string {
	hashes := map[string]string{}
	for _, box := range l.Boxes {
		for _, k := range all.Kinds {
			if k.FromProject != nil {
				maps.Copy(hashes, k.FromProject(l.Declaration, box))
			}
		}
	}
	return hashes
}
