package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestClean(t *testing.T) {
	for in, want := range map[string]string{
		"Żółć 名前 \"x\" \\": "Żółć 名前 \"x\" \\",
		"\x1b[2Jgone":      `\x1b[2Jgone`,
		"a\r\nb":           `a\r\nb`,
		"\x9b31m":          `\x9b31m`,
		"\u009b31m":        `\u009b31m`,
		"abc\u202edef":     `abc\u202edef`,
	} {
		require.Equal(t, want, Clean(in))
	}
	require.Equal(t, "a\\x1b\n  b", CleanLines("a\x1b\n\tb"))
}

func TestTableCellsCannotForgeRows(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Table(&out, []string{"PIN", "FOUND"}, [][]string{{"jq", "1\nmake\tok"}}))
	require.Equal(t, "PIN  FOUND\njq   1\\nmake\\tok\n", out.String())
}

func FuzzClean(f *testing.F) {
	f.Add("\x1b]0;title\a\xff")
	f.Fuzz(func(t *testing.T, s string) {
		clean := Clean(s)
		require.True(t, utf8.ValidString(clean))
		require.False(t, strings.ContainsFunc(clean, unicode.IsControl))
	})
}
