package kind

import (
	"slices"
	"time"

	"boxbuild/pins"
)

// IsYoung reports whether a release's date is after the Cutoff, if there is one.
func (j *Job) IsYoung(date time.Time) bool { return !j.Cutoff.IsZero() && date.After(j.Cutoff) }

// HoldBack records that a release was not taken because it is newer than the Cutoff.
func (j *Job) HoldBack(k pins.Kind, pin, taken, tooNew string) {
	if !slices.ContainsFunc(j.TooNew, func(c pins.Change) bool { return c.Kind == k && c.Pin == pin && c.New == tooNew }) {
		j.TooNew = append(j.TooNew, pins.Change{Kind: k, Pin: pin, Old: taken, New: tooNew})
	}
}

// WarnUndated says that a source, such as "the Python index", gives no dates for its releases.
func (j *Job) WarnUndated(source string) {
	j.Warnf("%s gives no release dates, so the minimum age was not applied to its packages", source)
}
