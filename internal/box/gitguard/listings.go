package gitguard

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"boxbuild/internal/files"
)

const (
	// worthSaving is how many folders must have been listed anew before saving
	// them costs less than listing them again.
	worthSaving = 200
	listingAge  = 30 * 24 * time.Hour
)

// list walks a folder with the help of its last listing. That is only a
// shortcut, so one that cannot be read or written is done without. marks is what
// mark depends on.
func (s store) list(root string, mark marker, marks []string) (top *listing, complete bool) {
	// A listing made for other marks would lack some.
	key := sha256.Sum256(fmt.Append(nil, root, marks))
	file := filepath.Join(s.dir, "listings", fmt.Sprintf("%x", key[:16]))
	top, w := walk(root, mark, loadListing(file))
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
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(top) == nil {
		_ = files.Write(file, data.Bytes(), 0o600)
	}
}
