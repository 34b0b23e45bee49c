package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/eventlog"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

var errSandboxBusy = errors.New("another process is changing the sandbox")

// lock keeps every other process from changing a workspace's sandbox. The
// kernel frees it when this one dies. Unless wait is set, a lock that is held
// is errSandboxBusy.
func (s *Sandboxes) lock(ctx context.Context, workspaceID string, wait bool) (unlock func(), err error) {
	if err := checkWorkspaceID(workspaceID); err != nil {
		return nil, err
	}
	unlock, err = files.Lock(ctx, filepath.Join(s.dir, "locks", container.ShortHash(workspaceID)), wait)
	switch {
	case errors.Is(err, files.ErrLocked):
		return nil, errSandboxBusy
	case err != nil && ctx.Err() == nil:
		return nil, fault.Records(err)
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

// maxIntent is far above the longest reason with every byte escaped.
const maxIntent = 64 << 10

type storedIntent struct {
	Format    int    `json:"format"`
	SandboxID string `json:"sandboxId"`
	intent
}

func (s *Sandboxes) intentPath(workspaceID string) string {
	return filepath.Join(s.dir, "intents", container.ShortHash(workspaceID)+".json")
}

// writeIntent records that an operation begins. The caller holds the lock.
func (s *Sandboxes) writeIntent(box *Sandbox, begun intent) error {
	path := s.intentPath(box.WorkspaceID)
	content, err := json.Marshal(storedIntent{eventlog.Format, box.ID, begun})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return fault.Records(err)
	}
	content = append(content, '\n')
	// On a full disk, an intent that was never recorded has the reserved block.
	if err = eventlog.WriteFile(path, content); isDiskFull(err) && s.clearIntent(box.WorkspaceID) == nil {
		err = eventlog.WriteFile(path, content)
	}
	return fault.Records(err)
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// readIntent returns the operation that was begun on box and not finished, or the zero value.
func (s *Sandboxes) readIntent(box *Sandbox) (intent, error) {
	path := s.intentPath(box.WorkspaceID)
	content, err := files.Read(path, maxIntent)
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

// reserveIntent sets a disk block aside for a sandbox's intents, so that one can
// be written when the disk is full. From then on the file only changes its name.
func (s *Sandboxes) reserveIntent(workspaceID string) {
	path := s.intentPath(workspaceID)
	// Without the block, intents work as long as the disk has room.
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.WriteFile(path+eventlog.TempSuffix, []byte("\n"), 0o600)
}

// clearIntent ends the operation on a workspace's sandbox, and keeps the file's
// block for the next. The caller holds the lock.
func (s *Sandboxes) clearIntent(workspaceID string) error {
	path := s.intentPath(workspaceID)
	return ignoreMissing(os.Rename(path, path+eventlog.TempSuffix))
}

// removeIntent is clearIntent for a workspace that has no sandbox any more.
func (s *Sandboxes) removeIntent(workspaceID string) error {
	path := s.intentPath(workspaceID)
	return errors.Join(ignoreMissing(os.Remove(path)), ignoreMissing(os.Remove(path+eventlog.TempSuffix)))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
