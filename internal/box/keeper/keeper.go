// Package keeper makes a running box's covers last.
//
// A mount on a file is lost when the host replaces the file, and a file that is new
// has none. So the keeper watches the box's folders, pauses the box when it finds
// such a file, and has the mounts made. It also undoes a change to git's guarded
// files that may be the box's. Until the pause, the box can read a bare file.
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
	// lookInterval is between two looks at the few files that have mounts.
	lookInterval = 100 * time.Millisecond
	// Sweeps find what was not heard of. Each waits some multiple of the time that the
	// last one took, which bounds their share of a processor in a tree of any size.
	sweepSoon, soonFactor       = 10 * time.Millisecond, 5
	sweepUnheard, unheardFactor = 250 * time.Millisecond, 20
	sweepAnyway, anywayFactor   = 3 * time.Second, 200
)

// A Box is a running container.
type Box interface {
	Pause(context.Context) error
	// Mount makes mounts in a paused box, and returns those whose targets the box does not
	// see. It fails with [ErrOpen] if the box has one of the guarded paths open for writing.
	Mount(ctx context.Context, binds []mounts.Mount, guarded []string) (unseen []mounts.Mount, err error)
	Resume(context.Context) error
}

// ErrOpen is the error for a file that a mount would not close to the box.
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

// A Keeper is for one goroutine at a time.
type Keeper struct {
	opts   Options
	git    *gitguard.Watch
	covers map[string]cover
	events *notifier
	// starting ends once the folders are watched.
	starting sync.WaitGroup

	// writes counts those to guarded files since they were last accepted, unless uncounted.
	writes    map[string]int
	uncounted bool
	// undecided has the entries to check again.
	undecided []string
	appeared  []hide.File
	// putBack says what was undone.
	putBack error

	// swept is when the last sweep ended, took how long it lasted, and next when one is due.
	swept, next time.Time
	took        time.Duration
}

// New takes git's files as they are for the host's. The caller ends with Close.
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
		if bare, err := k.sweep(); len(bare) == 0 && err == nil {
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
	defer k.hear()
	tick := time.NewTicker(lookInterval)
	defer tick.Stop()
	due := time.NewTimer(0)
	defer due.Stop()
	for first, regular := true, true; ; first = false {
		cause, err := k.look(regular)
		if err == nil && cause != "" {
			if err = k.mend(ctx, box); err != nil && k.putBack == nil {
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
			regular = false
		case <-due.C:
			regular = false
		case <-tick.C:
			regular = true
		}
	}
}

// hear returns the paths that were touched since the last call.
func (k *Keeper) hear() (touched []string) {
	heard := k.events.take()
	for path, count := range heard.writes {
		if touched = append(touched, path); k.git.Concerns(path) {
			k.writes[path] += count
		}
	}
	if k.uncounted = k.uncounted || heard.lost; heard.folders || heard.lost {
		k.sweepAfter(sweepSoon, soonFactor)
	}
	return touched
}

func (k *Keeper) countWrites(path string) (int, bool) {
	return k.writes[path], !k.uncounted && k.events.watches(filepath.Dir(path))
}

// look returns a path for which the box must be paused, or "". Unless it is a regular
// one, it goes only to what it has heard of.
func (k *Keeper) look(regular bool) (cause string, err error) {
	touched := k.hear()
	if regular || slices.ContainsFunc(touched, k.git.Concerns) {
		if cause, err = k.git.Look(); cause != "" || err != nil {
			return cause, err
		}
	}
	if regular {
		touched, k.undecided = append(touched, k.undecided...), nil
	}
	lost := k.lostCovers(regular, touched)
	for _, entry := range slices.Concat(lost, touched) {
		if file, hidden := k.opts.Finder.Check(entry); hidden && k.bare(file) {
			return file.Path, nil
		} else if k.opts.Finder.Undecided && !slices.Contains(k.undecided, entry) {
			k.undecided = append(k.undecided, entry)
		}
	}
	if len(lost) == 0 && time.Now().Before(k.next) {
		return "", nil
	}
	bare, err := k.sweep()
	if len(bare) > 0 {
		return bare[0].Path, err
	} else if k.watchFolders(); len(lost) > 0 && err == nil {
		err = k.showCovers()
	}
	return "", err
}

// watchFolders follows a sweep. The outermost folders are watched, as far as there is room.
func (k *Keeper) watchFolders() {
	k.next = k.swept.Add(max(sweepAnyway, anywayFactor*k.took))
	if k.opts.Finder.Undecided {
		k.sweepAfter(lookInterval, soonFactor)
	}
	for dir := range k.opts.Finder.Folders() {
		if k.events.watches(dir) {
			continue
		} else if !k.events.add(dir) {
			k.sweepAfter(sweepUnheard, unheardFactor)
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

// Close is for when the box has ended or is paused for good. It returns the files that were
// hidden when they appeared, and an error if one of git's files had to be put back.
func (k *Keeper) Close() (appeared []hide.File, err error) {
	k.starting.Wait()
	defer k.events.close()
	k.hear()
	if suspect, _ := k.git.Judge(k.countWrites); len(suspect) > 0 {
		k.putBack = errors.Join(k.putBack, k.git.PutBack(suspect))
	}
	return k.appeared, k.putBack
}
