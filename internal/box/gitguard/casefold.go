package gitguard

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
)

// The risk of a case-insensitive folder, and how to avoid it.
const (
	CaseRisk = "ignores the case of names, so the box may read a hidden .env as .ENV, and write git's read-only files as .git/CONFIG (such a write stops the box, and is undone)"
	CaseFix  = "keep the project on a case-sensitive volume (macOS: Disk Utility, Add APFS Volume, Case-sensitive), or keep secrets outside the project"
)

// IgnoresCase reports whether a folder is case-insensitive. A VM's share of such a
// folder treats each spelling as a separate file, and a mount covers only one. It
// writes nothing, so an empty folder counts as case-sensitive.
func IgnoresCase(dir string) bool {
	const enough = 64
	names, _ := readNames(dir, enough)
	for _, name := range append([]string{dotGit}, names...) {
		other := strings.Map(swapCase, name)
		if other == name || !files.Exists(filepath.Join(dir, name)) {
			continue
		}
		if !files.Exists(filepath.Join(dir, other)) {
			return false
		}
		// A box could create two real files to cause a false alarm.
		all, _ := readNames(dir, maxItems)
		return !slices.Contains(all, name) || !slices.Contains(all, other)
	}
	return false
}

func swapCase(r rune) rune {
	if r < 0x80 && isLetter(byte(r)) {
		return r ^ ('a' - 'A')
	}
	return r
}

// noteCase warns of each folder in which a mount has something to cover.
func (s *survey) noteCase(given mounts.Folders, opts Options) {
	for _, f := range given {
		inFolder := func(path string) bool { return files.Within(f.Source, path) }
		covered := slices.ContainsFunc(opts.Hidden, inFolder) ||
			!opts.Writable && slices.ContainsFunc(s.needs, func(n need) bool { return inFolder(n.path) })
		if covered && IgnoresCase(f.Source) {
			s.notef("%s %s; %s", f.Source, CaseRisk, CaseFix)
		}
	}
}

// fold normalizes a name as macOS compares it, where ".GIT" is ".git". Marks only say where to
// look, under the canonical name, so on Linux they cause no false alarm.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		case r <= unicode.MaxASCII:
			return r
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
