package text

import "strings"

var plainWord = Regexp(`^[\w./@+:-]+$`)

// ShellQuote returns s as one word of a POSIX shell.
func ShellQuote(s string) string {
	if plainWord().MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
