package eventlog

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"
)

// lock takes the folder's lock, which the kernel frees if this process dies.
// It waits in the kernel: a hundred processes that polled would take the
// processor from the one that holds the lock.
func (l *Log[S]) lock(ctx context.Context, take func(*flock.Flock) error) (unlock func(), err error) {
	lock := flock.New(filepath.Join(l.Dir, "lock"))
	if err = ctx.Err(); err == nil {
		taken := make(chan error)
		go func() {
			select {
			case taken <- take(lock):
			case <-ctx.Done():
				_ = lock.Unlock()
			}
		}()
		select {
		case err = <-taken:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("lock the event log: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// lockHead is a mutex for l.head whose wait ends with ctx.
func (l *Log[S]) lockHead(ctx context.Context) (unlock func(), err error) {
	l.once.Do(func() { l.headLock = make(chan struct{}, 1) })
	select {
	case l.headLock <- struct{}{}:
		return func() { <-l.headLock }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("lock the event log: %w", ctx.Err())
	}
}
