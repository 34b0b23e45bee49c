package lockfile

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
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

// Edits reports whether a generated file is as it was written, and if not, the
// names of the pins whose lines were changed or added.
func Edits(file []byte) (names []string, intact bool) {
	// git may check a file out with CRLF, and an editor may add a BOM.
	source := strings.ReplaceAll(strings.TrimPrefix(string(file), "\uFEFF"), "\r\n", "\n")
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
