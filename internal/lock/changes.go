package lock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Changes compares two locks.
func Changes(old, next pins.Lock) []pins.Change { return changes(&kind.Job{Old: old, Next: next}) }

// changes compares a job's two locks, with one row for a change that several
// boxes share. A removed box has no rows.
func changes(j *kind.Job) []pins.Change {
	rows := map[string]pins.Change{}
	// targetsByKind has the boxes that have pins of each kind.
	targetsByKind := map[pins.Kind]map[string]bool{}
	for _, box := range j.Next.Boxes {
		old, _ := j.Old.Origin(box)
		pairs := map[string][2]pins.Artifact{}
		for side, artifacts := range [][]pins.Artifact{old.Artifacts(), box.Artifacts()} {
			for _, a := range artifacts {
				pair := pairs[a.ID]
				pair[side] = a
				pairs[a.ID] = pair
				if targetsByKind[a.Kind] == nil {
					targetsByKind[a.Kind] = map[string]bool{}
				}
				targetsByKind[a.Kind][box.Target()] = targetsByKind[a.Kind][box.Target()] || a.File != ""
			}
		}
		for _, pair := range pairs {
			if c, changed := compare(pair[0], pair[1]); changed {
				c.Security = c.Old != "" && c.Old != c.New && j.Security[pair[1].SHA256]
				key := strings.Join([]string{c.Pin, c.Old, c.New, c.Note, string(c.Kind)}, " ")
				c.On = slices.Compact(append(rows[key].On, box.Target()))
				rows[key] = c
			}
		}
	}
	sorted := []pins.Change{}
	for _, name := range all.Names() {
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			if c := rows[key]; c.Kind == name {
				if !slices.ContainsFunc(j.Next.Boxes, func(b pins.Box) bool { return targetsByKind[name][b.Target()] && !slices.Contains(c.On, b.Target()) }) {
					c.On = nil
				}
				sorted = append(sorted, c)
			}
		}
	}
	return sorted
}

func compare(was, is pins.Artifact) (c pins.Change, changed bool) {
	c = pins.Change{Kind: cmp.Or(is.Kind, was.Kind), Pin: cmp.Or(is.Name, was.Name), Old: was.Version, New: is.Version, Note: cmp.Or(is.Group, was.Group)}
	switch {
	case was.Version != is.Version:
	case was.Group != is.Group:
		c.Note = "now in " + is.Group
	case was.File != is.File || was.Size != is.Size || was.SHA256 != is.SHA256:
		c.Note = strings.TrimPrefix(c.Note+", another file", ", ")
	default:
		return c, false
	}
	return c, true
}

// WarnOfOlder returns a warning if a new stock box takes pins back, since that may undo a fix.
func WarnOfOlder(d pins.Declaration, changes []pins.Change) (warnings []string) {
	var older []string
	for _, c := range changes {
		order := all.Of(pins.Artifact{Kind: c.Kind}).Compare
		if order != nil && c.Old != "" && c.New != "" && order(c.New, c.Old) < 0 {
			older = append(older, fmt.Sprintf("%s %s → %s", nameOf(d, c), c.Old, c.New))
		}
	}
	if len(older) == 0 {
		return nil
	}
	return []string{"the stock box has older versions than the lock had: " + text.Some(slices.Compact(older)) +
		". That undoes any fix among them; `boxbuild audit` shows which to take again"}
}
