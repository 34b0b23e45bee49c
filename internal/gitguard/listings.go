package gitguard

import (
	"bufio"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// worthSaving is how many folders must have been listed anew before saving
	// them costs less than listing them again.
	worthSaving = 200
	listingAge  = 30 * 24 * time.Hour
)

// list walks a folder with the help of its last listing. That is only a
// shortcut, so one that cannot be read or written is done without.
func (s store) list(root string) (top *listing, complete bool) {
	// A listing made for other marks would lack some.
	key := sha256.Sum256(fmt.Append(nil, root, slices.Sorted(maps.Keys(watched))))
	file := filepath.Join(s.dir, "listings", fmt.Sprintf("%x", key[:16]))
	top, w := walk(root, loadListing(file))
	complete = w.visited.Load() <= maxFolders
	if complete && w.listed.Load() >= worthSaving {
		saveListing(file, top)
	}
	return top, complete
}

func loadListing(file string) *listing {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	var top listing
	if gob.NewDecoder(bufio.NewReader(f)).Decode(&top) != nil {
		return nil
	}
	return &top
}

func saveListing(file string, top *listing) {
	dir := filepath.Dir(file)
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > listingAge {
			_ = os.Remove(filepath.Join(dir, other.Name()))
		}
	}
	_ = os.MkdirAll(dir, 0o700)
	f, err := os.CreateTemp(dir, "new-")
	if err != nil {
		return
	}
	err = gob.NewEncoder(f).Encode(top)
	if f.Close() != nil || err != nil || os.Rename(f.Name(), file) != nil {
		_ = os.Remove(f.Name())
	}
}
