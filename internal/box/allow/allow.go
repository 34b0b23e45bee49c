// Package allow carries entries from 'boxbuild allow' to a box's gateway, and that gateway's refusals
// back. Both go through files in the state folder, which no box can reach. So a box can allow
// nothing, and no connection waits for a user.
package allow

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const (
	maxEntries = 1000
	// keptRuns is how many runs that have ended keep their refusals.
	keptRuns = 200

	entriesSuffix = ".entries.json"
	statusSuffix  = ".status.json"
)

var format = state.Format{Version: 1, MaxSize: 4 << 20, Repair: "delete it, and allow the box's entries again"}

// entries is written by those who allow, and only grows.
type entries struct {
	Version int      `json:"version"`
	Entries []string `json:"entries"`
}

// status is written by the box's gateway.
type status struct {
	Version int `json:"version"`
	// Applied is how many of the entries it has read. All are in effect but those that it has Rejected, with the reason.
	Applied  int               `json:"applied"`
	Rejected map[string]string `json:"rejected,omitempty"`
	// Refusals are in the order in which they last happened.
	Refusals []Refusal `json:"refusals"`
}

// A Box is the files of one run or sandbox.
type Box struct {
	store state.Store
	name  string
}

// Of takes the name of a run's container or of an editor's start, or a sandbox's generated id.
func Of(store state.Store, name string) Box { return Box{store, name} }

func (b Box) path(suffix string) string { return b.store.Path(state.Allowed, b.name+suffix) }

func (b Box) entries() (e entries, err error) {
	if err = format.Read(b.path(entriesSuffix), &e, &e.Version); files.Absent(err) {
		err = nil
	}
	return e, err
}

func (b Box) status() (s status, err error) {
	if err = format.Read(b.path(statusSuffix), &s, &s.Version); files.Absent(err) {
		err = nil
	}
	return s, err
}

// Add stores valid entries, and returns how many the box has now.
func (b Box) Add(ctx context.Context, added []string) (total int, err error) {
	unlock, err := state.Lock{Path: b.path(".lock")}.Wait(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	all, err := b.entries()
	if err != nil {
		return 0, err
	}
	for _, entry := range added {
		if !slices.Contains(all.Entries, entry) {
			all.Entries = append(all.Entries, entry)
		}
	}
	if len(all.Entries) > maxEntries {
		return 0, fault.Invalid("a box takes at most %d entries while it runs: use wildcards or ranges", maxEntries)
	}
	all.Version = format.Version
	return len(all.Entries), format.Write(b.path(entriesSuffix), all)
}

// AwaitApplied reports whether the box's gateway has read that many entries before ctx ends, and why it has rejected any.
func (b Box) AwaitApplied(ctx context.Context, total int) (applied bool, rejected map[string]string) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if now, _ := b.status(); now.Applied >= total {
			return true, now.Rejected
		} else if ctx.Err() != nil {
			return false, nil
		}
	}
}

// Refusals returns what was refused and has not been allowed since, the latest last.
func (b Box) Refusals() ([]Refusal, error) {
	now, err := b.status()
	return now.Refusals, err
}

// Remove is for a sandbox that is destroyed.
func (b Box) Remove() error { return state.Remove(b.path(entriesSuffix), b.path(statusSuffix)) }

// sweep removes the entries of runs and editors' boxes that have ended, and the refusals of all but the
// latest. It ignores errors: other processes sweep the same folder at the same time.
func sweep(store state.Store) {
	var statuses []os.FileInfo
	removeIfEnded := func(file, suffix string) {
		if !store.Alive(strings.TrimSuffix(file, suffix)) {
			_ = os.Remove(store.Path(state.Allowed, file))
		}
	}
	for _, file := range files.NewestFirst(store.Path(state.Allowed)) {
		switch {
		case !strings.HasPrefix(file.Name(), state.RunPrefix) && !strings.HasPrefix(file.Name(), state.EditorPrefix):
		case strings.HasSuffix(file.Name(), entriesSuffix):
			removeIfEnded(file.Name(), entriesSuffix)
		case strings.HasSuffix(file.Name(), statusSuffix):
			statuses = append(statuses, file)
		}
	}
	for _, info := range statuses[min(keptRuns, len(statuses)):] {
		removeIfEnded(info.Name(), statusSuffix)
	}
}
