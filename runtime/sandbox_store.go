package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"boxbuild/internal/eventlog"
)

// The files beside the event log. docs/formats.md describes them.
const (
	intentFile = "intent.json"
	guardFile  = "guard.json"
)

// shortHash names things after text that a file system or an engine would
// refuse, cut short or fold to one case.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

var errSandboxBusy = errors.New("another process is changing the sandbox")

// lock keeps every other process from changing a workspace's sandbox. The
// kernel frees it when this one dies. Unless wait is set, a lock that is held
// is errSandboxBusy.
func (s *Sandboxes) lock(ctx context.Context, workspaceID string, wait bool) (unlock func(), err error) {
	if err := checkWorkspaceID(workspaceID); err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, "locks", shortHash(workspaceID))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, recordsError(err)
	}
	for {
		lock := flock.New(path)
		locked, err := lock.TryLock()
		if err == nil && !locked {
			if !wait {
				return nil, errSandboxBusy
			}
			_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
		}
		if err != nil {
			return nil, fmt.Errorf("lock sandbox %q: %w", workspaceID, err)
		}
		// Holders remove the file, so that none piles up. A lock on a file
		// that was removed meanwhile excludes nobody.
		held, heldErr := lock.Stat()
		named, namedErr := os.Stat(path)
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return func() { _, _ = os.Remove(path), lock.Unlock() }, nil
		}
		_ = lock.Unlock()
	}
}

// intent is an operation that has begun. It is written before the engine is
// asked and removed after the event, so that when a process dies in between,
// the next one knows why the container is in the state that it finds.
type intent struct {
	// Event is what the operation will record.
	Event  EventType `json:"event"`
	Reason string    `json:"reason,omitempty"`
	// Until is when a stop must have taken effect, if it ever reached the engine.
	Until time.Time `json:"until,omitzero"`
}

// stored is the envelope of a sandbox's files.
type stored[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func (s *Sandboxes) path(box *Sandbox, name string) string {
	return filepath.Join(s.dir, "work", filepath.Base(box.ID), name)
}

// save writes one of a sandbox's files. The caller holds its lock.
func (s *Sandboxes) save(box *Sandbox, name string, value any) error {
	content, err := json.Marshal(stored[any]{eventlog.Format, value})
	if err == nil {
		err = os.MkdirAll(s.path(box, ""), 0o700)
	}
	if err == nil {
		err = eventlog.WriteFile(s.path(box, name), append(content, '\n'))
	}
	return recordsError(err)
}

// load reads what save wrote into value, which stays as it is if there is no such file.
func (s *Sandboxes) load(box *Sandbox, name string, value any) error {
	path := s.path(box, name)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var file stored[json.RawMessage]
	if err = json.Unmarshal(content, &file); err == nil && file.Format > eventlog.Format {
		return fmt.Errorf("%s was %w: upgrade boxbuild", path, eventlog.ErrNewerFormat)
	}
	if err != nil || json.Unmarshal(file.Value, value) != nil {
		return fmt.Errorf("%s is %w: delete it to go on", path, eventlog.ErrDamaged)
	}
	return nil
}

func (s *Sandboxes) has(box *Sandbox, name string) bool {
	_, err := os.Stat(s.path(box, name))
	return err == nil
}

func (s *Sandboxes) forget(box *Sandbox, name string) error { return os.RemoveAll(s.path(box, name)) }
