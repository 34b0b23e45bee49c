// Package trust keeps what the user has approved of each project. A project's
// files lie in the workspace, where a box may have written them, so the record
// lies outside it.
package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
)

const (
	format = 1
	// maxRecord is well above the largest file or lock that a project may have.
	maxRecord = 64 << 20
)

// ErrNoRecords is matched by the error for a record that has no place, or cannot be read.
var ErrNoRecords = errors.New("cannot keep approvals")

// State is all that a project has boxbuild obey.
type State struct {
	// File and Lock are text as [files.Text] gives it. A missing lock is empty.
	File, Lock string
	// Named has the hash of each file and folder that File names, by its path.
	Named map[string]string
	// Access has a line for each setting that widens or narrows the box's reach.
	// A mount's line has its real path, so that a new link on the way is a change.
	Access []string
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

// A Record holds the last approval of one project. Earlier ones are not kept:
// a box could bring back an older, looser file from git.
type Record struct{ project, stem string }

// For returns the record of the project's file at path, which need not exist.
// The file's own name is not followed, so a link borrows no other's approval.
func For(path string) (Record, error) {
	state, err := dirs.State()
	if err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrNoRecords, err)
	}
	path = files.RealFolder(path)
	return Record{project: path, stem: filepath.Join(state, "trust-v1", hash(path))}, nil
}

// Read returns nil if nothing is approved. A damaged record approves nothing,
// and still shows that there was a file.
func (r Record) Read() (*Approval, error) {
	path := r.stem + ".json"
	data, err := files.Read(path, maxRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; set XDG_STATE_HOME to a folder of your own: %w", ErrNoRecords, err)
	}
	var a Approval
	err = json.Unmarshal(data, &a)
	switch {
	case a.Format > format:
		return nil, fmt.Errorf("the approval in %s has format %d, and this boxbuild reads format %d: update boxbuild", path, a.Format, format)
	case err != nil || a.Format != format:
		return &Approval{Lock: "damaged"}, nil
	}
	return &a, nil
}

// Approve replaces the approval with s.
func (r Record) Approve(s State) error {
	data, err := json.MarshalIndent(Approval{format, r.project, s.File, hash(s.Lock), s.Named, s.Access}, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.stem), 0o700)
	}
	if err == nil {
		// The lock's text lies apart, since only a review reads it.
		err = files.Write(r.stem+".lock", []byte(s.Lock), 0o600)
	}
	if err == nil {
		err = files.Write(r.stem+".json", append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot record the approval; make room, or set XDG_STATE_HOME to a folder that you can write to: %w", err)
	}
	return nil
}

// Forget approves that the project has no file.
func (r Record) Forget() error {
	return errors.Join(os.RemoveAll(r.stem+".json"), os.RemoveAll(r.stem+".lock"))
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
