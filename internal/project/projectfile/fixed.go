package projectfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/creachadair/tomledit/scanner"

	"boxbuild/internal/lock"
	"boxbuild/pins"
)

// WithVersionsOf returns the project with the exact versions of d, which is its own declaration
// after resolving has taken some fixes. It changes no other byte of the text, and writes nothing.
func (p *Project) WithVersionsOf(d pins.Declaration) (*Project, error) {
	text := p.text
	// From the end, so that the offsets before an edit stay valid.
	for _, at := range slices.Backward(p.doc.Places) {
		if !at.InList {
			continue
		}
		key, old := at.Key[:len(at.Key)-1], at.Key[len(at.Key)-1]
		if next := valueIn(d, key, old); next != old {
			text = replaceString(text, at.Offset, old, next)
		}
	}
	data, err := p.asSaved(text)
	if err != nil {
		return nil, err
	}
	next, err := Parse(p.Path, data, p.LockData)
	if err != nil {
		return nil, err
	}
	if declared, err := next.declare(d); err != nil || len(lock.Stale(declared, pins.Lock{}.For(d))) > 0 {
		return nil, fmt.Errorf("cannot rewrite the exact versions in %s, so nothing was changed; edit them yourself, and run this again", p.Path)
	}
	return next, p.checkSameAccess(next)
}

// valueIn returns what a string of the file must be to declare d.
func valueIn(d pins.Declaration, key Key, value string) string {
	switch name := strings.Join(key, "."); {
	case (name == "agent" || name == "agent.name") && strings.Contains(value, "@"):
		return d.Agent.Name
	case name == "agent.package":
		if list, spec, found := strings.Cut(value, ":"); found {
			return list + ":" + specIn(d, list, spec)
		}
	case len(key) == 2 && key[0] == "packages":
		return specIn(d, key[1], value)
	}
	return value
}

// specIn returns an entry of a list with the version that d has for it.
func specIn(d pins.Declaration, list, spec string) string {
	e, err := ParseEntry(list + ":" + spec)
	if err != nil {
		return spec
	}
	if pins.Kind(list) == pins.KindPython {
		// A declaration has lost the spelling of a requirement, so only the version is taken from it.
		var own pins.Declaration
		l, _ := listNamed(list)
		_, _ = l.declare(&own, spec)
		i := slices.IndexFunc(d.Tools, func(r pins.Requirement) bool { return r.Project() == e.Name })
		if _, old, exact := strings.Cut(own.Tools[0].String(), "=="); exact && i >= 0 && d.Tools[i].Version != "" {
			return replaceLast(spec, old, d.Tools[i].Version)
		}
		return spec
	}
	specs := map[pins.Kind][]string{pins.KindNPM: d.NPM, pins.KindConda: d.Conda}[pins.Kind(list)]
	if i := slices.IndexFunc(specs, e.matcher()); i >= 0 && !slices.Contains(specs, spec) {
		return specs[i]
	}
	return spec
}

// replaceString replaces the string at an offset. It keeps the quotes, unless there are escapes between them.
func replaceString(text string, offset int, old, next string) string {
	s := scanner.New(strings.NewReader(text[offset:]))
	if s.Next() != nil {
		return text
	}
	end := offset + s.Span().End
	literal := quote(next)
	if raw := text[offset:end]; strings.Contains(raw, old) {
		literal = replaceLast(raw, old, next)
	}
	return text[:offset] + literal + text[end:]
}

func replaceLast(s, old, next string) string {
	at := strings.LastIndex(s, old)
	if at < 0 {
		return s
	}
	return s[:at] + next + s[at+len(old):]
}
