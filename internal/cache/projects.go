package cache

import (
	"errors"
	"io/fs"
	"os"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/pins"
)

// useFormat has room for the record of the largest lock.
var useFormat = state.Format{MaxSize: 16 << 20}

// A use is the box that a project last used, for one platform and harness.
// Pruning reads these, and never another project's own files.
type use struct {
	Project   string          `json:"project"`
	Ref       string          `json:"ref"`
	Downloads []pins.Artifact `json:"downloads"`
}

// RememberUse keeps an image and its downloads from being pruned, until the
// project's file at path is gone or selects another box for the same variant.
// A failure only costs a build later.
func RememberUse(path, variant, ref string, box pins.Box) {
	store, err := state.Default()
	if err != nil {
		return
	}
	u := use{Project: files.RealFolder(path), Ref: ref}
	record := store.Path(state.ProjectImages, digest.FromString(u.Project+"\x00"+string(box.Platform)+"\x00"+variant).Encoded()+".json")
	var old use
	if useFormat.Read(record, &old, nil) == nil && old.Ref == ref {
		return
	}
	for _, a := range box.Downloads() {
		u.Downloads = append(u.Downloads, pins.Artifact{Kind: a.Kind, Name: a.Name, Version: a.Version, SHA256: a.SHA256, Commit: a.Commit})
	}
	_ = useFormat.Write(record, u)
}

// Used returns the images and downloads of this user's projects, except the one
// whose file is at the path skip.
func Used(skip string) (refs []string, downloads []pins.Artifact) {
	store, err := state.Default()
	if err != nil {
		return nil, nil
	}
	names, _ := state.List(store.Path(state.ProjectImages), ".json")
	for _, name := range names {
		record := store.Path(state.ProjectImages, name+".json")
		var u use
		if useFormat.Read(record, &u, nil) != nil || skip != "" && u.Project == files.RealFolder(skip) {
			continue
		}
		if _, err := os.Lstat(u.Project); errors.Is(err, fs.ErrNotExist) {
			_ = state.Remove(record)
			continue
		}
		refs, downloads = append(refs, u.Ref), append(downloads, u.Downloads...)
		if last, found := LastFallback(u.Ref); found {
			refs = append(refs, last.Ref)
		}
	}
	return refs, downloads
}
