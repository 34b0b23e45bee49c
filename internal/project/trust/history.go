package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const (
	maxVersions = 100
	// noFile is the digest of the approval that a project has no file.
	noFile = "none"
)

// A history is what is known of a project's file besides its last approval.
type history struct {
	Format int    `json:"format"`
	Path   string `json:"path"`
	// Owner is the State.Owner that the approvals were given to.
	Owner string `json:"owner,omitempty"`
	// Versions are the approvals, oldest first, and Named has each path that one of them names.
	Versions []version `json:"versions,omitempty"`
	Named    []string  `json:"named,omitempty"`
	// Seen is the text of a file that was never approved, as a box was last given it.
	Seen string `json:"seen,omitempty"`
	// BoxChanged says that the project's files changed while a box could write them, and
	// have not been found as approved since.
	BoxChanged bool `json:"boxChanged,omitempty"`
	// LostIn has the folders of the box under which the file vanished. The project may be anywhere in them.
	LostIn []string `json:"lostIn,omitempty"`
}

// A version has hashes: of all of an approval, and of two of its parts.
type version struct {
	Digest string `json:"digest"`
	File   string `json:"file,omitempty"`
	Access string `json:"access,omitempty"`
}

func (a *Approval) version() version {
	if a == nil {
		return version{Digest: noFile}
	}
	access := fmt.Sprintf("%q", a.Access)
	return version{Digest: hash(fmt.Sprintf("%q %q %q %s", a.File, a.Lock, a.Named, access)), File: hash(a.File), Access: hash(access)}
}

// add forgets the versions that differ from a only in where a mount leads. A symlink
// in its path can be anywhere, so there is no way to know whether a box has changed it back.
func (h *history) add(a *Approval) {
	next := a.version()
	h.Versions = slices.DeleteFunc(h.Versions, func(v version) bool { return v == next || v.File == next.File && v.Access != next.Access })
	h.Versions = append(h.Versions[max(0, len(h.Versions)+1-maxVersions):], next)
	if a != nil {
		h.Named = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(h.Named, maps.Keys(a.Named)))))
	}
}

func (r Record) historyFile() string {
	return r.store.Path(state.ApprovalHistory, filepath.Base(r.stem)+".json")
}

// history has the Format 0 if there is none. A damaged one counts as changed by a box.
func (r Record) history() (h history, err error) {
	switch err := format.Read(r.historyFile(), &h, &h.Format); {
	case files.Absent(err):
		return h, nil
	case errors.Is(err, state.ErrDamaged):
		return history{Format: format.Version, BoxChanged: true}, nil
	case err != nil:
		return h, unreadable(err)
	}
	return h, nil
}

// save is for the holder of the lock.
func (r Record) save(h history) error {
	if h.Seen == "" && len(h.Versions) == 0 && !r.Exists() {
		return state.Remove(r.historyFile())
	}
	if !h.BoxChanged {
		h.LostIn = nil
	}
	h.Format, h.Path = format.Version, r.project
	return format.Write(r.historyFile(), h)
}

