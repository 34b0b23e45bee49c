package lock

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// Check finds, with no network, every way in which a lock disagrees with a
// declaration or with itself.
func Check(declared pins.Declaration, lock pins.Lock) []kind.Problem {
	problems := Stale(declared, lock)
	for _, k := range all.Kinds {
		problems = append(problems, checkKind(k, lock)...)
		if k.CheckBoxes != nil {
			for _, p := range k.CheckBoxes(lock.Boxes) {
				p.Kind = k.Name
				problems = append(problems, p)
			}
		}
	}
	return problems
}

// CheckProject names the files in a project's folder that are not as they were locked.
func CheckProject(dir string, lock pins.Lock) (problems []kind.Problem) {
	// Those files are the same for every box.
	i := slices.IndexFunc(lock.Boxes, func(box pins.Box) bool { return len(box.Gaps) == 0 })
	for _, k := range all.Kinds {
		if k.CheckProject != nil && i >= 0 {
			for _, p := range k.CheckProject(dir, lock.Declaration, lock.Boxes[i]) {
				p.Kind, p.Stale = k.Name, true
				problems = append(problems, p)
			}
		}
	}
	return problems
}

// Stale names what was edited in a declaration since it was locked.
func Stale(declared pins.Declaration, lock pins.Lock) (problems []kind.Problem) {
	for _, k := range all.Kinds {
		wanted, found := requestsByPin(k, declared), requestsByPin(k, lock.Declaration)
		either := maps.Clone(wanted)
		maps.Copy(either, found)
		for _, pin := range slices.Sorted(maps.Keys(either)) {
			if wanted[pin] == found[pin] {
				continue
			}
			was := "no lock for it"
			if found[pin] != "" {
				was = "a lock for " + found[pin]
			}
			problems = append(problems, kind.Problem{Kind: k.Name, Pin: pin, Wanted: cmp.Or(wanted[pin], kind.Nothing), Found: was, Stale: true})
		}
	}
	return problems
}

// requestsByPin joins a declaration's requests for each pin.
func requestsByPin(k kind.Kind, d pins.Declaration) map[string]string {
	requests := k.Requests(d.Canonical())
	slices.SortFunc(requests, func(a, b kind.Request) int { return cmp.Or(cmp.Compare(a.Pin, b.Pin), cmp.Compare(a.Asked, b.Asked)) })
	joined := map[string]string{}
	for _, r := range slices.Compact(requests) {
		joined[r.Pin] = strings.TrimPrefix(joined[r.Pin]+" and "+r.Asked, " and ")
	}
	return joined
}

// checkKind reports a problem only once, however many boxes have it.
func checkKind(k kind.Kind, lock pins.Lock) (problems []kind.Problem) {
	targets := map[kind.Problem][]string{}
	for _, box := range lock.Boxes {
		if slices.ContainsFunc(box.Gaps, func(gap pins.Gap) bool { return isOf(k, gap) }) {
			continue
		}
		for _, p := range k.Check(lock.Declaration, box) {
			p.Kind = k.Name
			if targets[p] == nil {
				problems = append(problems, p)
			}
			targets[p] = append(targets[p], box.Target())
		}
	}
	for i, p := range problems {
		if on := slices.Compact(targets[p]); len(on) < len(lock.Boxes) {
			problems[i].Found += " on " + strings.Join(on, ", ")
		}
	}
	return problems
}
