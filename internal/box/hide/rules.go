package hide

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/internal/ignore"
)

// Rules say what to hide in addition to the files of package secret. Their paths have no symlinks.
type Rules struct {
	// Patterns has gitignore patterns, by the folder that they are relative to. One that
	// starts with "!" also un-hides a secret file, or an entry of Files.
	Patterns map[string][]string `json:"patterns,omitempty"`
	// Files are hidden unless git has their content.
	Files []string `json:"files,omitempty"`
	// Always are hidden regardless of any other rule.
	Always []string `json:"always,omitempty"`
	// Unseen are folders that the box does not see anyway.
	Unseen []string `json:"unseen,omitempty"`
}

type patterns map[string]ignore.Patterns

func parse(rules Rules) (patterns, error) {
	all := patterns{}
	for dir, lines := range rules.Patterns {
		parsed, err := ignore.Parse(lines)
		if err != nil {
			return nil, err
		}
		all[dir] = parsed
	}
	return all, nil
}

func (all patterns) mayMatch(name string) bool {
	for _, p := range all {
		if p.MayMatch(name) {
			return true
		}
	}
	return false
}

func (all patterns) hideAny() bool {
	for _, p := range all {
		if p.MatchAny() {
			return true
		}
	}
	return false
}

// classify applies the patterns. One folder's patterns cannot un-hide what another's hide.
func (all patterns) classify(file string, isDir bool) (hidden, shown bool) {
	for dir, p := range all {
		if files.Below(dir, file) {
			name, _ := filepath.Rel(dir, file)
			matched, negated := p.Last(name, isDir)
			hidden, shown = hidden || matched && !negated, shown || negated
		}
	}
	return hidden, shown && !hidden
}

// outermost returns the path, or the folder above it, that the patterns hide, or "".
func (all patterns) outermost(path string, isDir bool) (found string) {
	for ; path != filepath.Dir(path); path, isDir = filepath.Dir(path), true {
		if hidden, _ := all.classify(path, isDir); hidden {
			found = path
		}
	}
	return found
}

// key is the same for rules that look for the same names.
func (r Rules) key() string {
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(r.Patterns))...))))
}
