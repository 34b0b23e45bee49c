package hostenv

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const (
	maxFile       = 1 << 20
	maxValue      = 128 << 10 // Linux's limit for one variable
	maxReferences = 256       // in one value
	maxNesting    = 8         // of ${A:-${B}}, each level of which reads the value again
	maxExpansion  = 8 << 20   // of all references together, which a few lines can grow exponentially
)

// blank includes the invisible characters that come with pasted text and concatenated files.
const blank = `[\t\v\f\pZ\x1a\x{feff}\x{200b}]`

// statement matches KEY=VALUE, a KEY alone, or any other line. Compose's library is given one value at a
// time, because it stops at the first line that it cannot parse, and its errors quote the text.
var statement = text.Regexp(strings.ReplaceAll(`(?m)^ *(?:#.*|(?:export +)?(?:`+
	`([\pL\pN_.\[\]-]+) *[=:](?: *("(?s:\\.|[^"\\])*"|'(?s:\\.|[^'\\])*') *(?:#.*)?| +#.*| *(.*?) *(?: #.*)?)`+
	`|([A-Za-z_]\w*) *(?: #.*)?)|(.*))$`, " ", blank))

// intended finds the key in another shell's assignment, such as "set KEY=x".
var intended = text.Regexp(`(?:^|[\s:"'])(\w+)(?:["']?\s*=|["']:)|^(\w+)\s+[^\s=]+$`)

// envFiles holds what env files set.
type envFiles struct {
	host     dotenv.LookupFn
	entries  map[string]entry
	expanded int
}

// An entry carries its own error, so that a line which is not needed, such as the
// project's database password, cannot fail a run.
type entry struct {
	where   string // "FILE, line N"
	value   string
	err     error
	blanked bool // it held a ${NAME} that is not set
}

// Values returns the valid entries of an env file's text. What outer has wins in a reference.
func Values(text string, outer dotenv.LookupFn) map[string]string {
	f, values := envFiles{host: outer, entries: map[string]entry{}}, map[string]string{}
	_ = f.parse("", text, false) // Only a strict parse fails.
	for key, e := range f.entries {
		if e.err == nil {
			values[key] = e.value
		}
	}
	return values
}

// read adds a file's entries. If strict, it returns the first invalid entry's error.
func (f *envFiles) read(path string, strict bool) error {
	text, err := files.ReadText(path, maxFile)
	if err != nil {
		return fmt.Errorf("cannot read the env file: %w", err)
	}
	return f.parse(path, text, strict)
}

func (f *envFiles) parse(path, text string, strict bool) error {
	line := 1
	for _, match := range statement().FindAllStringSubmatch(text, -1) {
		key, quoted, plain, keyOnly, other := match[1], match[2], match[3], match[4], match[5]
		e := entry{where: fmt.Sprintf("%s, line %d", path, line)}
		line += 1 + strings.Count(quoted, "\n")
		switch value, inherited := f.host(keyOnly); {
		case key != "":
			if err := f.evaluate(&e, quoted, plain); err != nil {
				e.err = fmt.Errorf("%s: the value of %s %w", e.where, key, err)
			}
		case other != "":
			e.err = fmt.Errorf("%s is not KEY=VALUE; start a comment with #, and quote a value that spans lines", e.where)
			if guess := intended().FindStringSubmatch(other); guess != nil {
				key = guess[1] + guess[2]
			}
		case inherited:
			key, e.value = keyOnly, value
		}
		if strict && e.err != nil {
			return e.err
		}
		if key != "" {
			f.entries[key] = e
		}
	}
	return nil
}

var errTooLong = errors.New("is over the limit of 128 KiB; keep it in a separate file")

// evaluate rejects the values that Compose would have to guess at, and lets it parse the rest.
func (f *envFiles) evaluate(e *entry, quoted, plain string) error {
	const unset = "\x00" // which no file holds
	raw := quoted + plain
	switch first, _ := utf8.DecodeRuneInString(plain); {
	case len(raw) > maxValue:
		return errTooLong
	case !utf8.ValidString(raw):
		return errors.New("is not UTF-8; save the file as UTF-8")
	case first == '"' || first == '\'':
		return errors.New(`has a quote that is not closed, or text follows the closing quote; write a quote inside a value as \"`)
	case strings.ContainsRune("“”„‘’", first):
		return errors.New(`starts with a typographic quote; use " or ', and put a value that really starts with one inside them`)
	case strings.Count(raw, "$") > maxReferences && raw[0] != '\'':
		return fmt.Errorf("has more than %d references; put it in single quotes", maxReferences)
	case nesting(raw) > maxNesting && raw[0] != '\'':
		return fmt.Errorf("nests ${...} more than %d deep; put it in single quotes", maxNesting)
	}

	var failure error
	values, err := dotenv.UnmarshalWithLookup("K="+raw, func(name string) (string, bool) {
		found, set := f.entries[name]
		if value, onHost := f.host(name); onHost {
			found, set = entry{value: value}, true
		}
		braced := func(next string) bool { return strings.Contains(raw, "${"+name+next) }
		e.blanked = e.blanked || found.blanked || !set && braced("}")
		f.expanded += len(found.value)
		switch {
		case found.err != nil:
			failure = fmt.Errorf("depends on %s, which cannot be read", found.where)
		case f.expanded > maxExpansion && found.value != "":
			failure = errTooLong
		case set, braced("-"), braced("+"), braced("?"):
			return found.value, set
		case !braced("}") && !braced(":"):
			return unset, true
		}
		return "", true // For a name that is not set, the library would print a warning.
	})
	switch {
	case err != nil:
		return cmp.Or(failure, errors.New("has a ${...} that is malformed, or requires a variable that is not set; for a literal $, put the value in single quotes"))
	case strings.Contains(values["K"], unset):
		return errors.New("has a $ before a name that is not set; for a literal $, put the value in single quotes")
	case len(values["K"]) > maxValue:
		return errTooLong
	}
	e.value = values["K"]
	return failure
}

// nesting is the depth to which references are nested.
func nesting(value string) (deepest int) {
	var open []bool // for each brace, whether it starts a reference
	depth := 0
	for i := range len(value) {
		if value[i] == '{' {
			open = append(open, i > 0 && value[i-1] == '$')
			if open[len(open)-1] {
				depth++
			}
			deepest = max(deepest, depth)
		} else if value[i] == '}' && len(open) > 0 {
			if open[len(open)-1] {
				depth--
			}
			open = open[:len(open)-1]
		}
	}
	return deepest
}
