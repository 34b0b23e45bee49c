package gitguard

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
)

// patternFile is a kind of file, outside the repository, that says which files
// git ignores or filters.
type patternFile struct {
	key string
	// name is the default, in ~/.config/git.
	name string
	// words are what such a file's name is expected to contain.
	words []string
	// forHidden is appended to the pattern of a hidden file, which git must not commit as empty.
	forHidden string
}

const hiddenFilter = "boxbuild-hidden"

var (
	patternFiles = []patternFile{
		{"core.excludesfile", "ignore", []string{"ignore", "exclude"}, ""},
		{"core.attributesfile", "attributes", []string{"attributes"}, " filter=" + hiddenFilter},
	}

	globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", "[[:space:]]", "\t", "?", "\n", "?", "\r", "?")
)

func (kind patternFile) names(file string) bool {
	return slices.ContainsFunc(kind.words, func(word string) bool { return strings.Contains(fold(filepath.Base(file)), word) })
}

// globalPatterns joins every file that could apply. Conditional includes are not
// evaluated, and ignoring too much loses no data.
func (v *view) globalPatterns(kind patternFile) string {
	var names []string
	for _, s := range v.host {
		if s.key == kind.key {
			names = append(names, s.value)
		}
	}
	if len(names) == 0 || slices.ContainsFunc(v.host, func(s setting) bool { return s.pattern() == "includeif.*.path" }) {
		names = slices.Insert(names, 0, filepath.Join(userConfigDir(), kind.name))
	}
	var all strings.Builder
	for _, name := range names {
		all.WriteString(v.readPatterns(kind, v.folders[0].Source, name, true))
	}
	return all.String()
}

func userConfigDir() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git")
}

// readPatterns reads a file that the box will see. An earlier box may have written a repository's
// setting or a link in order to be shown a secret. So unless the user's own configuration names
// the file directly, its name must show that it is a pattern file.
func (v *view) readPatterns(kind patternFile, base, name string, global bool) string {
	name = expandHome(name)
	file := resolve(base, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	trusted := kind.names(file) || global && file == filepath.Clean(name)
	var data []byte
	var err error
	switch {
	case slices.Contains(v.hidden, file):
	case trusted && v.folders.Contain(file):
		data, err = readInside(v.folders, file)
	case trusted:
		data, err = readPlain(file)
	default:
		v.notef("git in the box does not use %s (%s), since a box could have chosen that file; put %q in its name", file, kind.key, kind.name)
	}
	if err != nil {
		v.notef("git in the box does not use %s (%s): %v", file, kind.key, err)
	}
	// Git skips a byte order mark only at the start of a file.
	return strings.TrimPrefix(string(data), "\ufeff") + "\n"
}

// setPatterns makes one of the view's configuration files refer to these patterns, plus patterns for the
// files that git must not store. If gitDir is set, only that repository's files are added.
func (v *view) setPatterns(config string, kind patternFile, patterns, gitDir string) {
	for _, file := range v.masked {
		if r := v.repositoryOf(file); gitDir == "" || r.gitDir == gitDir {
			patterns += globEscaper.Replace(strings.TrimPrefix(file, r.workTree)) + kind.forHidden + "\n"
		}
	}
	if patterns != "" {
		file := config + "." + kind.name
		v.content[file] = patterns
		v.set(config, kind.key, contract.GitView+"/"+file)
	}
}
