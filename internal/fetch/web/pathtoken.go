package web

import (
	"slices"
	"strings"

	"boxbuild/internal/text"
)

var (
	// longRun has only characters that no format of settings escapes. A shorter run would match ordinary text.
	longRun = text.Regexp(`[\w=+%~-]{12,}`)
	// wordsOnly is a name: words with a short number after each, such as "pypi-remote", "MyTeamFeed" or "PROD_2024".
	wordsOnly = text.Regexp(`^(([A-Z]?[a-z]{1,15}([A-Z][a-z]{2,15})*|[A-Z]{0,5})\d{0,4}([_+~-]|%20|$))+$`)
)

// PathTokens returns the parts of an address's path that look random. Hosted registries such
// as Cloudsmith, Gemfury and MyGet take their token there.
func PathTokens(address string) []string {
	_, rest, _ := strings.Cut(address, "://")
	_, path, _ := strings.Cut(rest, "/")
	return slices.DeleteFunc(longRun().FindAllString(path, -1), wordsOnly().MatchString)
}

// TokenMask is the character that a box sees for each one of a path's token. Every client sends it unescaped.
const TokenMask = 'x'

// MaskTokens overwrites tokens in a text, and keeps its length.
func MaskTokens(s string, tokens []string) string {
	for _, token := range tokens {
		s = strings.ReplaceAll(s, token, strings.Repeat(string(TokenMask), len(token)))
	}
	return s
}
