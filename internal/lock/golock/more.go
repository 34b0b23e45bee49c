package golock

import (
	"fmt"
	"reflect"
	"slices"

	"boxbuild/pins"
)

// moreFile holds every field of a box that has no table of its own, so a new
// kind needs no code here.
const moreFile = "more_lock.go"

// storedElsewhere are the fields of a box that other files hold, or that follow from the declaration.
var storedElsewhere = []string{
	"Name", "Platform", "Release", "Python", "Packages", "Base", "Snapshot",
	"Busybox", "Debs", "Devtools", "Pip", "Stacks", "Opencode", "Harness",
}

func more(lock pins.Lock) string {
	lines := entries(lock.Boxes, func(b pins.Box) []pins.Box { return parts(lock.Declaration, b) })
	if lines == "" {
		return ""
	}
	return fmt.Sprintf("func init() { lockedMore = more }\n\nfunc more() []entry[Box] {\nreturn []entry[Box]{\n%s}\n}\n", lines)
}

// parts splits what moreFile holds of a box into boxes of one pin each.
func parts(d pins.Declaration, box pins.Box) (parts []pins.Box) {
	bare, _ := pins.Lock{}.For(d).Box(box.Name, box.Platform)
	for field, value := range reflect.ValueOf(box).Fields() {
		add := func(pin reflect.Value) {
			var part pins.Box
			reflect.ValueOf(&part).Elem().FieldByIndex(field.Index).Set(pin)
			parts = append(parts, part)
		}
		switch {
		case value.IsZero() || slices.Contains(storedElsewhere, field.Name) || !reflect.ValueOf(bare).FieldByIndex(field.Index).IsZero():
		case value.Kind() == reflect.Slice:
			for i := range value.Len() {
				add(value.Slice(i, i+1))
			}
		default:
			add(value)
		}
	}
	return parts
}
