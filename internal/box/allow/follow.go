package allow

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/box/gateway"
)

const (
	// pollInterval is how soon an entry takes effect. A look is one stat, and needs none of
	// the user's few inotify instances.
	pollInterval = 250 * time.Millisecond
	// writePause keeps a flood of refusals from becoming one of writes.
	writePause = 20 * time.Millisecond
)

// A Follower is the gateway's side of a [Box]. It touches no file until something is allowed or refused.
type Follower struct {
	box   Box
	admit func(entries ...string) error
	// refused wakes the loop, and closing ends it.
	refused, closing chan struct{}
	loop             sync.WaitGroup

	// These are the loop's. seen is the file of entries as it was last read.
	seen  os.FileInfo
	swept bool
	err   error

	// mu guards the refusals, and changed.
	mu      sync.Mutex
	status  status
	changed bool
}

// Follow passes the box's entries to admit before it returns, and later ones as they come. Close it.
func (b Box) Follow(admit func(entries ...string) error) *Follower {
	f := &Follower{box: b, admit: admit, refused: make(chan struct{}, 1), closing: make(chan struct{})}
	f.status.Rejected = map[string]string{}
	// An earlier gateway of a sandbox may have left some. If they cannot be read, the list starts again.
	if earlier, err := b.Refusals(); err == nil {
		f.status.Refusals = earlier
	}
	f.apply()
	f.loop.Go(func() {
		tick := time.NewTicker(pollInterval)
		defer tick.Stop()
		for {
			f.write()
			select {
			case <-f.closing:
				return
			case <-f.refused:
				f.write()
				time.Sleep(writePause)
			case <-tick.C:
			}
			f.apply()
		}
	})
	return f
}

// Note keeps a contact if it was refused. It is safe for concurrent use.
func (f *Follower) Note(c gateway.Contact) {
	if c.Verdict != gateway.Refused {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The oldest go, so that after a flood the next refusal is still listed.
	all := Merge(f.status.Refusals, refusalOf(c))
	f.status.Refusals, f.changed = all[max(0, len(all)-maxRefusals):], true
	select {
	case f.refused <- struct{}{}:
	default:
	}
}

func (f *Follower) apply() {
	info, err := os.Stat(f.box.path(entriesSuffix))
	if err != nil || f.seen != nil && os.SameFile(f.seen, info) && f.seen.Size() == info.Size() {
		return
	}
	f.seen = info
	all, err := f.box.entries()
	if err != nil {
		f.err = cmp.Or(f.err, err)
		return
	}
	if len(all.Entries) < f.status.Applied {
		f.status.Applied = 0 // The file was deleted and begun again.
	}
	// One at a time, or an entry that an older box cannot take would hold up all after it.
	for _, entry := range all.Entries[f.status.Applied:] {
		if err := f.admit(entry); err != nil {
			f.status.Rejected[entry], f.err = err.Error(), cmp.Or(f.err, err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status.Applied, f.changed = len(all.Entries), true
	f.status.Refusals = slices.DeleteFunc(f.status.Refusals, func(r Refusal) bool { return r.fixedBy(all.Entries) })
}

func (f *Follower) write() {
	f.mu.Lock()
	if !f.changed {
		f.mu.Unlock()
		return
	}
	now := status{format.Version, f.status.Applied, f.status.Rejected, slices.Clone(f.status.Refusals)}
	f.changed = false
	f.mu.Unlock()
	if !f.swept {
		f.swept = true
		sweep(f.box.store)
	}
	if err := format.WriteUnsynced(f.box.path(statusSuffix), now); err != nil {
		f.err = cmp.Or(f.err, err)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changed = true
	}
}

// Close writes what is left, and returns the first thing that went wrong.
func (f *Follower) Close() error {
	close(f.closing)
	f.loop.Wait()
	f.write()
	return f.err
}
