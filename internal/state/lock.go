package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// ErrLocked is the error for a lock or a lease that another holder has.
var ErrLocked = errors.New("another process holds the lock")

// A Lock is a file that excludes other holders, in this process too. The kernel
// frees it when its holder ends, even by a kill. Taking it makes the file and its folder.
type Lock struct {
	Path string
	// Shared admits other holders that are also Shared.
	Shared bool
	// KeepFile leaves the file in place, which a Shared holder always does. Otherwise unlock
	// removes it, so that none pile up. Where an earlier release keeps a lock's file, this
	// one must too: that release would not notice that its lock is on a removed file.
	KeepFile bool
}

// Wait takes the lock once it is free. If ctx ends first, it returns ctx.Err().
func (l Lock) Wait(ctx context.Context) (unlock func(), err error) {
	return l.unlocker(l.take(l.create, waitUntil(ctx)))
}

// Try takes the lock, or returns [ErrLocked].
func (l Lock) Try() (unlock func(), err error) {
	return l.unlocker(l.take(l.create, giveUp))
}

// Held reports whether the lock has a holder that is not Shared. It shares the lock for a
// moment, so that those who ask do not mistake each other for a holder.
func (l Lock) Held() bool {
	f, err := os.Open(l.Path)
	if err != nil {
		return false
	}
	defer release(f)
	return isHeld(f)
}

func isHeld(f *os.File) bool {
	return errors.Is(flock(f, syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (l Lock) unlocker(f *os.File, err error) (func(), error) {
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		if !l.Shared && !l.KeepFile {
			_ = os.Remove(l.Path)
		}
		release(f)
	}), nil
}

func (l Lock) create() (f *os.File, err error) {
	// NFS gives an exclusive lock only to a writer. A shared one also works on a read-only disk.
	access := os.O_RDWR
	if l.Shared {
		access = os.O_RDONLY
	}
	err = inFolder(l.Path, func() error {
		f, err = os.OpenFile(l.Path, access|os.O_CREATE, 0o600)
		return err
	})
	return f, err
}

// A contender deals with a file that another holder has locked. It locks the file, or else closes it.
type contender func(f *os.File, how int) error

func (l Lock) take(open func() (*os.File, error), contend contender) (*os.File, error) {
	how := syscall.LOCK_EX
	if l.Shared {
		how = syscall.LOCK_SH
	}
	for {
		f, err := open()
		if err != nil {
			return nil, err
		}
		if err = flock(f, how|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
			err = contend(f, how)
		} else if err != nil {
			release(f)
		}
		if err != nil {
			return nil, err
		}
		// The last holder may have removed the file since it was opened. A lock on it then excludes nobody.
		held, heldErr := f.Stat()
		named, namedErr := os.Stat(l.Path)
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return f, nil
		}
		release(f)
	}
}

func giveUp(f *os.File, _ int) error {
	release(f)
	return ErrLocked
}

// waitUntil waits in the kernel: a hundred processes that polled would take the processor
// from the holder. Such a wait cannot be interrupted, so when ctx ends it is left to finish alone.
func waitUntil(ctx context.Context) contender {
	return func(f *os.File, how int) error {
		if ctx.Err() != nil {
			release(f)
			return ctx.Err()
		}
		taken := make(chan error)
		go func() {
			select {
			case taken <- flock(f, how):
			case <-ctx.Done():
				release(f)
			}
		}()
		select {
		case err := <-taken:
			if err != nil {
				release(f)
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func flock(f *os.File, how int) error {
	for {
		switch err := syscall.Flock(int(f.Fd()), how); err {
		case nil, syscall.EWOULDBLOCK:
			return err
		case syscall.EINTR:
		default:
			return Unwritable(&fs.PathError{Op: "lock", Path: f.Name(), Err: err})
		}
	}
}

// release unlocks before it closes, since a child process that is just starting has a copy of the file.
func release(f *os.File) {
	_ = flock(f, syscall.LOCK_UN)
	_ = f.Close()
}
