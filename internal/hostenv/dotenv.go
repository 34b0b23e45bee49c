package hostenv

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"
)

const (
	maxFile       = 1 << 20
	maxValue      = 128 << 10 // Linux's limit for one variable
	maxReferences = 256       // in one value
	maxExpansion  = 8 << 20   // all that references bring in, which a few lines can double without end
)

// A parser reads env files. Compose's library gives each value its meaning.
// The parser finds the statements first, because the library's errors quote
// values, and because it guesses where a line could mean two things.
type parser struct {
	host     dotenv.LookupFn
	entries  map[string]entry
	expanded int
}

// An entry carries its own fault, so that a value which nobody asks for, such
// as the project's database password, cannot fail a run.
type entry struct {
	where   string // "FILE, line N"
	value   string
	err     error
	blanked bool // it held a ${NAME} that is not set
}

func newParser(host dotenv.LookupFn) *parser {
	return &parser{host: host, entries: map[string]entry{}}
}

func (p *parser) readFile(path string) error {
	data, err := readLimited(path, maxFile)
	if err != nil {
		return fmt.Errorf("cannot read the env file: %w", err)
	}
	return p.parse(path, data)
}

func readLimited(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return data, err
}

var (
	assignment = regexp.MustCompile(`^(?:export[\t\pZ]+)?([\pL\pN_.\[\]-]+)[\t\pZ]*[=:]`)
	bareName   = regexp.MustCompile(`^(?:export[\t\pZ]+)?([A-Za-z_]\w*)(?:[\t\pZ]+#.*|[\t\pZ]*)$`)
	comment    = regexp.MustCompile(`[\t\pZ]#`)
)

// isBlank takes in the invisible characters that come with pasted text, and the
// byte order marks of files that were joined.
func isBlank(r rune) bool { return r != '\n' && unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func (p *parser) parse(name string, data []byte) error {
	rest, err := decode(data)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	for number := 1; rest != ""; number++ {
		rest = strings.TrimLeftFunc(rest, isBlank)
		line, next, _ := strings.Cut(rest, "\n")
		if line == "" || line[0] == '#' {
			rest = next
			continue
		}
		where := fmt.Sprintf("%s, line %d", name, number)
		if match := bareName.FindStringSubmatch(line); match != nil {
			if value, set := p.host(match[1]); set {
				p.entries[match[1]] = entry{where: where, value: value}
			}
			rest = next
			continue
		}
		match := assignment.FindStringSubmatch(line)
		if match == nil {
			return fmt.Errorf("%s is not KEY=VALUE; start a comment with #, and quote a value that spans lines", where)
		}
		raw, next, err := cutValue(rest[len(match[0]):])
		if err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		e := entry{where: where}
		if err := p.evaluate(&e, raw); err != nil {
			e.err = fmt.Errorf("%s: the value of %s %w", where, match[1], err)
		}
		p.entries[match[1]] = e
		number += strings.Count(raw, "\n")
		rest = next
	}
	return nil
}

// cutValue splits text into a value, with its quotes and without its comment,
// and the lines after it.
func cutValue(text string) (raw, rest string, err error) {
	quoted := strings.TrimLeftFunc(text, isBlank)
	if quoted == "" || quoted[0] != '"' && quoted[0] != '\'' {
		raw, rest, _ = strings.Cut(text, "\n")
		if at := comment.FindStringIndex(raw); at != nil {
			raw = raw[:at[0]]
		}
		return strings.TrimFunc(raw, isBlank), rest, nil
	}
	for i := 1; i < len(quoted); i++ {
		switch quoted[i] {
		case '\\':
			i++
		case quoted[0]:
			after, rest, _ := strings.Cut(quoted[i+1:], "\n")
			if after = strings.TrimFunc(after, isBlank); after == "" || after[0] == '#' {
				return quoted[:i+1], rest, nil
			}
			if !strings.Contains(quoted[:i], "\n") {
				return "", "", errors.New(`text follows the closing quote; write a quote inside a value as \"`)
			}
			return "", "", errUnclosed
		}
	}
	return "", "", errUnclosed
}

var errUnclosed = errors.New("the quote is not closed")

// Each pattern first matches what escapes a dollar, so as to skip it.
var (
	plainReference  = regexp.MustCompile(`\$\$|\$\{?[A-Za-z_]\w*\}?`)
	quotedReference = regexp.MustCompile(`\\(?s:.)|` + plainReference.String())
)

// These stand in for references to what is not set. Only those that outlast the
// defaults around them matter. No file holds a NUL.
const (
	unsetBare   = "\x00\x01"
	unsetBraced = "\x00\x02"
)

func (p *parser) evaluate(e *entry, raw string) error {
	first, _ := utf8.DecodeRuneInString(raw)
	switch {
	case len(raw) > maxValue:
		return errTooLong
	case !utf8.ValidString(raw):
		return errors.New("is not UTF-8; save the file as UTF-8")
	case strings.ContainsRune("“”„‘’", first):
		return errors.New(`starts with a typographic quote; use " or ', and put a value that really starts so inside them`)
	case first != '\'' && strings.Count(raw, "$") > maxReferences:
		return fmt.Errorf("has more than %d references; put it in single quotes", maxReferences)
	case first == '"':
		raw = quotedReference.ReplaceAllStringFunc(raw, p.markUnset)
	case first != '\'':
		raw = plainReference.ReplaceAllStringFunc(raw, p.markUnset)
	}

	var inherited error
	values, err := dotenv.UnmarshalWithLookup("K="+raw, func(name string) (string, bool) {
		found, set := p.lookup(name)
		if p.expanded += len(found.value); p.expanded > maxExpansion && found.value != "" {
			inherited = errTooLong
			return "", true
		}
		if found.err != nil {
			inherited = fmt.Errorf("depends on %s, which cannot be read", found.where)
		}
		e.blanked = e.blanked || found.blanked
		return found.value, set
	})
	value := values["K"]
	switch {
	case inherited != nil:
		return inherited
	case err != nil:
		return errors.New("has a ${...} that is malformed, or requires a variable that is not set; for a literal $, put the value in single quotes")
	case strings.Contains(value, unsetBare):
		return errors.New("has a $ before a name that is not set; for a literal $, put the value in single quotes")
	case len(value) > maxValue:
		return errTooLong
	}
	e.value = strings.ReplaceAll(value, unsetBraced, "")
	e.blanked = e.blanked || e.value != value
	return nil
}

var errTooLong = errors.New("is over the limit of 128 KiB; keep it in a file of its own")

// lookup prefers the host, as Compose does.
func (p *parser) lookup(name string) (entry, bool) {
	if value, set := p.host(name); set {
		return entry{value: value}, true
	}
	e, set := p.entries[name]
	return e, set
}

func (p *parser) markUnset(match string) string {
	name, closed := strings.CutSuffix(match[1:], "}")
	name, braced := strings.CutPrefix(name, "{")
	if _, set := p.lookup(name); set || match[0] != '$' || name == "$" || braced && !closed {
		return match
	}
	switch {
	case braced:
		return unsetBraced
	case closed:
		return unsetBare + "}"
	}
	return unsetBare
}
