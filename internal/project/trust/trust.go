// Package trust keeps what the user has approved of each project. A project's
// files lie in the workspace, where a box may have written them, so the record
// lies outside it.
package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// format is for all records here. Its size is well above the largest file or lock that a project may have.
var format = state.Format{Version: 1, MaxSize: 64 << 20, Indent: true}

// ErrNoRecords is matched by the error for a missing state folder, or a record that cannot be read.
var ErrNoRecords = errors.New("cannot keep approvals")

// State is everything in a project that boxbuild obeys.
type State struct {
	// File and Lock are text as [files.Text] gives it. A missing lock is empty.
	File, Lock string
	// Named has the hash of each file and folder that File names, by its path.
	Named map[string]string
	// Access has a line for each setting that widens or narrows the box's reach.
	// A mount's line has its real path, so that a new link on the way is a change.
	Access []string
	// Owner tells apart the projects that have had the same path. It is empty for the first.
	Owner string
}

// Text is [files.Text], and leaves bytes that are not text for their parser to refuse.
func Text(data []byte) string {
	if text, err := files.Text(data); err == nil {
		return text
	}
	return string(data)
}

// Approval is the stored form of a State.
type Approval struct {
	Format int               `json:"format"`
	Path   string            `json:"path"`
	File   string            `json:"file"`
	Lock   string            `json:"lockSHA256"`
	Named  map[string]string `json:"named,omitempty"`
	Access []string          `json:"access,omitempty"`
}

// Covers reports whether s is what was approved. A nil Approval covers nothing.
func (a *Approval) Covers(s State) bool {
	return a != nil && a.File == s.File && a.Lock == hash(s.Lock) && maps.Equal(a.Named, s.Named) && slices.Equal(a.Access, s.Access)
}

// A Record holds the last approval of one project, and its history.
type Record struct {
	store         state.Store
	project, stem string
}

// For returns the record of the project's file at path, which need not exist.
// The file's own name is not followed, so a symlink cannot use another file's approval.
func For(path string) (Record, error) {
	store, err := state.Default()
	if err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrNoRecords, err)
	}
	return recordIn(store, files.RealFolder(path)), nil
}

func recordIn(store state.Store, path string) Record {
	return Record{store: store, project: path, stem: store.Path(state.Approvals, hash(path))}
}

// Exists reports whether some version of the file is approved.
func (r Record) Exists() bool { return files.Exists(r.stem + ".json") }

// Read returns nil if nothing is approved. A damaged record approves nothing,
// and still shows that there was a file.
func (r Record) Read() (*Approval, error) {
	var a Approval
	switch err := format.Read(r.stem+".json", &a, &a.Format); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, state.ErrDamaged):
		return &Approval{Lock: "damaged"}, nil
	case err != nil:
		return nil, unreadable(err)
	}
	return &a, nil
}

func unreadable(err error) error {
	if errors.Is(err, state.ErrNewer) {
		return err
	}
	return fmt.Errorf("%w; set XDG_STATE_HOME to a folder of your own: %w", ErrNoRecords, err)
}

// Approve replaces the approval with s. A nil State approves that the project has no file.
func (r Record) Approve(s *State) error {
	return r.update(func(h *history, last *Approval) (bool, error) { return true, r.replace(h, last, s) })
}

func (r Record) approval(s *State) *Approval {
	if s == nil {
		return nil
	}
	return &Approval{format.Version, r.project, s.File, hash(s.Lock), s.Named, s.Access}
}

// replace writes the approval of s in place of last, and notes both in h.
func (r Record) replace(h *history, last *Approval, s *State) error {
	if s != nil && s.Owner != h.Owner {
		*h = history{Owner: s.Owner, BoxChanged: h.BoxChanged}
	} else if last != nil {
		h.add(last) // An earlier release kept no history.
	}
	h.Seen = ""
	if s != nil || last != nil {
		h.add(r.approval(s))
	}
	if s == nil {
		return state.Remove(r.stem+".json", r.stem+".lock")
	}
	// The lock's text is in a file of its own, since only a review reads it.
	if err := state.WriteFile(r.stem+".lock", []byte(s.Lock)); err != nil {
		return err
	}
	return format.Write(r.stem+".json", r.approval(s))
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
