package hide

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/internal/ignore"
)

// Rules say what to hide beside the files of package secret. Their paths are real.
type Rules struct {
	// Patterns has gitignore patterns, by the folder that they are relative to. One that
	// starts with "!" also shows a secret file, and one of Files.
	Patterns map[string][]string `json:"patterns,omitempty"`
	// Files are hidden unless git has their content.
	Files []string `json:"files,omitempty"`
	// Always are hidden whatever else holds.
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

// judge lets no folder's patterns show what another's hide.
func (all patterns) judge(file string, isDir bool) (hidden, shown bool) {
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
		if hidden, _ := all.judge(path, isDir); hidden {
			found = path
		}
	}
	return found
}

// key is the same for rules that look for the same names.
func (r Rules) key() string {
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(r.Patterns))...))))
}
