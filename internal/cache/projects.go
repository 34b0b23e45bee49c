package cache

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
	"boxbuild/pins"
)

// maxUse is far above the record of the largest lock.
const maxUse = 16 << 20

// A use is the box that a project last used, for one platform and harness.
// Pruning reads these, and never another project's own files.
type use struct {
	Project   string          `json:"project"`
	Ref       string          `json:"ref"`
	Downloads []pins.Artifact `json:"downloads"`
}

func usesFolder() (string, error) {
	state, err := dirs.State()
	return filepath.Join(state, "projects-v1"), err
}

// RememberUse keeps an image and its downloads from being pruned, until the
// project's file at path is gone or selects another box for the same variant.
// A failure only costs a build later.
func RememberUse(path, variant, ref string, box pins.Box) {
	dir, err := usesFolder()
	if err != nil {
		return
	}
	u := use{Project: files.RealFolder(path), Ref: ref}
	record := filepath.Join(dir, digest.FromString(u.Project+"\x00"+string(box.Platform)+"\x00"+variant).Encoded()+".json")
	if old, err := readUse(record); err == nil && old.Ref == ref {
		return
	}
	for _, a := range box.Downloads() {
		u.Downloads = append(u.Downloads, pins.Artifact{Kind: a.Kind, Name: a.Name, Version: a.Version, SHA256: a.SHA256, Commit: a.Commit})
	}
	if data, err := json.Marshal(u); err == nil && os.MkdirAll(dir, 0o700) == nil {
		_ = files.Write(record, data, 0o600)
	}
}

func readUse(record string) (u use, err error) {
	data, err := files.Read(record, maxUse)
	if err == nil {
		err = json.Unmarshal(data, &u)
	}
	return u, err
}

// Used returns the images and downloads of this user's projects, except the one
// whose file is at the path skip.
func Used(skip string) (refs []string, downloads []pins.Artifact) {
	dir, err := usesFolder()
	if err != nil {
		return nil, nil
	}
	names, _ := fs.Glob(os.DirFS(dir), "*.json")
	for _, name := range names {
		u, err := readUse(filepath.Join(dir, name))
		if err != nil || skip != "" && u.Project == files.RealFolder(skip) {
			continue
		}
		if _, err := os.Lstat(u.Project); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(dir, name))
			continue
		}
		refs, downloads = append(refs, u.Ref), append(downloads, u.Downloads...)
		if last, found := LastFallback(u.Ref); found {
			refs = append(refs, last.Ref)
		}
	}
	return refs, downloads
}
