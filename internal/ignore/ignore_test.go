package ignore

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRandomPatternsMatchAsInGit(t *testing.T) {
	dir := t.TempDir()
	git := func(args ...string) []string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		require.NoError(t, err)
		return strings.Fields(string(out))
	}
	git("init", "-q")
	all := []string{".env", "a/.env", "a/a/b", "a/b/.env", "a/b/a/ab", "ab/b", "b"}
	for _, file := range all {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+"/"+file), 0o755))
		require.NoError(t, os.WriteFile(dir+"/"+file, nil, 0o644))
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	part := func() string { return pick("a", "b", ".env", "*", "**", "a*", "?", "[!a]", "[a-b]b", `\a`) }
	for range 300 {
		var lines []string
		args := []string{"ls-files", "--others", "--ignored"}
		for range 3 {
			line := pick("", "", "!") + pick("", "", "/", part()+"/", part()+"/"+part()+"/") + part() + pick("", "", "/")
			lines, args = append(lines, line), append(args, "--exclude="+line)
		}
		patterns, err := Parse(lines)
		require.NoError(t, err)
		got := slices.DeleteFunc(slices.Clone(all), func(file string) bool {
			for at := file; at != "."; at = path.Dir(at) {
				if patterns.MayMatch(path.Base(at)) && patterns.Match(at, at != file) {
					return false
				}
			}
			return true
		})
		require.ElementsMatch(t, git(args...), got, "%q", lines)
	}
}

func TestLimits(t *testing.T) {
	for _, lines := range [][]string{make([]string, maxPatterns+1), {strings.Repeat("a", maxPattern+1)}} {
		_, err := Parse(lines)
		require.ErrorContains(t, err, "over the limit")
	}
}

// MayMatch lets a walk pass over a name, so a miss of its would show a secret.
func FuzzWhatMatchesMayMatch(f *testing.F) {
	f.Add("*.env\n!/a/**/[!b]\\ \nsecrets/**", "secrets/a/.env", false)
	f.Fuzz(func(t *testing.T, lines, file string, isDir bool) {
		if patterns, err := Parse(strings.Split(lines, "\n")); err == nil && patterns.Match(file, isDir) {
			require.True(t, patterns.MayMatch(file[strings.LastIndex(file, "/")+1:]))
		}
	})
}
