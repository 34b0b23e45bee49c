package history

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// Package is documented as runtime.HistoryPackage.
type Package struct {
	Kind          string `json:"kind"`
	Name          string `json:"name"`
	Version       string `json:"version"`
	Source        string `json:"source,omitempty"`
	SourceVersion string `json:"sourceVersion,omitempty"`
	Path          string `json:"path,omitempty"`
	Listed        bool   `json:"listed,omitempty"`
}

// KindAgent is the kind of the agent's [Package]. The other kinds are named as in package pins.
const KindAgent = "agent"

// Contents are what an image holds. They are stored once for all the entries with its digest.
type Contents struct {
	Version  int       `json:"version"`
	Image    string    `json:"image"`
	Packages []Package `json:"packages"`
	// Unknown says why the image may hold more.
	Unknown string `json:"unknown,omitempty"`
}

var contentsFormat = state.Format{Version: 1, MaxSize: 64 << 20, Repair: "delete it, and the next box on that image writes it again"}

func (s Store) imagesDir() string { return filepath.Join(s.Dir(), "images") }

func contentsName(image string) string { return text.ShortHash(image) + ".json" }

func (s Store) contentsFile(image string) string {
	return filepath.Join(s.imagesDir(), contentsName(image))
}

// KeepContents stores what find returns for the image with this digest, unless the history has
// that already. Of several boxes that start at once, one calls find and the others wait.
func (s Store) KeepContents(ctx context.Context, image string, find func() (Contents, error)) error {
	path := s.contentsFile(image)
	// The time tells a trim, which may have read the entries before this box's was added, that it is in use.
	kept := func() bool { return os.Chtimes(path, time.Time{}, time.Now()) == nil }
	if kept() {
		return nil
	}
	unlock, err := state.Lock{Path: path + ".lock"}.Wait(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if kept() {
		return nil
	}
	c, err := find()
	if err != nil {
		return err
	}
	c.Version, c.Image = contentsFormat.Version, image
	return contentsFormat.Write(path, c)
}

func (s Store) contents(image string) (c Contents, err error) {
	path := s.contentsFile(image)
	if err = contentsFormat.Read(path, &c, &c.Version); err == nil && c.Image != image {
		err = contentsFormat.Damaged(path)
	}
	return c, err
}

// trimContents removes the contents of the images that no entry has.
func (s Store) trimContents() {
	idle := func(info os.FileInfo) bool { return time.Since(info.ModTime()) > trimInterval }
	unused := map[string]bool{}
	for _, info := range files.NewestFirst(s.imagesDir()) {
		if idle(info) && strings.HasSuffix(info.Name(), ".json") {
			unused[info.Name()] = true
		}
	}
	ids, err := s.ids()
	if err != nil {
		return
	}
	for _, id := range ids {
		if len(unused) == 0 {
			return
		}
		// A record that cannot be read may be of any image.
		e, err := s.read(id)
		if err != nil {
			return
		}
		delete(unused, contentsName(e.ImageDigest))
	}
	for _, info := range files.NewestFirst(s.imagesDir()) {
		if unused[info.Name()] && idle(info) {
			_ = os.Remove(filepath.Join(s.imagesDir(), info.Name()))
		}
	}
}
