package gitguard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// setting is one line of a git configuration. Its key is as `git config --list` prints it.
type setting struct{ key, value string }

// split returns the section, the subsection and the name.
func (s setting) split() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.key, ".")
	if i := strings.LastIndexByte(rest, '.'); i >= 0 {
		return section, rest[:i], rest[i+1:]
	}
	return section, "", rest
}

// pattern is the key with "*" for its subsection.
func (s setting) pattern() string {
	section, subsection, name := s.split()
	if subsection == "" {
		return s.key
	}
	return section + ".*." + name
}

type config []setting

// get returns the last value of a key, which is the one that git uses.
func (c config) get(key string) string {
	for _, s := range slices.Backward(c) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

// values is get for every key at once.
func (c config) values() map[string]string {
	values := make(map[string]string, len(c))
	for _, s := range c {
		values[s.key] = s.value
	}
	return values
}

func (c config) enabled(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c.get(key)))
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// String is the text of a file that holds these settings.
func (c config) String() string {
	var file strings.Builder
	last := ""
	for _, s := range c {
		section, subsection, name := s.split()
		if strings.Count(s.key, ".") > 1 {
			section += ` "` + quoter.Replace(subsection) + `"`
		}
		if section != last {
			fmt.Fprintf(&file, "[%s]\n", section)
		}
		fmt.Fprintf(&file, "\t%s = \"%s\"\n", name, quoter.Replace(s.value))
		last = section
	}
	return file.String()
}

var errConfig = errors.New("not a git configuration")

// parseConfig reads the syntax of git-config(1). It has to agree with git on every quirk, or
// a line that git runs could look here like part of a harmless value. That is why no library
// is used. On an error it returns the settings before it.
func parseConfig(data []byte) (config, error) {
	all, _, err := parseCommented(data)
	return all, err
}

// parseCommented also reports whether there was a comment.
func parseCommented(data []byte) (all config, commented bool, err error) {
	p := &configParser{rest: strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")}
	section := ""
	for p.rest != "" {
		var ok bool
		switch c := p.next(); {
		case c == '#' || c == ';':
			p.skipComment()
		case isSpace(c):
		case c == '[':
			if section, ok = p.section(); !ok {
				return all, p.commented, errConfig
			}
		case isLetter(c):
			name := strings.ToLower(string(c) + p.span(isKeyByte))
			value, ok := p.value()
			if !ok {
				return all, p.commented, errConfig
			}
			all = append(all, setting{section + name, value})
		default:
			return all, p.commented, errConfig
		}
	}
	if strings.Contains(string(data), "\x00") {
		// Git truncates keys and values there.
		return all, p.commented, errConfig
	}
	return all, p.commented, nil
}

type configParser struct {
	rest      string
	commented bool
}

// next returns a line end at the end of the file, as git's own reader does.
func (p *configParser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *configParser) span(ok func(byte) bool) string {
	n := 0
	for n < len(p.rest) && ok(p.rest[n]) {
		n++
	}
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *configParser) skipComment() {
	_, p.rest, _ = strings.Cut(p.rest, "\n")
	p.commented = true
}

// section reads a header after its "[", and returns the prefix of its keys.
func (p *configParser) section() (string, bool) {
	// maxSection limits the size of the keys, each of which repeats the section.
	const maxSection = 4096
	name := []byte(strings.ToLower(p.span(func(c byte) bool { return isKeyByte(c) || c == '.' })))
	if p.span(func(c byte) bool { return isSpace(c) && c != '\n' }) == "" {
		return string(name) + ".", p.next() == ']' && len(name) > 0 && len(name) < maxSection
	}
	if p.next() != '"' {
		return "", false
	}
	name = append(name, '.')
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name) + ".", p.next() == ']' && len(name) < maxSection
}

// value reads what follows a name, to the end of its last line.
func (p *configParser) value() (string, bool) {
	p.span(func(c byte) bool { return c == ' ' || c == '\t' })
	if c := p.next(); c != '=' {
		return "true", c == '\n'
	}
	var value, space []byte
	for quoted := false; ; {
		c := p.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipComment()
			return string(value), true
		case !quoted && isSpace(c):
			if len(value) > 0 {
				space = append(space, c)
			}
			continue
		}
		value, space = append(value, space...), nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			c = p.next()
			if c == '\n' {
				continue
			}
			i := strings.IndexByte(`tbn\"`, c)
			if i < 0 {
				return "", false
			}
			value = append(value, "\t\b\n\\\""[i])
		default:
			value = append(value, c)
		}
	}
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isKeyByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }
