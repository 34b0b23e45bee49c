package golock

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// A seal is a checksum that shows accidents and shortcuts: a bad merge, a version
// changed with sed. It is no signature; `verify-pins --upstream` asks the indexes.
// Each entry has one, so that an edit is traced to its pin, and so has each file,
// which shows a deleted line.
func seal(text string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text)))
}

const fileSeal = "\n// Seal: "

func sealEntry(rest string) string { return fmt.Sprintf("{%q, %s", seal(rest), rest) }

func sealFile(source []byte) []byte {
	return fmt.Appendf(source, "%s%s\n", fileSeal, seal(string(source)))
}

var (
	entryLine = regexp.MustCompile(`^\{"(\w*)", (".*)$`)
	entryName = regexp.MustCompile(`\bName: "([^"]*)"`)
)

// Damage names the pins of a lock whose lines in its generated files were edited by hand.
func Damage(source fs.FS, lock pins.Lock) (problems []kind.Problem) {
	// pinsByFile has the names of each file's pins, by kind.
	pinsByFile := map[string]map[pins.Kind][]string{declarationLockFile: {"declaration": nil}}
	for _, box := range lock.Boxes {
		inMore := map[string]bool{}
		for _, part := range parts(lock.Declaration, box) {
			for _, a := range part.Artifacts() {
				inMore[a.ID] = true
			}
		}
		for _, a := range box.Artifacts() {
			name := fileOf(a.Kind)
			if inMore[a.ID] || !slices.Contains(kindsWithFiles, a.Kind) {
				name = moreFile
			}
			if pinsByFile[name] == nil {
				pinsByFile[name] = map[pins.Kind][]string{}
			}
			pinsByFile[name][a.Kind] = slices.Compact(append(pinsByFile[name][a.Kind], a.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pinsByFile)) {
		// A missing file has no seal either.
		file, _ := fs.ReadFile(source, name)
		if edited, intact := edits(file); !intact {
			problems = append(problems, blame(name, pinsByFile[name], edited)...)
		}
	}
	return problems
}

// blame traces the edits of a file to its kinds. If no edited name identifies a kind, all are blamed.
func blame(file string, pinsByKind map[pins.Kind][]string, edited []string) (problems []kind.Problem) {
	kinds := slices.Sorted(maps.Keys(pinsByKind))
	if named := slices.DeleteFunc(slices.Clone(kinds), func(k pins.Kind) bool {
		return !slices.ContainsFunc(edited, func(pin string) bool { return slices.Contains(pinsByKind[k], pin) })
	}); len(named) > 0 {
		kinds = named
	}
	for _, k := range kinds {
		blamed := edited
		if len(pinsByKind[k]) == 1 {
			blamed = pinsByKind[k]
		} else if len(edited) == 0 {
			blamed = []string{file}
		}
		for _, pin := range blamed {
			problems = append(problems, kind.Problem{Kind: k, Pin: pin, Wanted: file + " as generated", Found: "an edit by hand"})
		}
	}
	return problems
}

// edits reports whether a generated file is as it was written, and if not, the
// names of the pins whose lines were changed or added.
func edits(file []byte) (names []string, intact bool) {
	source, _ := files.Text(file)
	if body, sum, _ := strings.Cut(source, fileSeal); strings.TrimSpace(sum) == seal(body) {
		return nil, true
	}
	for line := range strings.Lines(source) {
		entry := entryLine.FindStringSubmatch(strings.TrimSpace(line))
		if entry == nil || entry[1] == seal(entry[2]) {
			continue
		}
		if name := entryName.FindStringSubmatch(line); name != nil && !slices.Contains(names, name[1]) {
			names = append(names, name[1])
		}
	}
	return names, false
}
