package lockfile

import (
	"maps"
	"slices"

	"boxbuild/pins"
)

// patternsOf lists what matches a box on its platform, widest first.
func patternsOf(box pins.Box) []string {
	return []string{"*/*", box.Name + "/*", "*/" + box.Platform.Arch(), box.Target()}
}

// Patterns covers each of the targets exactly once, with the widest patterns that fit.
func Patterns(boxes []pins.Box, targets []string) (chosen []string) {
	targets = slices.Clone(targets)
	for width := range patternsOf(pins.Box{}) {
		groups := map[string][]string{}
		for _, box := range boxes {
			pattern := patternsOf(box)[width]
			groups[pattern] = append(groups[pattern], box.Target())
		}
		for _, pattern := range slices.Sorted(maps.Keys(groups)) {
			group := groups[pattern]
			if !slices.ContainsFunc(group, func(t string) bool { return !slices.Contains(targets, t) }) {
				chosen = append(chosen, pattern)
				targets = slices.DeleteFunc(targets, func(t string) bool { return slices.Contains(group, t) })
			}
		}
	}
	return chosen
}
