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

type storedIntent struct {
	Format    int    `json:"format"`
	SandboxID string `json:"sandboxId"`
	intent
}

func (s *Sandboxes) intentPath(workspaceID string) string {
	return filepath.Join(s.dir, "intents", shortHash(workspaceID)+".json")
}

// intend records that an operation begins. The caller holds the lock.
func (s *Sandboxes) intend(box *Sandbox, begun intent) error {
	path := s.intentPath(box.WorkspaceID)
	content, err := json.Marshal(storedIntent{eventlog.Format, box.ID, begun})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = eventlog.WriteFile(path, append(content, '\n'))
	}
	return recordsError(err)
}

// intended returns the operation that was begun on box and not finished, or the zero value.
func (s *Sandboxes) intended(box *Sandbox) (intent, error) {
	path := s.intentPath(box.WorkspaceID)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return intent{}, nil
	} else if err != nil {
		return intent{}, err
	}
	var stored storedIntent
	err = json.Unmarshal(content, &stored)
	switch {
	case stored.Format > eventlog.Format:
		return intent{}, fmt.Errorf("%s was %w: upgrade boxbuild", path, eventlog.ErrNewerFormat)
	case err != nil:
		return intent{}, fmt.Errorf("%s is %w: delete it to go on", path, eventlog.ErrDamaged)
	case stored.SandboxID != box.ID:
		return intent{}, nil
	}
	return stored.intent, nil
}

// fulfil ends the operation on a workspace's sandbox. The caller holds the lock.
func (s *Sandboxes) fulfil(workspaceID string) error {
	if err := os.Remove(s.intentPath(workspaceID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
