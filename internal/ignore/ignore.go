// Package ignore matches paths against the patterns of gitignore(5).
//
// It is not go-git's matcher, in which "!dir" also takes back the files in dir.
// Git does not, and here that would show a secret.
package ignore

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// The limits of a list of patterns.
const (
	maxPatterns = 256
	maxPattern  = 1024
)

// Patterns is a parsed list. The last one that matches decides.
type Patterns []pattern

type pattern struct {
	parts            []string
	negated, dirOnly bool
	// prefix and suffix are the literal ends of the last part, which rule out most names cheaply.
	prefix, suffix string
}

// Parse reads one pattern from each line. Blank lines and comments are left out.
func Parse(lines []string) (Patterns, error) {
	if len(lines) > maxPatterns {
		return nil, fmt.Errorf("%d patterns are over the limit of %d; use wildcards", len(lines), maxPatterns)
	}
	var all Patterns
	for _, line := range lines {
		if len(line) > maxPattern {
			return nil, fmt.Errorf("the pattern %.40q is over the limit of %d bytes", line, maxPattern)
		}
		text := strings.TrimRight(line, " \r")
		if strings.HasSuffix(text, `\`) && strings.HasPrefix(line[len(text):], " ") {
			text += " "
		}
		if text == "" || text[0] == '#' {
			continue
		}
		p, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("the pattern %q %w", line, err)
		}
		all = append(all, p)
	}
	return all, nil
}

// negatedClass finds "[!", which path.Match spells "[^", outside escapes and other classes.
var negatedClass = regexp.MustCompile(`\\.|\[[^\]]*\]`)

func parse(text string) (p pattern, err error) {
	text, p.negated = strings.CutPrefix(text, "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	if !strings.Contains(text, "/") {
		text = "**/" + text
	}
	if strings.HasSuffix(text, "/**") {
		text += "/*" // what is inside, and not the folder itself
	}
	text = negatedClass.ReplaceAllStringFunc(text, func(class string) string {
		if rest, ok := strings.CutPrefix(class, "[!"); ok {
			return "[^" + rest
		}
		return class
	})
	p.parts = strings.Split(strings.TrimPrefix(text, "/"), "/")
	for _, part := range p.parts {
		if part == "" || part == "." || part == ".." || strings.ContainsAny(part, "\n\x00") {
			return p, errors.New(`can match nothing; write a path inside the folder, with no "./" or "..", such as "secrets/"`)
		}
		if _, err := path.Match(part, ""); err != nil || strings.Contains(part, "[:") {
			return p, errors.New(`cannot be read; write a class as in [a-z], and put \ before a [ or \ that is part of a name`)
		}
	}
	const special = `*?[]\`
	last := p.parts[len(p.parts)-1]
	p.prefix, p.suffix = last[:strings.IndexAny(last+"*", special)], last[strings.LastIndexAny(last, special)+1:]
	return p, nil
}

func (p *pattern) matchesLast(name string) bool {
	// The first and the last byte spare most names the calls.
	if name == "" || p.prefix != "" && p.prefix[0] != name[0] || p.suffix != "" && p.suffix[len(p.suffix)-1] != name[len(name)-1] {
		return false
	}
	return strings.HasPrefix(name, p.prefix) && strings.HasSuffix(name, p.suffix) && matchName(p.parts[len(p.parts)-1], name)
}

// MayMatch reports whether a path that ends in name could match.
func (all Patterns) MayMatch(name string) bool {
	for i := range all {
		if !all[i].negated && all[i].matchesLast(name) {
			return true
		}
	}
	return false
}

// MatchAny reports whether some path could match.
func (all Patterns) MatchAny() bool {
	return slices.ContainsFunc(all, func(p pattern) bool { return !p.negated })
}

// Match reports whether a relative path matches, whatever holds for the folders above it.
func (all Patterns) Match(file string, isDir bool) bool {
	matched, negated := all.Last(file, isDir)
	return matched && !negated
}

// Last reports whether a pattern fits a relative path, and whether the last that does starts with "!".
func (all Patterns) Last(file string, isDir bool) (matched, negated bool) {
	names := strings.Split(file, "/")
	for _, p := range slices.Backward(all) {
		if (isDir || !p.dirOnly) && p.matchesLast(names[len(names)-1]) && p.match(names) {
			return true, p.negated
		}
	}
	return false, false
}

// match goes back only to the last "**", so that many of them cost no more than one.
func (p pattern) match(names []string) bool {
	part, star, resume := 0, -1, 0
	for n := 0; n < len(names); {
		switch {
		case part < len(p.parts) && p.parts[part] == "**":
			star, resume, part = part, n, part+1
		case part < len(p.parts) && matchName(p.parts[part], names[n]):
			part, n = part+1, n+1
		case star < 0:
			return false
		default:
			resume++
			part, n = star+1, resume
		}
	}
	return part == len(p.parts)
}

func matchName(glob, name string) bool {
	matched, _ := path.Match(glob, name) // parse has checked it
	return matched
}
