// Package records caches values that take a network, a build or a long read to
// compute. One that is missing or damaged is computed again.
package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
)

const maxRecord = 1 << 30

// A Store is a folder of records. The empty Store keeps nothing.
type Store string

// Default is the Store in this user's cache. A change in what a record means
// takes a new folder.
func Default() Store {
	cache, err := dirs.Cache()
	if err != nil {
		return ""
	}
	return Store(filepath.Join(cache, "records-v2"))
}

// A key is plain data, with no pointer.
func (s Store) path(topic string, key any) string {
	return filepath.Join(string(s), topic+"-"+digest.FromString(fmt.Sprintf("%#v", key)).Encoded()+".json.gz")
}

// Remember stores a value. A failure only costs time later.
func (s Store) Remember(topic string, key, value any) {
	var data bytes.Buffer
	z, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	if s != "" && json.NewEncoder(z).Encode(value) == nil && z.Close() == nil && os.MkdirAll(string(s), 0o755) == nil {
		// Not synced, nor renamed into place: gzip's checksum shows a torn file.
		_ = os.WriteFile(s.path(topic, key), data.Bytes(), 0o644)
	}
}

// Recall decodes a stored value, and reports whether there is one.
func (s Store) Recall(topic string, key, value any) bool {
	f, err := os.Open(s.path(topic, key))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	z, err := gzip.NewReader(f)
	if s == "" || err != nil {
		return false
	}
	if data, err := files.ReadAll(z, maxRecord); err != nil || json.Unmarshal(data, value) != nil {
		return false
	}
	// Pruning goes by last use.
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now())
	return true
}

// Once returns the stored value for a key, or else computes and stores it.
func Once[T any](s Store, topic string, key any, compute func() (T, error)) (value T, err error) {
	if s.Recall(topic, key, &value) {
		return value, nil
	}
	if value, err = compute(); err == nil {
		s.Remember(topic, key, value)
	}
	return value, err
}
