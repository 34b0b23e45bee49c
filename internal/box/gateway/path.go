package gateway

// This file decides which HTTP requests a rule admits.

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"boxbuild/internal/text"
)

// requests describes those that a rule admits. A zero field admits any.
type requests struct {
	methods []string
	path    *pattern
	// query, if set, is the only one, as canonicalQuery spells it.
	query *string
	// source is the one that they read from. Such a request has no upgrade, and a GET has no body.
	source *source
}

func (only *requests) admits(req *http.Request) bool {
	switch {
	case only.methods != nil && !slices.Contains(only.methods, req.Method):
		return false
	case only.query != nil && *only.query != canonicalQuery(req.URL):
		return false
	case only.source != nil && (isWebSocket(req) || req.Method != http.MethodPost && req.ContentLength != 0):
		return false
	}
	return only.path == nil || only.path.matches(req.URL.EscapedPath())
}

func isWebSocket(req *http.Request) bool {
	return strings.EqualFold(req.Header.Get("Upgrade"), "websocket")
}

// canonicalQuery ignores only the spelling of escapes, which a client may change.
func canonicalQuery(u *url.URL) string {
	if query, err := url.PathUnescape(u.RawQuery); err == nil {
		return query
	}
	return u.RawQuery
}

// removeDotSegments resolves "." and "..", however they are escaped, and changes nothing else of an escaped path.
func removeDotSegments(path string) string {
	var kept []string
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		switch decoded, _ := url.PathUnescape(segment); decoded {
		case "..":
			kept = kept[:max(0, len(kept)-1)]
		case ".":
		default:
			kept = append(kept, segment)
			continue
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// A pattern matches paths. "*" stands for any text in one segment, and "**" for any number of segments.
//
// Servers disagree on whether "%2F" and "\" separate segments, so a path has to match in both readings.
type pattern struct{ byReading [2]*regexp.Regexp }

// readings decode a part of the escaped segment whole.
var readings = [2]func(whole, decoded string) string{
	func(_, decoded string) string { return strings.ReplaceAll(decoded, `\`, "/") },
	func(whole, decoded string) string {
		// npm escapes the slash after a scope.
		if strings.HasPrefix(whole, "@") || strings.HasPrefix(whole, "%40") {
			return decoded
		}
		return strings.ReplaceAll(decoded, "/", "\x00")
	},
}

// hiddenDots finds a dot segment that only some servers see: behind an escaped slash or a second
// escape, or before a parameter or a space.
var hiddenDots = text.Regexp(`(?i)(^|[/\\]|%(25)*(2f|5c))(\.|%(25)*2e){1,2}($|[/\\; ?#]|%(25)*(2f|5c|3b|20|00))`)

// decodeSegment fails for a segment that servers could take for another path.
func decodeSegment(segment string) (decoded string, ok bool) {
	decoded, err := url.PathUnescape(segment)
	return decoded, err == nil && utf8.ValidString(decoded) && !strings.ContainsFunc(decoded, unicode.IsControl) && !hiddenDots().MatchString(decoded)
}

func parsePattern(path string) (*pattern, error) {
	if strings.ContainsAny(path, "?#") {
		return nil, errors.New("a rule judges the path alone: leave out the query")
	}
	var p pattern
	for i, read := range readings {
		var expression strings.Builder
		for segment := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
			if _, ok := decodeSegment(segment); !ok {
				return nil, errors.New(`a path has no "." or ".." in it, and "%" starts an escape such as %20`)
			}
			switch segment {
			case "**":
				expression.WriteString(`(/[^/]*)*`)
				continue
			case "*":
				expression.WriteString(`/[^/]+`)
				continue
			}
			if strings.Contains(segment, "**") {
				return nil, errors.New(`"**" stands between slashes, as in /docs/**; within a name, use "*"`)
			}
			parts := strings.Split(segment, "*")
			for j, part := range parts {
				decoded, _ := url.PathUnescape(part)
				parts[j] = regexp.QuoteMeta(read(segment, decoded))
			}
			expression.WriteString("/" + strings.Join(parts, `[^/]*`))
		}
		var err error
		// The text before the path's first slash was taken for a segment too.
		if p.byReading[i], err = regexp.Compile("^" + expression.String()[1:] + "/?$"); err != nil {
			return nil, errors.New("the path is too long")
		}
	}
	return &p, nil
}

// matches takes an escaped path from removeDotSegments.
func (p *pattern) matches(path string) bool {
	var read [2][]string
	for segment := range strings.SplitSeq(path, "/") {
		decoded, ok := decodeSegment(segment)
		if !ok {
			return false
		}
		for i := range readings {
			read[i] = append(read[i], readings[i](segment, decoded))
		}
	}
	return p.byReading[0].MatchString(strings.Join(read[0], "/")) && p.byReading[1].MatchString(strings.Join(read[1], "/"))
}

// literalPattern spells an escaped path as a pattern that matches nothing else, and is safe in a shell's quotes.
func literalPattern(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment)
		segments[i] = url.PathEscape(decoded)
	}
	return strings.Join(segments, "/")
}
