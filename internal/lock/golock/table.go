package golock

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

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
				users[source] = append(users[source], box.Target())
			}
		}
	}
	var lines strings.Builder
	for _, source := range slices.SortedFunc(maps.Keys(users), byName) {
		for _, on := range lockfile.Patterns(boxes, users[source]) {
			lines.WriteString(sealEntry(fmt.Sprintf("%q, %s},", on, source)) + "\n")
		}
	}
	return lines.String()
}

// byName puts "g++" before "g++-14", as sorting the names themselves does.
func byName(a, b string) int {
	return slices.Compare(strings.Split(a, `"`), strings.Split(b, `"`))
}
