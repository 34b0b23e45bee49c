package gitguard

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzConfigAgreesWithGit holds the parser against the real one. It may refuse
// more than git does, since a file that it refuses is reported whole.
func FuzzConfigAgreesWithGit(f *testing.F) {
	for _, seed := range []string{
		"\ufeff[Core]\r\n\tBare = false ; why\r\n\tflag\r\n",
		"[remote \"a\\\"b\\c\"] url = \"x ; y\" # z\n[a.B]c=d[e]f=g",
		"[user]\nname = a\\\n[core]\npager = b",
		"[user]\nname = a # \\\n[core]\npager = b",
		"[user]\nname = a\\\\\n[core]pager = \"\\t\\n\"  x  ",
		"[user]\rname = a\r[core]\rpager = b\n",
		"[user]\nname = a\\\r\n[core]\n", "key = before any section\n[a]\nb =\nc = \\",
		"[ \"\"]\na=b", "[a \"b\" ]\nc=d", "[a]\nb = \"open\n", "[a]\nb = \\q", "[]\n", "[a]\nb # c\n", "[a]\n1=2",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ours, err := parseConfig(data)
		cmd := exec.Command("git", "config", "--file", "-", "--list", "--null", "--no-includes")
		cmd.Stdin, cmd.Dir = bytes.NewReader(data), "/"
		out, gitErr := cmd.Output()
		if gitErr != nil {
			require.ErrorAs(t, gitErr, new(*exec.ExitError))
			return
		}
		if err != nil {
			assert.True(t, bytes.ContainsRune(data, 0) || len(data) > 4096, "refused what git reads")
			return
		}
		var theirs config
		for line := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
			key, value, ok := strings.Cut(line, "\n")
			if !ok {
				value = "true"
			}
			if key != "" {
				theirs = append(theirs, setting{key, value})
			}
		}
		// Before 2.45, git turned tabs within a value into spaces.
		spaces := strings.NewReplacer("\t", " ", "\r", " ")
		for _, c := range []config{ours, theirs} {
			for i := range c {
				c[i].value = spaces.Replace(c[i].value)
			}
		}
		assert.Equal(t, theirs, ours)
	})
}
