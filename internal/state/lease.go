package state

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"boxbuild/internal/files"
)

// RunPrefix starts the name of a run's lease, which its container has too.
const RunPrefix = "boxbuild-run-"

// EditorPrefix starts the name of the lease of an editor's keeper.
const EditorPrefix = "editor-"

// A Lease says that the owner of a name is alive: the process of a run or an undo, or a
// sandbox's keeper. It is a locked file, so the kernel ends it whatever ends the process,
// and nobody has to ask the engine or guess from process ids.
//
// A run's lease also says that its container may exist, and for that it outlasts a killed
// owner. The next run then takes it as a reaper, which is no owner, and cleans up.
type Lease struct {
	store Store
	name  string
	// path is among the runs until BoxGone.
	path string
	// file is nil once the lease has been released or passed on.
	file *os.File
}

// Alive reports whether an owner holds the lease with this name.
func (s Store) Alive(name string) bool {
	// In the order in which BoxGone moves a lease, so that it cannot be missed.
	for _, path := range append(s.runPaths(name), s.leasePath(name)) {
		if f, err := os.Open(path); err == nil {
			defer release(f)
			return isHeld(f) && !isReaped(f)
		}
	}
	return false
}

// BoxMayExist reports whether the container of a run may exist, whether or not its owner is
// alive. It takes the [Lease.Path] that the run began with.
func BoxMayExist(leasePath string) bool { return leasePath != "" && files.Exists(leasePath) }

// leasePath is for a lease with no container that may exist.
func (s Store) leasePath(name string) string { return s.Path(leases, name+".lock") }

// runPaths returns where a run's lease would be on each engine.
func (s Store) runPaths(name string) (paths []string) {
	engines, _ := List(s.Path(runs), "")
	for _, engine := range engines {
		paths = append(paths, s.Path(runs, engine, name))
	}
	return paths
}

// NewRunLease returns a lease with a new name. engine is a file name that stands for the run's engine.
func (s Store) NewRunLease(engine string) (*Lease, error) {
	// BoxGone must work even if the box fills the disk.
	if err := os.MkdirAll(s.Path(leases), 0o700); err != nil {
		return nil, Unwritable(err)
	}
	for {
		name := RunPrefix + strings.ToLower(rand.Text()[:12])
		// A reaper may take the file between its making and its locking.
		if l, err := s.own(name, s.Path(runs, engine, name), skipReaders); !errors.Is(err, ErrLocked) {
			return l, err
		}
	}
}

// TryLease takes a lease that is not a run's, or returns [ErrLocked].
func (s Store) TryLease(name string) (*Lease, error) {
	return s.own(name, s.leasePath(name), skipReaders)
}

// WaitLease is TryLease, but waits for the owner to end. If ctx ends first, it returns ctx.Err().
func (s Store) WaitLease(ctx context.Context, name string) (*Lease, error) {
	return s.own(name, s.leasePath(name), waitUntil(ctx))
}

// AwaitEnd waits until a lease that is not a run's has no owner, or ctx ends. It removes what a killed owner left.
func (s Store) AwaitEnd(ctx context.Context, name string) {
	if l, err := s.reap(name, s.leasePath(name), false, waitUntil(ctx)); err == nil {
		l.Release()
	}
}

// Orphans yields the leases of the runs on an engine whose owner is dead, each to one reaper
// at a time. A lease is yielded again later, unless the loop calls [Lease.BoxGone].
func (s Store) Orphans(engine string) iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		names, _ := List(s.Path(runs, engine), "")
		for _, name := range names {
			if !strings.HasPrefix(name, RunPrefix) {
				continue
			}
			l, err := s.reap(name, s.Path(runs, engine, name), false, skipReaders)
			if err != nil {
				continue
			}
			more := yield(l)
			l.Release()
			if !more {
				return
			}
		}
	}
}

// Reap calls cleanUp if a name has no owner, no other reaper and no container that may exist.
func (s Store) Reap(name string, cleanUp func()) {
	if slices.ContainsFunc(s.runPaths(name), func(path string) bool {
		_, err := os.Stat(path)
		return !files.Absent(err)
	}) {
		return
	}
	if l, err := s.reap(name, s.leasePath(name), true, skipReaders); err == nil {
		defer l.Release()
		cleanUp()
	}
}

func (s Store) own(name, path string, contend contender) (*Lease, error) {
	lock := Lock{Path: path}
	f, err := lock.take(lock.create, contend)
	if err != nil {
		return nil, err
	}
	if isReaped(f) {
		_ = f.Truncate(0)
	}
	return &Lease{s, name, path, f}, nil
}

func (s Store) reap(name, path string, create bool, contend contender) (*Lease, error) {
	lock := Lock{Path: path}
	open := lock.create
	if !create {
		open = func() (*os.File, error) { return os.OpenFile(path, os.O_RDWR, 0) }
	}
	f, err := lock.take(open, contend)
	if err != nil {
		return nil, err
	}
	// Without the mark, the dead owner only seems alive until the reaper is done.
	_ = f.Truncate(1)
	return &Lease{s, name, path, f}, nil
}

// isReaped tells a reaper's lease from an owner's, which is empty. A size takes no room on a full disk.
func isReaped(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Size() > 0
}

// readerPatience is for a process that was suspended in the middle of [Store.Alive].
const readerPatience = time.Second

// skipReaders gives up on a lease that has a holder, and waits for those who only ask whether it has.
func skipReaders(f *os.File, how int) error {
	for deadline := time.Now().Add(readerPatience); !isHeld(f) && time.Now().Before(deadline); {
		_ = flock(f, syscall.LOCK_UN)
		time.Sleep(time.Millisecond)
		if flock(f, how|syscall.LOCK_NB) == nil {
			return nil
		}
	}
	return giveUp(f, how)
}

// Name returns the name that [Store.Alive] takes.
func (l *Lease) Name() string { return l.name }

// Path returns the lease's file.
func (l *Lease) Path() string { return l.path }

// HasBox reports whether the lease is a run's, and [Lease.BoxGone] has not been called.
func (l *Lease) HasBox() bool { return l.path != l.store.leasePath(l.name) }

// BoxGone notes that a run's container has been removed, or was never made. The owner stays alive.
func (l *Lease) BoxGone() {
	from := l.path
	l.path = l.store.leasePath(l.name)
	if os.Rename(from, l.path) != nil {
		_ = os.Remove(from)
	}
}

// Release ends the lease. If a run's container may still exist, the lease becomes one of the
// [Store.Orphans]. A second call does nothing.
func (l *Lease) Release() {
	if l.file == nil {
		return
	}
	if !l.HasBox() {
		_ = os.Remove(l.path)
	}
	release(l.file)
	l.file = nil
}

// PassTo starts cmd as the lease's new owner, with no moment in which it has none. That
// process calls [Store.InheritLease].
func (l *Lease) PassTo(cmd *exec.Cmd) error {
	cmd.ExtraFiles = []*os.File{l.file}
	if err := cmd.Start(); err != nil {
		return err
	}
	// Not release, which would unlock the child's copy too.
	_ = l.file.Close()
	l.file = nil
	return nil
}

// InheritLease returns the lease that this process was started with, by [Lease.PassTo].
func (s Store) InheritLease(name string) *Lease {
	const firstExtraFile = 3
	syscall.CloseOnExec(firstExtraFile)
	path := s.leasePath(name)
	return &Lease{s, name, path, os.NewFile(firstExtraFile, path)}
}
