package lock

import (
	"maps"

	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// ReadProject maps the path of each project file that d uses to the hash that a
// lock would record, or to the reason why it cannot be locked.
func ReadProject(dir string, d pins.Declaration) map[string]string {
	hashes := map[string]string{}
	// Against an empty box, every file is reported as a difference.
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
