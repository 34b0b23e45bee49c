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

// ShellJoin returns each of words as one word of a POSIX shell, with spaces between.
func ShellJoin(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}
