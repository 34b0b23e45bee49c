package relock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/lockfile"
	"boxbuild/pins"
)

// Item is a pin of any kind, as lists and comparisons see it.
type Item struct {
	Kind    lockfile.Kind `json:"kind"`
	Name    string        `json:"name"`
	Version string        `json:"version"`
	// Group is an apt stage, "devtools" or a stack.
	Group  string `json:"group,omitempty"`
	File   string `json:"file,omitempty"`
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

func (it Item) key() string { return fmt.Sprintf("%s %s %s", it.Kind, it.Name, it.Version) }

// Items lists every pin of a box.
func Items(box pins.Box) []Item {
	var items []Item
	for _, list := range itemLists() {
		items = append(items, list(box)...)
	}
	return items
}

func itemLists() []func(pins.Box) []Item {
	lists := []func(pins.Box) []Item{baseItems}
	for _, k := range lockfile.Kinds {
		lists = append(lists, kinds[k].items)
	}
	return lists
}

// Report says what an update did, or would do.
type Report struct {
	Changes []Change `json:"changes"`
	// Held lists exact versions in the declaration that have a newer release.
	Held     []Change `json:"held"`
	Warnings []string `json:"warnings"`
	// Written names the files that changed.
	Written []string `json:"written"`
	// Lock is the outcome.
	Lock pins.Lock `json:"-"`
}

// Change is a pin that moved. Old is empty for a new pin, and New for a removed one.
type Change struct {
	Kind lockfile.Kind `json:"kind"`
	Pin  string        `json:"pin"`
	Old  string        `json:"old"`
	New  string        `json:"new"`
	// Security marks a .deb that a security suite published.
	Security bool `json:"security"`
	// Note says what else there is to know, such as why Old equals New.
	Note string `json:"note,omitempty"`
	// On lists the boxes and architectures that changed, unless all that have the kind did.
	On []string `json:"on,omitempty"`
}

// changes compares the two locks, with one row for what happened alike in several boxes.
func (j *job) changes() []Change {
	type pair struct{ old, next pins.Box }
	boxes := map[string]pair{}
	for _, box := range j.old.Boxes {
		boxes[lockfile.Target(box)] = pair{old: box}
	}
	for _, box := range j.next.Boxes {
		boxes[lockfile.Target(box)] = pair{boxes[lockfile.Target(box)].old, box}
	}
	var all []Change
	for _, list := range itemLists() {
		rows := map[string]Change{}
		targets := 0
		for _, target := range slices.Sorted(maps.Keys(boxes)) {
			old, next := list(boxes[target].old), list(boxes[target].next)
			if len(old)+len(next) > 0 {
				targets++
			}
			for _, c := range j.compare(old, next) {
				key := strings.Join([]string{c.Pin, c.Old, c.New, c.Note}, " ")
				c.On = slices.Compact(append(rows[key].On, target))
				rows[key] = c
			}
		}
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			c := rows[key]
			if len(c.On) == targets {
				c.On = nil
			}
			all = append(all, c)
		}
	}
	return all
}

func (j *job) compare(old, next []Item) []Change {
	// A .deb is one pin whatever its stage, but each venv has its own wheels.
	venvOf := func(it Item) string {
		if it.Kind == lockfile.Python {
			return it.Group
		}
		return ""
	}
	pairs := map[string][2]Item{}
	for side, items := range [][]Item{old, next} {
		for _, it := range items {
			pair := pairs[it.Name+" "+venvOf(it)]
			pair[side] = it
			pairs[it.Name+" "+venvOf(it)] = pair
		}
	}
	var changes []Change
	for _, pair := range pairs {
		was, is := pair[0], pair[1]
		if was == is {
			continue
		}
		either := cmp.Or(is, was)
		c := Change{Kind: either.Kind, Pin: either.Name, Old: was.Version, New: is.Version, Note: venvOf(either)}
		switch {
		case was.Version != is.Version:
			c.Security = was.Version != "" && j.security[is.key()]
		case was.Group != is.Group:
			c.Note = "now in stage " + is.Group
		default:
			c.Note = strings.TrimPrefix(c.Note+", another file", ", ")
		}
		changes = append(changes, c)
	}
	return changes
}
