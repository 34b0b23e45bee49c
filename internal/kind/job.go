package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

// Env is how the indexes are reached.
type Env struct {
	// Fetcher provides its addresses, its client and its cache folder.
	Fetcher *fetch.Fetcher
	// Notify takes a line for each slow step, and may be nil.
	Notify func(string)
	// Run returns a resolver's standard output, or a *CommandError.
	Run func(context.Context, Command) ([]byte, error)
}

// Logf reports a slow step.
func (e Env) Logf(format string, args ...any) {
	if e.Notify != nil {
		e.Notify(fmt.Sprintf(format, args...))
	}
}

// A Job is the work on one lock, which the kinds do in turn.
type Job struct {
	Env
	// Next starts with Old's pins, and with the declaration to resolve.
	Old, Next pins.Lock
	// Dir is the project's folder.
	Dir string
	// Move asks for the newest that the index has. Without it a pin stays where it can.
	Move bool
	// DryRun allows a kind to leave out hashes that would cost a download.
	DryRun bool
	// OnBase names the boxes on a base image whose .debs are to be locked.
	OnBase []string
	// Damaged names the pins whose lines in Old were edited. They are never kept.
	Damaged []string
	// Disputed has those of them that the sides of a merge hold at two versions, as Old and New.
	// Both count as locked, though Old has only one. The higher is kept, since it may be a fix.
	Disputed []pins.Change
	// Cutoff is the time after which a release is too new to take, unless it is locked
	// already, declared exactly or one of Fixes. It is zero if there is no minimum age.
	Cutoff time.Time
	// Fixes are this kind's. Where one replaces an exact version, the kind rewrites that in Next's
	// declaration, from which the project's file is rewritten in turn.
	Fixes []pins.Fix
	// AllFixes has the other kinds' too.
	AllFixes []pins.Fix

	// TooNew lists the releases that Cutoff held back.
	TooNew []pins.Change
	// Held lists the exact versions of the declaration that have a newer release.
	Held     []pins.Change
	Warnings []string
	// Security has the SHA-256 of each file that is a security update.
	Security map[string]bool
}

// Trusts reports whether Old's line for a pin may be kept.
func (j *Job) Trusts(pin string) bool { return !slices.Contains(j.Damaged, pin) }

// Sides returns the versions that count as locked for a pin of Old: its own, and after a merge the other side's.
func (j *Job) Sides(pin, version string) []string {
	sides := []string{version}
	for _, c := range j.Disputed {
		if c.Pin == pin && (c.Old == version || c.New == version) {
			sides = append(sides, c.Old, c.New)
		}
	}
	slices.Sort(sides)
	return slices.Compact(sides)
}

// AddGap records that a declared pin is not available for a box's platform. Only
// that platform then fails. The kind leaves its own part of that box empty.
func (j *Job) AddGap(box *pins.Box, k pins.Kind, pin string, reason error) {
	box.Gaps = append(box.Gaps, pins.Gap{Pin: gapName(k, pin), Reason: fmt.Sprintf("%.600s", reason)})
}

// OldGap returns the gap that [Job.AddGap] recorded for a pin in the old lock, if any.
func (j *Job) OldGap(box pins.Box, k pins.Kind, pin string) (pins.Gap, bool) {
	old, _ := j.Old.Origin(box)
	for _, gap := range old.Gaps {
		if gap.Pin == gapName(k, pin) {
			return gap, true
		}
	}
	return pins.Gap{}, false
}

func gapName(k pins.Kind, pin string) string { return string(k) + ":" + pin }

// PinError is an error that one declared pin is to blame for.
type PinError struct {
	Kind pins.Kind
	// Pin is the name that the kind's Declare gave.
	Pin string
	Err error
}

func (e *PinError) Error() string { return e.Err.Error() }
func (e *PinError) Unwrap() error { return e.Err }

// Warnf adds a warning, once.
func (j *Job) Warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}
