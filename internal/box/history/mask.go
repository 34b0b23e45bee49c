package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"boxbuild/internal/text"
)

const (
	// minValue keeps values such as 1, true and test from garbling every command.
	minValue = 6
	// maxCommand and maxText are in bytes.
	maxCommand = 8 << 10
	maxText    = 2 << 10

	secretWord = `(?:KEY|TOKEN|SECRET|PASS|PWD|PIN\b|AUTH(?:[^O]|ORIZATION|\b)|CREDENTIAL)`
)

var (
	secretName = text.Regexp(`(?i)` + secretWord)
	// inlineSecret finds a secret that is only in the command: an address's login, or an assignment.
	inlineSecret = text.Regexp(`(://)[^/\s@]+(@)|((?i:` + secretWord + `)\w*=)(?:"[^"]*"|'[^']*'|[^\s"';&|]+)`)
)

// A Mask takes the values of variables out of what is recorded. The zero value knows none.
type Mask struct{ variables []variable }

type variable struct{ name, value string }

// Add makes the mask put ${name} in place of value. A value of under six bytes is masked
// only if the name suggests a secret, and then where it is a word of its own.
func (m *Mask) Add(name, value string) {
	value = strings.TrimSpace(value)
	if len(value) >= minValue || value != "" && secretName().MatchString(name) {
		m.variables = append(m.variables, variable{name, value})
	}
}

// Text masks s, and then cuts it to a bounded length.
func (m Mask) Text(s string) string { return cut(m.mask(s), maxText) }

// Command is Text for a command's words, which share one bound.
func (m Mask) Command(words []string) []string {
	masked, room := []string{}, maxCommand
	for i, word := range words {
		if room <= 0 {
			return append(masked, fmt.Sprintf("… (%s)", text.Count(len(words)-i, "more word")))
		}
		word = cut(m.mask(word), room)
		masked, room = append(masked, word), room-len(word)-1
	}
	return masked
}

func (m Mask) mask(s string) string {
	type span struct {
		from, to int
		name     string
	}
	var spans []span
	for _, v := range m.variables {
		for at := 0; ; at++ {
			i := strings.Index(s[at:], v.value)
			if i < 0 {
				break
			}
			at += i
			if end := at + len(v.value); len(v.value) >= minValue || !inWord(s, at-1) && !inWord(s, end) {
				spans = append(spans, span{at, end, v.name})
			}
		}
	}
	// Values may overlap, and no part of either may stay.
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to, strings.Compare(a.name, b.name)) })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.to > done {
			out.WriteString(s[done:max(done, span.from)] + "${" + span.name + "}")
			done = span.to
		}
	}
	out.WriteString(s[done:])
	return maskInline(out.String())
}

func maskInline(s string) string {
	if !strings.ContainsAny(s, "=@") {
		return s
	}
	pattern := inlineSecret()
	return pattern.ReplaceAllStringFunc(s, func(found string) string {
		if variableReference().MatchString(found) {
			return found
		}
		return pattern.ReplaceAllString(found, "$1$3***$2")
	})
}

var variableReference = text.Regexp(`^\w+="?\$\{?\w+\}?"?$`)

func inWord(s string, i int) bool {
	return i >= 0 && i < len(s) && (unicode.IsLetter(rune(s[i])) || unicode.IsDigit(rune(s[i])))
}

func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}
