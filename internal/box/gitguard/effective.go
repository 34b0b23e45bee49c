package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/ignore"
	"boxbuild/internal/text"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

var wildcards = text.Regexp(`[*?[\\]`)

// systemFiles are the places where a build of git may have the machine's settings.
func systemFiles() []string {
	return []string{"/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"}
}

// usersFiles lists the files that the host's git reads before a repository's own, in its order.
func usersFiles() []string {
	system := systemFiles()
	if file, ok := os.LookupEnv("GIT_CONFIG_SYSTEM"); ok {
		system = []string{file}
	}
	if (config{{"off", os.Getenv("GIT_CONFIG_NOSYSTEM")}}).enabled("off") {
		system = nil
	}
	if file, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		return append(system, file)
	}
	return append(system, filepath.Join(userConfigDir(), "config"), filepath.Join(os.Getenv("HOME"), ".gitconfig"))
}

// effective returns the settings of some files as git sees them in one repository:
// each include in its place, and only if its condition holds.
func (s *survey) effective(r guardedRepository, files ...string) (all config) {
	left := maxConfigFiles
	var read func(file string, depth int)
	read = func(file string, depth int) {
		left--
		if left < 0 || depth > maxIncludeDepth {
			return
		}
		for _, setting := range s.parsed[file] {
			_, condition, _ := setting.split()
			if !setting.includes() {
				all = append(all, setting)
			} else if condition == "" || r.meets(condition, file) {
				read(included(file, setting.value), depth+1)
			}
		}
	}
	for _, file := range files {
		read(file, 0)
	}
	return all
}

// meets evaluates the condition of an includeIf in a file, by git-config(1).
func (r guardedRepository) meets(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") && kind != "hasconfig" {
		pattern += "**"
	}
	switch kind {
	case "gitdir", "gitdir/i":
		if rest, ok := strings.CutPrefix(pattern, "./"); ok {
			pattern = wildcards().ReplaceAllString(filepath.Dir(resolve("/", file)), `\$0`) + "/" + rest
		}
		pattern = expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		// Git also tries the path as the user wrote it, before symlinks are resolved.
		plain := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
		dir, _ := filepath.Split(plain)
		return slices.ContainsFunc([]string{pattern, filepath.Join(resolve("/", dir), pattern[len(dir):])}, func(pattern string) bool {
			if kind == "gitdir/i" {
				return globMatches(strings.ToLower(pattern), strings.ToLower(r.gitDir))
			}
			return globMatches(pattern, r.gitDir)
		})
	case "onbranch":
		head, _ := readPointer(filepath.Join(r.gitDir, "HEAD"))
		branch, ok := strings.CutPrefix(head, "ref: refs/heads/")
		return ok && globMatches(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		return ok && slices.ContainsFunc(r.config, func(s setting) bool { return s.pattern() == "remote.*.url" && globMatches(pattern, s.value) })
	}
	return false
}

// globMatches compares a whole path, or an address, whose "//" has no meaning here.
func globMatches(pattern, name string) bool {
	tidy := func(s string) string { return strings.TrimPrefix(strings.ReplaceAll(s, "//", "/"), "/") }
	patterns, err := ignore.Parse([]string{"/" + tidy(pattern)})
	return err == nil && patterns.Match(tidy(name), false)
}
