package trust

import (
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// noteWritable remembers the folders for good, since what a box wrote there outlasts all its other records.
// Only a hash is kept, so that no path stays when a folder's state is removed.
func noteWritable(store state.Store, folders []string) error {
	for _, dir := range folders {
		if WasWritable(store, dir) {
			continue
		}
		if err := state.WriteFile(store.Path(state.WritableFolders, hash(dir)), nil); err != nil {
			return err
		}
	}
	return nil
}

// WasWritable reports whether a box has had the real folder dir as a writable mount.
func WasWritable(store state.Store, dir string) bool {
	return files.Exists(store.Path(state.WritableFolders, hash(dir)))
}
