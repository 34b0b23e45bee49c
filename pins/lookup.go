package pins

import (
	"embed"
	"errors"
	"fmt"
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

// Platforms returns the platforms that the locks cover.
func Platforms() []Platform { return []Platform{AMD64, ARM64} }

// Lookup returns the locked contents of a box on a platform. The caller may
// change the result.
func Lookup(name string, p Platform) (Box, error) {
	d := lockedDeclaration().canonical()
	if !reflect.DeepEqual(d, Declared()) {
		return Box{}, ErrStale
	}
	if _, ok := d.Boxes[name]; !ok {
		return Box{}, fmt.Errorf("there is no box %q: choose %s", name, strings.Join(slices.Sorted(maps.Keys(d.Boxes)), " or "))
	}
	if !slices.Contains(Platforms(), p) {
		return Box{}, fmt.Errorf("nothing is locked for the platform %q: choose %s or %s", p, AMD64, ARM64)
	}
	return lockedBox(name, p), nil
}

// Lock is all that the generated files hold.
type Lock struct {
	// Declaration is what was declared when the lock was written.
	Declaration Declaration
	// Boxes holds each box on each platform, sorted by name and then platform.
	Boxes []Box
}

// Locked returns the lock, stale or not, for tools that check or renew it.
func Locked() Lock {
	lock := Lock{Declaration: lockedDeclaration().canonical()}
	for _, name := range slices.Sorted(maps.Keys(lock.Declaration.Boxes)) {
		for _, p := range Platforms() {
			lock.Boxes = append(lock.Boxes, lockedBox(name, p))
		}
	}
	return lock
}

//go:embed declaration.go *_lock.go
var source embed.FS

// Source returns declaration.go and the generated files as they were compiled.
func Source() fs.FS { return source }

func lockedBox(name string, p Platform) Box {
	d := lockedDeclaration().canonical()
	system := d.Boxes[name]
	t := target{name, strings.TrimPrefix(string(p), "linux/")}
	box := Box{
		Name: name, Platform: p, Python: system.Python,
		Packages: d.Apt, Base: system.Base, Snapshot: system.Snapshot,
		Busybox: one(lockedBusybox, t), Debs: all(lockedDebs, t),
		Devtools: wheels(lockedDevtools, t), Pip: one(lockedPip, t),
		Opencode: one(lockedOpencode, t), Harness: one(lockedHarness, t),
	}
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		stack := Stack{Name: name, Wheels: wheels(lockedStacks[name], t)}
		for _, r := range d.Stacks[name] {
			stack.Requested = append(stack.Requested, r.Project())
		}
		box.Stacks = append(box.Stacks, stack)
	}
	return box
}

// entry is one line of a generated file.
type entry[T any] struct {
	// seal is a checksum of the rest of the line, by which a test names a pin
	// that was edited by hand.
	seal string
	// on is "box/architecture", where either may be "*".
	on  string
	pin T
}

type target struct{ box, arch string }

func all[T any](entries []entry[T], t target) []T {
	var out []T
	for _, e := range entries {
		box, arch, _ := strings.Cut(e.on, "/")
		if (box == "*" || box == t.box) && (arch == "*" || arch == t.arch) {
			out = append(out, e.pin)
		}
	}
	return out
}

func one[T any](entries []entry[T], t target) (pin T) {
	if found := all(entries, t); len(found) > 0 {
		pin = found[0]
	}
	return pin
}

func wheels(entries []entry[Wheel], t target) []Wheel {
	out := all(entries, t)
	for i := range out {
		out[i].Requires = slices.Clone(out[i].Requires)
	}
	return out
}
