package verify

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	cacheVersion = "verify-v1"
	// cacheAge is how long a listing stays after its last use.
	cacheAge = 30 * 24 * time.Hour
)

// A cache keeps listings under the hash of what they list. One that is damaged
// or cannot be written only costs time. The empty cache keeps nothing.
type cache string

func (v *Verifier) cache() cache {
	if v.CacheDir == "" {
		return ""
	}
	return cache(filepath.Join(v.CacheDir, cacheVersion))
}

var hashSyntax = regexp.MustCompile(`^[0-9a-f]{64}$`)

// file is "" for a hash that is none, since images name their own digests.
func (c cache) file(kind, hash string) string {
	if hash = strings.TrimPrefix(hash, "sha256:"); c == "" || !hashSyntax.MatchString(hash) {
		return ""
	}
	return filepath.Join(string(c), kind+"-"+hash+".json.gz")
}

func (c cache) load(kind, hash string, into any) bool {
	f, err := os.Open(c.file(kind, hash))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	z, err := gzip.NewReader(f)
	if err != nil {
		return false
	}
	// Reading to the end checks gzip's checksum.
	data, err := io.ReadAll(io.LimitReader(z, 1<<30))
	if err != nil || json.Unmarshal(data, into) != nil {
		return false
	}
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now())
	return true
}

func (c cache) listing(kind, hash string) *listing {
	var l listing
	if !c.load(kind, hash, &l) {
		return nil
	}
	return &l
}

func (c cache) store(kind, hash string, value any) {
	name := c.file(kind, hash)
	if name == "" || os.MkdirAll(string(c), 0o755) != nil {
		return
	}
	f, err := os.CreateTemp(string(c), "partial-")
	if err != nil {
		return
	}
	z, _ := gzip.NewWriterLevel(f, gzip.BestSpeed)
	if errors.Join(json.NewEncoder(z).Encode(value), z.Close(), f.Chmod(0o644), f.Close()) != nil || os.Rename(f.Name(), name) != nil {
		_ = os.Remove(f.Name())
	}
}

func (c cache) tidy() {
	entries, _ := os.ReadDir(string(c))
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > cacheAge {
			_ = os.Remove(filepath.Join(string(c), e.Name()))
		}
	}
}
