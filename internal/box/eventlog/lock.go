package eventlog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"boxbuild/internal/state"
)

// The ways to take the folder's lock.
const (
	forWriting = false
	forReading = true
)

// lock takes the folder's lock. A reader does not make the folder, and gets fs.ErrNotExist if there is none.
func (l *Log[S]) lock(ctx context.Context, reader bool) (unlock func(), err error) {
	err = ctx.Err()
	if err == nil && reader {
		_, err = os.Stat(l.Dir)
	}
	if err == nil {
		unlock, err = state.Lock{Path: filepath.Join(l.Dir, "lock"), Shared: reader, KeepFile: true}.Wait(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the event log: %w", err)
	}
	return unlock, nil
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
