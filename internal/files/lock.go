package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked is the error of a [Lock] that does not wait.
var ErrLocked = errors.New("another process holds the lock")

// Lock excludes every other holder of path, until unlock or the end of this process.
func Lock(ctx context.Context, path string, wait bool) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(path)
		locked, err := lock.TryLock()
		if err == nil && !locked {
			if !wait {
				return nil, ErrLocked
			}
			_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
		}
		if err != nil {
			return nil, err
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
