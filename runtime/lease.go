package runtime

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const runPrefix = "boxbuild-run-"

// A lease is a file that has the name of a run's container, and is locked for
// as long as the run's process lives. The kernel unlocks it whatever ends the
// process, so the next run can find orphans without asking the engine, and
// without guessing from process ids.
type lease struct {
	name string
	lock *flock.Flock
}

// leaseDir keeps engines apart: only the one that has a container can remove it.
func (e *Engine) leaseDir() string {
	return filepath.Join(e.stateDir, "runs-v1", shortHash(e.client.Host()))
}

func (e *Engine) newLease() (*lease, error) {
	if err := os.MkdirAll(e.leaseDir(), 0o700); err != nil {
		return nil, recordsError(err)
	}
	for {
		name := runPrefix + strings.ToLower(rand.Text()[:12])
		l := &lease{name, flock.New(filepath.Join(e.leaseDir(), name))}
		if err := l.lock.Lock(); err != nil {
			return nil, recordsError(err)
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
	if gone {
		_ = os.Remove(l.lock.Path())
	}
	_ = l.lock.Close()
}

// reapOrphans removes the containers of runs whose process is gone.
func (e *Engine) reapOrphans(ctx context.Context) {
	entries, _ := os.ReadDir(e.leaseDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), runPrefix) || ctx.Err() != nil {
			continue
		}
		l := &lease{entry.Name(), flock.New(filepath.Join(e.leaseDir(), entry.Name()), flock.SetFlag(os.O_RDWR))}
		if orphaned, _ := l.lock.TryLock(); !orphaned {
			continue
		}
		err := e.removeRun(ctx, l.name)
		if err != nil {
			e.warn("an earlier run left its box behind: %v", err)
		}
		l.release(err == nil)
	}
}
