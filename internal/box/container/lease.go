package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/fault"
)

const (
	runPrefix = "boxbuild-run-"
	leases    = "runs-v1"
)

// A lease is a file that has the name of a run's container, and is locked for
// as long as the run's process lives. The kernel unlocks it whatever ends the
// process, so the next run can find orphans without asking the engine, and
// without guessing from process ids.
type lease struct {
	name string
	lock *flock.Flock
	// gone is what release was told.
	gone bool
}

func (e *Engine) newLease() (*lease, error) {
	if err := os.MkdirAll(e.recordsDir(leases), 0o700); err != nil {
		return nil, fault.Records(err)
	}
	for {
		name := runPrefix + strings.ToLower(rand.Text()[:12])
		l := &lease{name: name, lock: flock.New(filepath.Join(e.recordsDir(leases), name))}
		if err := l.lock.Lock(); err != nil {
			return nil, fault.Records(err)
		}
		// Another run may have reaped the file between its making and its locking.
		if _, err := os.Stat(l.lock.Path()); !os.IsNotExist(err) {
			return l, nil
		}
		_ = l.lock.Close()
	}
}

// release ends the lease. Unless the container is known to be gone, the file
// stays for the next run to find.
func (l *lease) release(gone bool) {
	if l.gone = gone; gone {
		_ = os.Remove(l.lock.Path())
	}
	_ = l.lock.Close()
}

// ReapOrphans removes the containers of runs whose process is gone, and completes their history.
func (e *Engine) ReapOrphans(ctx context.Context) {
	entries, _ := os.ReadDir(e.recordsDir(leases))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), runPrefix) || ctx.Err() != nil {
			continue
		}
		l := &lease{name: entry.Name(), lock: flock.New(filepath.Join(e.recordsDir(leases), entry.Name()), flock.SetFlag(os.O_RDWR))}
		if orphaned, _ := l.lock.TryLock(); !orphaned {
			continue
		}
		end, err := e.orphanEnding(ctx, l.name)
		if err == nil {
			err = cmp.Or(e.EndServices(ctx, l.name, false), e.Remove(ctx, l.name))
		}
		if err != nil {
			e.Warn("an earlier run left its box behind: %v", err)
		} else {
			gitguard.RemoveView(e.StateDir, l.name)
			if end.ExitCode == nil && !end.At.IsZero() {
				end.At = time.Now() // It ran until its removal.
			}
			e.EndRecording(ctx, l.name, end)
		}
		l.release(err == nil)
	}
	e.endUnleased(ctx)
}
