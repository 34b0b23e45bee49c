// Package records keeps answers that took a network, a build or a long read to
// find. They are part of the cache: one that is missing or damaged is found again.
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

// A question is plain data, with no pointer.
func (s Store) path(topic string, question any) string {
	return filepath.Join(string(s), topic+"-"+digest.FromString(fmt.Sprintf("%#v", question)).Encoded()+".json.gz")
}

// Remember stores an answer. A failure only costs time later.
func (s Store) Remember(topic string, question, answer any) {
	var data bytes.Buffer
	z, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	if s != "" && json.NewEncoder(z).Encode(answer) == nil && z.Close() == nil && os.MkdirAll(string(s), 0o755) == nil {
		// Not synced, nor renamed into place: gzip's checksum shows a torn file.
		_ = os.WriteFile(s.path(topic, question), data.Bytes(), 0o644)
	}
}

// Recall decodes a stored answer, and reports whether there is one.
func (s Store) Recall(topic string, question, answer any) bool {
	f, err := os.Open(s.path(topic, question))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	z, err := gzip.NewReader(f)
	if s == "" || err != nil {
		return false
	}
	if data, err := files.ReadAll(z, maxRecord); err != nil || json.Unmarshal(data, answer) != nil {
		return false
	}
	// Pruning goes by last use.
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now())
	return true
}

// Once returns the stored answer to a question, or else finds and stores it.
func Once[T any](s Store, topic string, question any, find func() (T, error)) (answer T, err error) {
	if s.Recall(topic, question, &answer) {
		return answer, nil
	}
	if answer, err = find(); err == nil {
		s.Remember(topic, question, answer)
	}
	return answer, err
}
