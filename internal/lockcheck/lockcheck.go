// Package lockcheck finds, with no network, every way in which the generated
// locks disagree with the declaration or with themselves.
package lockcheck

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/lockfile"
	"boxbuild/pins"
)

// Problem is one disagreement. `make pins` mends any of them.
type Problem struct {
	Kind lockfile.Kind
	// Pin is a package, OPENCODE_VERSION, HARNESS_REF, or failing that a box or a file.
	Pin    string
	Wanted string
	Found  string
	// Stale marks an edit of the declaration. Any other problem is damage to a lock.
	Stale bool
}

func damage(kind lockfile.Kind, pin, wanted, found string) Problem {
	return Problem{Kind: kind, Pin: pin, Wanted: wanted, Found: found}
}

func (p Problem) String() string {
	return fmt.Sprintf("%s %s: wanted %s, found %s", p.Kind, p.Pin, p.Wanted, p.Found)
}

// The names of the pins that are not packages, as --build-arg spells them.
const (
	OpencodePin = "OPENCODE_VERSION"
	HarnessPin  = "HARNESS_REF"
)

// Source checks the pins that this binary was compiled with.
func Source() []Problem { return Check(pins.Declared(), pins.Locked(), pins.Source()) }

// Check compares a declaration with a lock, and with the files that hold the lock.
func Check(declared pins.Declaration, lock pins.Lock, files fs.FS) []Problem {
	return slices.Concat(checkDeclaration(declared, lock.Declaration), checkSeals(files), Contents(lock))
}

// Contents checks that each box of a lock is whole, and answers the lock's own declaration.
func Contents(lock pins.Lock) []Problem {
	var problems []Problem
	targets := map[Problem][]string{}
	for _, box := range lock.Boxes {
		d := lock.Declaration
		for _, p := range slices.Concat(checkApt(box), checkPython(d, box), checkOpencode(d, box), checkHarness(d, box)) {
			if targets[p] == nil {
				problems = append(problems, p)
			}
			targets[p] = append(targets[p], lockfile.Target(box))
		}
	}
	for i, p := range problems {
		if on := slices.Compact(targets[p]); len(on) < len(lock.Boxes) {
			problems[i].Found += " on " + strings.Join(on, ", ")
		}
	}
	return problems
}

func checkSeals(files fs.FS) []Problem {
	var problems []Problem
	check := func(kind lockfile.Kind, name, solePin string) {
		// A missing file has no seal either.
		source, _ := fs.ReadFile(files, name)
		edited, intact := lockfile.Edits(source)
		if !intact && len(edited) == 0 {
			edited = []string{cmp.Or(solePin, name)}
		}
		for _, pin := range edited {
			problems = append(problems, damage(kind, pin, name+" as generated", "an edit by hand"))
		}
	}
	solePins := map[lockfile.Kind]string{lockfile.Opencode: OpencodePin, lockfile.Harness: HarnessPin}
	for _, kind := range lockfile.Kinds {
		check(kind, kind.File(), solePins[kind])
	}
	check("declaration", lockfile.DeclarationLockFile, "")
	return problems
}

const absent = "nothing"

var (
	sha256Syntax = regexp.MustCompile(`^[0-9a-f]{64}$`)
	commitSyntax = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// checkFile checks what a download is verified with.
func checkFile(kind lockfile.Kind, pin string, size int64, sum string) []Problem {
	if size <= 0 || !sha256Syntax.MatchString(sum) {
		return []Problem{damage(kind, pin, "a size and a SHA-256", fmt.Sprintf("%d and %q", size, sum))}
	}
	return nil
}

// OpencodePackage is the npm package that holds opencode for a platform.
func OpencodePackage(p pins.Platform) string {
	return map[pins.Platform]string{pins.AMD64: "opencode-linux-x64", pins.ARM64: "opencode-linux-arm64"}[p]
}

func checkOpencode(d pins.Declaration, box pins.Box) []Problem {
	locked := box.Opencode
	if locked.Version != d.Opencode {
		return []Problem{damage(lockfile.Opencode, OpencodePin, string(d.Opencode), cmp.Or(string(locked.Version), absent))}
	}
	if want := OpencodePackage(box.Platform); locked.Package != want {
		return []Problem{damage(lockfile.Opencode, OpencodePin, want, cmp.Or(locked.Package, absent))}
	}
	return checkFile(lockfile.Opencode, OpencodePin, locked.Size, locked.SHA256)
}

func checkHarness(d pins.Declaration, box pins.Box) []Problem {
	locked := box.Harness
	if !commitSyntax.MatchString(locked.Commit) || !strings.HasPrefix(locked.Commit, string(d.Harness)) {
		return []Problem{damage(lockfile.Harness, HarnessPin, "the full id of "+string(d.Harness), cmp.Or(locked.Commit, absent))}
	}
	if locked.Repository != d.HarnessRepository {
		return []Problem{damage(lockfile.Harness, HarnessPin, d.HarnessRepository, cmp.Or(locked.Repository, absent))}
	}
	return nil
}
