package pins

import (
	"embed"
	"errors"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// DefaultBox is the box that is built when none is named.
const DefaultBox = "debian-13"

// ErrStale means that the declaration was edited and not locked again.
var ErrStale = errors.New("pins/declaration.go has changed since it was locked: run `make pins`")

// Lookup returns the locked contents of a stock box on a platform. The caller
// may change the result.
func Lookup(name string, p Platform) (Box, error) {
	lock := Locked()
	if !reflect.DeepEqual(lock.Declaration, Declared()) {
		return Box{}, ErrStale
	}
	return lock.Box(name, p)
}

// Locked returns the lock that is compiled in, stale or not. The caller may
// change the result.
func Locked() Lock {
	lock := Lock{}.For(lockedDeclaration())
	d := lock.Declaration
	for i := range lock.Boxes {
		b := &lock.Boxes[i]
		b.Packages = d.Canonical().Apt
		b.Busybox, b.Debs = one(lockedBusybox, b), all(lockedDebs, b)
		b.Pip, b.Devtools = one(lockedPip, b), wheels(lockedDevtools, b)
		b.Opencode, b.Harness = one(lockedOpencode, b), one(lockedHarness, b)
		for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
			stack := Stack{Name: name, Wheels: wheels(lockedStacks[name], b)}
			for _, r := range d.Stacks[name] {
				stack.Requested = append(stack.Requested, r.Project())
			}
			b.Stacks = append(b.Stacks, stack)
		}
		for _, part := range all(lockedMore(), b) {
			b.add(part)
		}
	}
	return lock
}

// lockedMore returns the pins that have no table of their own, each as an otherwise
// empty box. It is part of lock format 1: more_lock.go sets it if there are any.
var lockedMore = func() []entry[Box] { return nil }

func (b *Box) add(part Box) {
	for field, value := range reflect.ValueOf(part).Fields() {
		into := reflect.ValueOf(b).Elem().FieldByIndex(field.Index)
		if value.Kind() == reflect.Slice {
			into.Set(reflect.AppendSlice(into, value))
		} else if !value.IsZero() {
			into.Set(value)
		}
	}
}

//go:embed declaration.go *_lock.go
var source embed.FS

// Source returns declaration.go and the generated files as they were compiled.
func Source() fs.FS { return source }

// entry is one line of a generated file.
type entry[T any] struct {
	// seal is a checksum of the rest of the line, by which a test names a pin
	// that was edited by hand.
	seal string
	// on is "box/architecture", where either may be "*".
	on  string
	pin T
}

func all[T any](entries []entry[T], b *Box) []T {
	var out []T
	for _, e := range entries {
		box, arch, _ := strings.Cut(e.on, "/")
		if (box == "*" || box == b.Name) && (arch == "*" || arch == b.Platform.Arch()) {
			out = append(out, e.pin)
		}
	}
	return out
}

func one[T any](entries []entry[T], b *Box) (pin T) {
	if found := all(entries, b); len(found) > 0 {
		pin = found[0]
	}
	return pin
}

func wheels(entries []entry[Wheel], b *Box) []Wheel {
	out := all(entries, b)
	for i := range out {
		out[i].Requires = slices.Clone(out[i].Requires)
	}
	return out
}
