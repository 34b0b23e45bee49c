package state

import (
	"os"
	"slices"
	"strings"
	"time"
)

// An engine finishes a request whose sender has died, and until then denies that the container
// exists. So a killed run's container can appear after its lease has been reaped. It never
// starts, but it holds volumes. An empty file beside the leases keeps its name.
const (
	latePrefix = "late-"
	// lateLimit is how long an engine may take over that.
	lateLimit = time.Minute
)

// ExpectLate notes that the container of a dead run may still appear. A full disk must not stop a cleanup.
func (s Store) ExpectLate(engine, name string) {
	_ = os.WriteFile(s.Path(runs, engine, latePrefix+name), nil, 0o600)
}

// ReapLate calls remove for each container that is expected, and forgets
// those that it found, or that it did not find although their time is up.
func (s Store) ReapLate(engine string, remove func(name string) (found bool, err error)) {
	notes, _ := List(s.Path(runs, engine), "")
	for _, note := range notes {
		name, isLate := strings.CutPrefix(note, latePrefix)
		if !isLate {
			continue
		}
		path := s.Path(runs, engine, note)
		info, err := os.Stat(path)
		overdue := err == nil && time.Since(info.ModTime()) > lateLimit
		if found, err := remove(name); err == nil && (found || overdue) {
			_ = os.Remove(path)
		}
	}
}

// HasOrphans reports whether a dead run's container may be on an engine, or may still appear there.
func (s Store) HasOrphans(engine string) bool {
	names, _ := List(s.Path(runs, engine), "")
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, latePrefix) || strings.HasPrefix(name, RunPrefix) && !s.Alive(name)
	})
}
