package history

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// The bounds of the history.
const (
	// MaxAge counts from an entry's last change.
	MaxAge = 90 * 24 * time.Hour
	// MaxPerWorkspace keeps a script in one project from pushing out the entries of another.
	MaxPerWorkspace = 1000
	MaxEntries      = 10000

	trimInterval = time.Hour
)

// TrimIfDue is [Store.Trim] once an hour, and otherwise looks at one file.
func (s Store) TrimIfDue() {
	if state.Due(s.state.Path(state.History, "trimmed"), trimInterval) {
		s.Trim()
	}
}

// Trim removes the entries that are past the bounds, and what killed processes left. It
// ignores errors: other processes trim the same folder at the same time.
func (s Store) Trim() {
	var records []os.FileInfo
	for _, info := range files.NewestFirst(s.Dir()) {
		if id, ok := strings.CutSuffix(info.Name(), ".json"); ok && isID(id) {
			records = append(records, info)
		} else if state.IsDraft(info.Name()) && time.Since(info.ModTime()) > trimInterval {
			_ = os.Remove(filepath.Join(s.Dir(), info.Name()))
		}
	}
	kept, keptOf := 0, map[string]int{}
	for _, info := range records {
		id, old := strings.TrimSuffix(info.Name(), ".json"), time.Since(info.ModTime()) > MaxAge
		if !old && len(records) <= MaxPerWorkspace {
			continue
		}
		e, err := s.read(id)
		if err != nil {
			if old && !errors.Is(err, state.ErrNewer) {
				_ = s.Remove(id)
			}
			continue
		}
		workspace := cmp.Or(e.Workspace(), e.Sandbox)
		full := kept >= MaxEntries || keptOf[workspace] >= MaxPerWorkspace
		if old && e.Status != Running || full && e.Status == Ended {
			_ = s.Remove(id)
			continue
		}
		kept++
		keptOf[workspace]++
	}
	for _, info := range files.NewestFirst(s.boxesDir()) {
		box := info.Name()
		if time.Since(info.ModTime()) > MaxAge && !s.state.Alive(box) {
			if e, err := s.Current(box); e == nil && err == nil {
				s.Release(box)
			}
		}
	}
	s.trimContents()
}
