package undo

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"boxbuild/internal/box/snapshot"
)

// A restorer carries out the steps of one folder. Each step is atomic, and one that fails does not stop the others.
type restorer struct {
	dir   *snapshot.Dir
	store *snapshot.Store
	// tempName is a file's name until it is complete. If a kill leaves one behind, a retry
	// of the same undo removes it.
	tempName string

	mu     sync.Mutex
	failed map[string]error
}

var errChanged = errors.New("it changed after the plan was made")

// restore removes what is in the way first, so that steps of the same kind are independent of each other.
func (r *restorer) restore(ctx context.Context, steps []step) {
	r.inParallel(ctx, steps, func(s step) bool {
		return s.ref == nil && s.have != nil && !s.have.IsDir() && (s.want == nil || s.want.IsDir())
	}, r.removeFile)
	r.inOrder(ctx, slices.All(steps), func(s step) bool { return s.want.IsDir() && s.action != MoveBack }, r.makeFolder)
	r.inOrder(ctx, slices.All(steps), func(s step) bool { return s.action == MoveBack }, r.moveBack)
	r.inOrder(ctx, slices.Backward(steps), func(s step) bool { return s.ref == nil && s.have.IsDir() && !s.want.IsDir() }, r.removeFolder)
	r.inParallel(ctx, steps, func(s step) bool { return s.want != nil && !s.want.IsDir() && s.action != MoveBack }, r.writeFile)
	// The ref a/b must be gone before a can be set.
	r.inOrder(ctx, slices.All(steps), func(s step) bool { return s.ref != nil && s.action == Remove }, r.setRef)
	r.inOrder(ctx, slices.All(steps), func(s step) bool { return s.ref != nil && s.action != Remove }, r.setRef)
}

// An operation performs part of a step. dir is the open folder that holds the step's path.
type operation func(ctx context.Context, dir int, name string, s step) error

func (r *restorer) inOrder(ctx context.Context, steps iter.Seq2[int, step], wanted func(step) bool, do operation) {
	for _, s := range steps {
		if !wanted(s) {
			continue
		} else if s.ref != nil {
			r.makeRefFolders(s)
		}
		r.inFolder(ctx, path.Dir(s.path), []*step{&s}, do)
	}
}

func (r *restorer) inParallel(ctx context.Context, steps []step, wanted func(step) bool, do operation) {
	byFolder := map[string][]*step{}
	for i, s := range steps {
		if wanted(s) {
			byFolder[path.Dir(s.path)] = append(byFolder[path.Dir(s.path)], &steps[i])
		}
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for dir, steps := range byFolder {
		workers.Go(func() error {
			r.inFolder(ctx, dir, steps, do)
			return nil
		})
	}
	_ = workers.Wait()
}

func (r *restorer) inFolder(ctx context.Context, dir string, steps []*step, do operation) {
	fd, openErr := r.dir.Open(dir)
	if openErr == nil {
		defer func() { _ = unix.Close(fd) }()
	}
	for _, s := range steps {
		r.mu.Lock()
		err := cmp.Or(r.failed[s.path], context.Cause(ctx), openErr)
		r.mu.Unlock()
		if err == nil {
			err = do(ctx, fd, path.Base(s.path), *s)
		}
		if err != nil {
			r.mu.Lock()
			r.failed[s.path] = err
			r.mu.Unlock()
		}
	}
}

// expect fails if a file has changed since the plan was made, which may have been long ago.
func expect(dir int, name string, n *snapshot.Node) error {
	var st unix.Stat_t
	switch err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case err == unix.ENOENT && n == nil, err == nil && n != nil && n.Describes(&st):
		return nil
	case err == nil, err == unix.ENOENT:
		return errChanged
	default:
		return err
	}
}

func (r *restorer) removeFile(_ context.Context, dir int, name string, s step) error {
	if err := expect(dir, name, s.have); err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, 0)
}

func (r *restorer) removeFolder(_ context.Context, dir int, name string, _ step) error {
	return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

func (r *restorer) makeFolder(_ context.Context, dir int, name string, s step) error {
	if !s.have.IsDir() {
		if err := s.want.MakeFolder(dir, name); err != nil {
			return err
		}
	}
	// Open records the mode that the box left, so it must come before SetMode.
	fd, err := r.dir.Open(s.path)
	if err != nil {
		return err
	}
	r.dir.SetMode(s.path, s.want.Mode)
	return cmp.Or(s.want.SetAttributes(fd), unix.Close(fd))
}

func (r *restorer) moveBack(_ context.Context, dir int, name string, s step) error {
	from, err := r.dir.Open(path.Dir(s.from))
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(from) }()
	if err := expect(dir, name, nil); err != nil {
		return err
	}
	return unix.Renameat(from, path.Base(s.from), dir, name)
}

func (r *restorer) writeFile(ctx context.Context, dir int, name string, s step) error {
	// A rename also leaves the temporary file, if that is a hard link to the file that it replaces.
	defer func() { _ = unix.Unlinkat(dir, r.tempName, 0) }()
	err := r.store.Extract(ctx, s.want, dir, r.tempName)
	if errors.Is(err, unix.EEXIST) && unix.Unlinkat(dir, r.tempName, 0) == nil {
		err = r.store.Extract(ctx, s.want, dir, r.tempName)
	}
	// A reverted file keeps its new timestamp, or a build tool would keep what it built from the box's version.
	if err == nil && s.have == nil {
		modified := unix.NsecToTimespec(s.want.Modified)
		err = unix.UtimesNanoAt(dir, r.tempName, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	there := s.have
	if there.IsDir() {
		there = nil
	}
	if err == nil {
		err = expect(dir, name, there)
	}
	if err != nil {
		return err
	}
	return unix.Renameat(dir, r.tempName, dir, name)
}
