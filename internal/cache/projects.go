package cache

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/engine/images"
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
	// Services has the digests of the services' images, which Ref does not cover.
	Services []digest.Digest `json:"services,omitempty"`
}

// RememberUse keeps an image and its downloads from being pruned, until the
// project's file at path is gone or selects another box for the same variant.
// A failure only costs a build later.
func RememberUse(path, variant, ref string, box pins.Box) {
	store, err := state.Default()
	if err != nil {
		return
	}
	u := use{Project: files.RealFolder(path), Ref: ref, Services: serviceDigests(box)}
	record := store.Path(state.ProjectImages, digest.FromString(u.Project+"\x00"+string(box.Platform)+"\x00"+variant).Encoded()+".json")
	var old use
	if useFormat.Read(record, &old, nil) == nil && old.Ref == ref && slices.Equal(old.Services, u.Services) {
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
		refs, downloads = withServices(refs, downloads, u.Services)
		if last, found := LastFallback(u.Ref); found {
			refs = append(refs, last.Ref)
		}
	}
	return refs, downloads
}

// Needed returns the images and downloads of one box, whose image is ref.
func Needed(ref string, box pins.Box) (refs []string, downloads []pins.Artifact) {
	return withServices([]string{ref}, box.Downloads(), serviceDigests(box))
}

func serviceDigests(box pins.Box) (all []digest.Digest) {
	for _, s := range box.ServiceImages {
		all = append(all, digest.Digest(s.Digest))
	}
	return all
}

func withServices(refs []string, downloads []pins.Artifact, services []digest.Digest) ([]string, []pins.Artifact) {
	for _, d := range services {
		if d.Validate() == nil {
			refs, downloads = append(refs, images.ServiceRef(d)), append(downloads, pins.Artifact{Kind: pins.KindService, SHA256: d.Encoded()})
		}
	}
	return refs, downloads
}
