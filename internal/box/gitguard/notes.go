package gitguard

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

func (s store) notes(id string) string { return filepath.Join(s.dir, id+".files", "notes") }

// makeNotes makes the file that a sandbox from an earlier release has mounted, and
// cannot start without. Its git records there each hook that it has skipped.
func (s store) makeNotes(id string) error {
	f, err := os.OpenFile(s.notes(id), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The box may be another user. The folder keeps others out.
	return cmp.Or(f.Chmod(0o666), f.Close())
}

// BoxNotes returns those lines, until End. The box may have written anything, so they are
// limited in number, safe to print, and marked as coming from the box.
func BoxNotes(stateDir state.Store, id string) (notes []string) {
	const maxNotes = 20
	s, err := openStore(stateDir, id)
	if err != nil {
		return nil
	}
	data, _ := readPlain(s.notes(id))
	for line := range strings.Lines(string(data)) {
		if len(notes) == maxNotes {
			break
		}
		notes = append(notes, text.Clean(fmt.Sprintf("git in the box said: %.400s", strings.TrimSpace(line))))
	}
	return notes
}

// firstTime reports whether a line has not been shown for a folder yet, and records that it now has.
func (s store) firstTime(folder, line string) bool {
	marker := filepath.Join(s.dir, "said", digest(folder, line))
	if files.Exists(marker) {
		return false
	}
	// If this fails, the line is just shown again.
	_ = os.MkdirAll(filepath.Dir(marker), 0o700)
	_ = os.WriteFile(marker, nil, 0o600)
	return true
}
