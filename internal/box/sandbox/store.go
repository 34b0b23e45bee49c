package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"boxbuild/internal/box/eventlog"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

var errSandboxBusy = errors.New("another process is changing the sandbox")

// lock keeps every other process from changing a workspace's sandbox. The
// kernel frees it when this one dies. Unless wait is set, a lock that is held
// is errSandboxBusy.
func (s *Sandboxes) lock(ctx context.Context, workspaceID string, wait bool) (unlock func(), err error) {
	if err := checkWorkspaceID(workspaceID); err != nil {
		return nil, err
	}
	lock := state.Lock{Path: filepath.Join(s.dir, "locks", text.ShortHash(workspaceID))}
	if wait {
		return lock.Wait(ctx)
	}
	unlock, err = lock.Try()
	if errors.Is(err, state.ErrLocked) {
		return nil, errSandboxBusy
	}
	return unlock, err
}

// lockIfIdle waits a little for another process that is reconciling a sandbox,
// and not at all for a create, start, stop or destroy. Those are errSandboxBusy.
func (s *Sandboxes) lockIfIdle(ctx context.Context, workspaceID string) (unlock func(), err error) {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if unlock, err = s.lock(ctx, workspaceID, false); !errors.Is(err, errSandboxBusy) {
			return unlock, err
		}
		box, err := s.recorded(ctx, workspaceID)
		if box == nil || time.Now().After(deadline) {
			return nil, cmp.Or(err, errSandboxBusy)
		}
		if begun, err := s.readIntent(box); err != nil || begun.Event != "" {
			return nil, cmp.Or(err, errSandboxBusy)
		}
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

// intentFormat has room for the longest reason with every byte escaped.
var intentFormat = state.Format{Version: eventlog.Format, MaxSize: 64 << 10, Repair: "delete it to go on"}

type storedIntent struct {
	Format    int    `json:"format"`
	SandboxID string `json:"sandboxId"`
	intent
}

func (s *Sandboxes) intentPath(workspaceID string) string {
	return filepath.Join(s.dir, "intents", text.ShortHash(workspaceID)+".json")
}

// writeIntent records that an operation begins. The caller holds the lock.
func (s *Sandboxes) writeIntent(box *Sandbox, begun intent) error {
	path := s.intentPath(box.WorkspaceID)
	content, err := json.Marshal(storedIntent{eventlog.Format, box.ID, begun})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return state.Unwritable(err)
	}
	content = append(content, '\n')
	// On a full disk, an intent that was never recorded has the reserved block.
	if err = eventlog.WriteFile(path, content); isDiskFull(err) && s.clearIntent(box.WorkspaceID) == nil {
		err = eventlog.WriteFile(path, content)
	}
	return state.Unwritable(err)
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// readIntent returns the operation that was begun on box and not finished, or the zero value.
func (s *Sandboxes) readIntent(box *Sandbox) (intent, error) {
	var stored storedIntent
	err := intentFormat.Read(s.intentPath(box.WorkspaceID), &stored, &stored.Format)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return intent{}, nil
	case err != nil || stored.SandboxID != box.ID:
		return intent{}, err
	}
	return stored.intent, nil
}

// reserveIntent sets a disk block aside for a sandbox's intents, so that one can
// be written when the disk is full. From then on the file only changes its name.
func (s *Sandboxes) reserveIntent(workspaceID string) {
	path := s.intentPath(workspaceID)
	// Without the block, intents work as long as the disk has space.
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.WriteFile(path+eventlog.TempSuffix, []byte("\n"), 0o600)
}

// clearIntent ends the operation on a workspace's sandbox, and keeps the file's
// block for the next. The caller holds the lock.
func (s *Sandboxes) clearIntent(workspaceID string) error {
	path := s.intentPath(workspaceID)
	if err := os.Rename(path, path+eventlog.TempSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeIntent is clearIntent for a workspace that has no sandbox any more.
func (s *Sandboxes) removeIntent(workspaceID string) error {
	path := s.intentPath(workspaceID)
	return state.Remove(path, path+eventlog.TempSuffix)
}
