package lockfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"boxbuild/pins"
)

// Target names a box on a platform as the generated files do: "debian-13/amd64".
func Target(box pins.Box) string { return box.Name + "/" + architecture(box) }

func architecture(box pins.Box) string { return strings.TrimPrefix(string(box.Platform), "linux/") }

func table[T any](name string, boxes []pins.Box, of func(pins.Box) []T) string {
	return fmt.Sprintf("var %s = []entry[%s]{\n%s}\n\n", name, reflect.TypeFor[T]().Name(), entries(boxes, of))
}

// entries writes one line for each file, however many boxes share it. Every pin
// starts with its name, so the lines sort by name and a diff shows old above new.
func entries[T any](boxes []pins.Box, of func(pins.Box) []T) string {
	users := map[string][]string{}
	for _, box := range boxes {
		for _, pin := range of(box) {
			if !reflect.ValueOf(pin).IsZero() {
				source := literal(pin, oneLine)
				users[source] = append(users[source], Target(box))
			}
		}
	}
	var lines strings.Builder
	for _, source := range slices.SortedFunc(maps.Keys(users), byName) {
		for _, on := range patterns(boxes, users[source]) {
			lines.WriteString(sealEntry(fmt.Sprintf("%q, %s},", on, source)) + "\n")
		}
	}
	return lines.String()
}

// byName puts "g++" before "g++-14", as sorting the names themselves does.
func byName(a, b string) int {
	return slices.Compare(strings.Split(a, `"`), strings.Split(b, `"`))
}

// patterns covers each of the targets exactly once, with the widest patterns that fit.
func patterns(boxes []pins.Box, targets []string) []string {
	var chosen []string
	for _, pattern := range []func(pins.Box) string{
		func(pins.Box) string { return "*/*" },
		func(b pins.Box) string { return b.Name + "/*" },
		func(b pins.Box) string { return "*/" + architecture(b) },
		Target,
	} {
		groups := map[string][]string{}
		for _, box := range boxes {
			groups[pattern(box)] = append(groups[pattern(box)], Target(box))
		}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			group := groups[name]
			if !slices.ContainsFunc(group, func(t string) bool { return !slices.Contains(targets, t) }) {
				chosen = append(chosen, name)
				targets = slices.DeleteFunc(targets, func(t string) bool { return slices.Contains(group, t) })
			}
		}
	}
	return chosen
}
