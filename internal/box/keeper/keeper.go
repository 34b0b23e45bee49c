// Package keeper keeps a running box's hidden and guarded files covered.
//
// A mount on a file is lost when the host replaces the file, and a new file has none. So the keeper watches
// the box's folders, pauses the box when it finds such a file, and has the mounts made. It also reverts a
// change to git's guarded files that may be the box's. Until the pause, the box can read an uncovered file.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/text"
)

const (
	// pollInterval is the time between two checks of the few files that have mounts.
	pollInterval = 100 * time.Millisecond
	// Sweeps find the changes for which no event arrived. Each waits a multiple of the time that the
	// last one took, which limits their share of a processor in a tree of any size.
	sweepSoon, soonFactor           = 10 * time.Millisecond, 5
	sweepUnwatched, unwatchedFactor = 250 * time.Millisecond, 20
	sweepIdle, idleFactor           = 3 * time.Second, 200
)

// A Box is a running container.
type Box interface {
	Pause(context.Context) error
	// Mount makes mounts in a paused box, and returns those whose targets the box does not
	// see. It fails with [ErrOpen] if the box has one of the guarded paths open for writing.
	Mount(ctx context.Context, binds []mounts.Mount, guarded []string) (unseen []mounts.Mount, err error)
	Resume(context.Context) error
}

// ErrOpen is the error for a file that the box has open for writing, which a new mount would not stop.
var ErrOpen = errors.New("the box has opened it for writing")

// Options describe a box that has yet to start, or to run its command.
type Options struct {
	Folders mounts.Folders
	Guard   *gitguard.Guard
	Finder  *hide.Finder
	// Covers are those that the box starts with.
	Covers   []hide.Cover
	NewCover func(hide.File) (hide.Cover, error)
}

// A Keeper is not safe for concurrent use.
type Keeper struct {
	opts   Options
	git    *gitguard.Watch
	covers map[string]cover
	events *notifier
	// starting ends once the folders are watched.
	starting sync.WaitGroup

	// writes counts the writes to each guarded file since its last accepted state.
	// uncounted means that events were lost.
	writes    map[string]int
	uncounted bool
	// undecided has the entries to check again.
	undecided []string
	appeared  []hide.File
	// reverted describes the changes to git's files that were reverted.
	reverted error

	// swept is when the last sweep ended, took how long it lasted, and next when one is due.
	swept, next time.Time
	took        time.Duration
}

// New trusts the current state of git's files as the host's. The caller must call Close.
func New(opts Options) *Keeper {
	k := &Keeper{opts: opts, git: opts.Guard.Watch(), covers: map[string]cover{}, events: newNotifier(), writes: map[string]int{}}
	for _, c := range opts.Covers {
		k.covers[c.Path] = newCover(c)
	}
	for _, dir := range k.git.Folders() {
		k.events.add(dir)
	}
	// This is done while the engine makes the box.
	k.starting.Go(func() {
		k.watchFolders()
		if uncovered, err := k.sweep(); len(uncovered) == 0 && err == nil {
			k.watchFolders()
		} else {
			k.next = time.Time{}
		}
	})
	return k
}

// Keep watches until ctx ends. It calls covered once the box has every mount that it
// lacked at first. After an error the box must be killed, and may be paused.
func (k *Keeper) Keep(ctx context.Context, box Box, covered func() error) error {
	k.starting.Wait()
	// The kernel frees the watches while the engine removes the box.
	defer k.events.close()
	defer k.readEvents()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	due := time.NewTimer(0)
	defer due.Stop()
	for first, periodic := true, true; ; first = false {
		cause, err := k.check(periodic)
		if err == nil && cause != "" {
			if err = k.repair(ctx, box); err != nil && k.reverted == nil {
				err = fmt.Errorf("%s was replaced or is new, and could not be covered again: %w", text.Clean(cause), err)
			}
		}
		if err == nil && first {
			err = covered()
		}
		if err != nil {
			return err
		}
		due.Reset(time.Until(k.next))
		select {
		case <-ctx.Done():
			return nil
		case <-k.events.ready:
			periodic = false
		case <-due.C:
			periodic = false
		case <-tick.C:
			periodic = true
		}
	}
}

// readEvents returns the paths that were touched since the last call.
func (k *Keeper) readEvents() (touched []string) {
	pending := k.events.take()
	for path, count := range pending.writes {
		touched = append(touched, path)
		if k.git.Concerns(path) {
			k.writes[path] += count
		}
	}
	k.uncounted = k.uncounted || pending.lost
	if pending.folders || pending.lost {
		k.sweepAfter(sweepSoon, soonFactor)
	}
	return touched
}

func (k *Keeper) countWrites(path string) (int, bool) {
	return k.writes[path], !k.uncounted && k.events.watches(filepath.Dir(path))
}

// check returns a path for which the box must be paused, or "". Unless it is a periodic
// check, it inspects only the paths that had events.
func (k *Keeper) check(periodic bool) (cause string, err error) {
	touched := k.readEvents()
	if periodic || slices.ContainsFunc(touched, k.git.Concerns) {
		if cause, err = k.git.Check(); cause != "" || err != nil {
			return cause, err
		}
	}
	if periodic {
		touched, k.undecided = append(touched, k.undecided...), nil
	}
	lost := k.lostCovers(periodic, touched)
	for _, entry := range slices.Concat(lost, touched) {
		if file, hidden := k.opts.Finder.Check(entry); hidden && k.uncovered(file) {
			return file.Path, nil
		} else if k.opts.Finder.Undecided && !slices.Contains(k.undecided, entry) {
			k.undecided = append(k.undecided, entry)
		}
	}
	if len(lost) == 0 && time.Now().Before(k.next) {
		return "", nil
	}
	uncovered, err := k.sweep()
	if len(uncovered) > 0 {
		return uncovered[0].Path, err
	}
	k.watchFolders()
	if len(lost) > 0 && err == nil {
		err = k.showCovers()
	}
	return "", err
}

// watchFolders is called after a sweep. It watches folders, outermost first, up to the limit of watches.
func (k *Keeper) watchFolders() {
	k.next = k.swept.Add(max(sweepIdle, idleFactor*k.took))
	if k.opts.Finder.Undecided {
		k.sweepAfter(pollInterval, soonFactor)
	}
	for dir := range k.opts.Finder.Folders() {
		if k.events.watches(dir) {
			continue
		} else if !k.events.add(dir) {
			k.sweepAfter(sweepUnwatched, unwatchedFactor)
			return
		}
		// It may have changed between the sweep and now.
		k.sweepAfter(sweepSoon, soonFactor)
	}
}

// sweepAfter brings the next sweep forward.
func (k *Keeper) sweepAfter(least time.Duration, factor time.Duration) {
	if due := k.swept.Add(max(least, factor*k.took)); due.Before(k.next) {
		k.next = due
	}
}

// Close is called when the box has ended, or will not be resumed. It returns the files that were
// hidden when they appeared, and an error if one of git's files had to be reverted.
func (k *Keeper) Close() (appeared []hide.File, err error) {
	k.starting.Wait()
	defer k.events.close()
	k.readEvents()
	if suspect, _ := k.git.Classify(k.countWrites); len(suspect) > 0 {
		k.reverted = errors.Join(k.reverted, k.git.Revert(suspect))
	}
	return k.appeared, k.reverted
}