// locked runs do under the lock for all histories and for the records of boxes.
func locked(store state.Store, do func() error) error {
	unlock, err := state.Lock{Path: store.Path(state.ApprovalHistory, "lock")}.Wait(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// update calls change under the lock, and saves the history if it returns true.
func (r Record) update(change func(h *history, last *Approval) (bool, error)) error {
	return locked(r.store, func() error {
		last, readErr := r.Read()
		h, err := r.history()
		if err = cmp.Or(readErr, err); err != nil {
			return err
		}
		if changed, err := change(&h, last); err != nil || !changed {
			return err
		}
		return r.save(h)
	})
}

// Holds reports whether s is what was last approved, and for this project and not an earlier one at its path. A nil
// State stands for no file. If the files are as approved, it also notes that no change by a box is left.
func (r Record) Holds(s *State) (bool, error) {
	last, readErr := r.Read()
	h, err := r.history()
	if err = cmp.Or(readErr, err); err != nil {
		return false, err
	}
	holds := s == nil && last == nil || s != nil && last.Covers(*s) && h.Owner == s.Owner
	if holds && (h.BoxChanged && h.Seen == "" || last != nil && h.Format == 0) {
		// A failure costs only a question later.
		_ = r.update(func(h *history, last *Approval) (bool, error) {
			h.BoxChanged = h.BoxChanged && !r.isOnDisk(last)
			return true, nil
		})
	}
	return holds, nil
}

// Recall approves s, which is nil for no file, if it was approved before and the host
// has brought it back. A box could do so too, with an older and looser file from git.
func (r Record) Recall(s *State) (recalled bool, err error) {
	if h, err := r.history(); err != nil || len(h.Versions) == 0 {
		return false, err
	}
	err = r.update(func(h *history, last *Approval) (bool, error) {
		a := r.approval(s)
		if !slices.Contains(h.Versions, a.version()) || s != nil && s.Owner != h.Owner || !r.isOnDisk(a) || r.boxChanged(*h, last) {
			return false, nil
		}
		recalled = true
		return true, r.replace(h, last, s)
	})
	return recalled && err == nil, err
}

// Baseline is an earlier text of a project's file, whose restrictions apply in addition to the current ones.
type Baseline struct {
	Text     string
	Approved bool
	// BoxChanged says that a box may have changed the file since.
	BoxChanged bool
}

// Baseline returns the approved text, or for a file that was never approved, the text
// from before a box changed it. now is the file's text, or "" if it restricts nothing.
func (r Record) Baseline(now string) (b Baseline, err error) {
	last, readErr := r.Read()
	h, err := r.history()
	err = cmp.Or(readErr, err)
	switch {
	case err != nil:
		return b, err
	case last != nil && last.File == now && h.Format != 0, last == nil && h.Seen == now && !h.BoxChanged:
		return Baseline{Text: now, Approved: last != nil}, nil
	}
	return b, r.update(func(h *history, last *Approval) (bool, error) {
		changed := r.boxChanged(*h, last)
		switch {
		case last != nil:
			b = Baseline{last.File, true, changed && h.Format != 0}
			return h.Format == 0, nil
		case changed && h.Seen != "" && h.Seen != now:
			b = Baseline{h.Seen, false, true}
			return false, nil
		}
		// Where there are approved versions, the change may be the return of one.
		b.Text, h.Seen, h.BoxChanged = now, now, h.BoxChanged && len(h.Versions) > 0
		return true, nil
	})
}

// Remembered reports whether the restrictions of a file that was never approved are on record.
func (r Record) Remembered() bool {
	h, _ := r.history()
	return h.Seen != ""
}

// Known returns the real paths of the projects' files that are on record. They need not exist.
func Known() ([]string, error) {
	store, err := state.Default()
	if err != nil {
		return nil, nil // With no such folder there is no record.
	}
	byName := map[string]string{}
	for _, folder := range []state.Folder{state.ApprovalHistory, state.Approvals} {
		names, err := state.List(store.Path(folder), ".json")
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%w: %w", ErrNoRecords, err)
		}
		for _, name := range names {
			// A record of a newer format counts too, so that its project is refused.
			var record struct{ Path string }
			if byName[name] == "" && format.Read(store.Path(folder, name+".json"), &record, nil) == nil && record.Path != "" {
				byName[name] = record.Path
			}
		}
	}
	return slices.Sorted(maps.Values(byName)), nil
}

// Forget removes the approvals of a project's file whose folder is gone, unless they are of a newer format.
func Forget(store state.Store, path string) error {
	r := recordIn(store, path)
	return locked(store, func() error {
		if _, err := r.history(); err != nil {
			return err
		} else if _, err := r.Read(); err != nil {
			return err
		}
		return state.Remove(r.stem+".json", r.stem+".lock", r.historyFile())
	})
}
