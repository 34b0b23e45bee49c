package projectfile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"boxbuild/build"
)

func TestOnlyTheVersionsThatWereFixedAreRewritten(t *testing.T) {
	for _, text := range []string{
		"# 1.2.3\nagent = 'claude@%' # 1.2.3\n[packages]\nnpm = [ '@a/b@%',\"c@1.2.3\" ]\nconda = [\n\t\"go=%\", # x\n\t'nodejs',\n]",
		"packages.python = [' Black [d] == % ', 'ruff==1.2.3', \"x1.2.3==%\", 'x1.2.3==%']\n[agent]\nname = \"\"\"codex@%\"\"\"\n",
		"agent = { package = 'python:aider-chat==%', command = 'a1.2.3' }\n[env]\nA = 'aider-chat==1.2.3'\n",
		"agent = 'opencode'\npackages = { npm = ['alias@npm:b@%'], apt = ['tree'], python = ['a[z,y]==1.*', 'b[z,y]==1rc1'] }\n",
		"\ufeff[agent]\r\npackage = 'npm:amp@%'\r\ncommand = 'amp'\n[packages]\r\nconda = ['go==%']\r\n",
	} {
		want := strings.ReplaceAll(text, "%", "1.10.0")
		d, err := declared(want)
		require.NoError(t, err, text)
		next, err := parse(t, strings.ReplaceAll(text, "%", "1.2.3"), nil).WithVersionsOf(d)
		require.NoError(t, err, text)
		assert.Equal(t, want, string(next.Data))
	}

	everyKind := "# é\r\nagent = 'claude@%'\r\n[packages]\r\nconda = ['go==%']\r\nnpm = ['a@%']\r\npython = ['b==%']\r\n"
	inUTF16 := func(version string) string {
		saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(everyKind, "%", version))
		require.NoError(t, err)
		return saved
	}
	d, err := declared(inUTF16("1.10.0"))
	require.NoError(t, err)
	next, err := parse(t, inUTF16("1.2.3"), nil).WithVersionsOf(d)
	require.NoError(t, err)
	assert.Equal(t, inUTF16("1.10.0"), string(next.Data))

	d, err = declared(`packages.python = ["a==2.0"]`)
	require.NoError(t, err)
	for _, spec := range []string{`a==1.0rc1`, `a==\u0031.0`} {
		next, err := parse(t, `packages.python = ["`+spec+`"]`, nil).WithVersionsOf(d)
		require.NoError(t, err)
		assert.Equal(t, `packages.python = ["a==2.0"]`, string(next.Data))
	}
	_, err = parse(t, `packages.python = ["a<2"]`, nil).WithVersionsOf(d)
	assert.ErrorContains(t, err, "cannot rewrite")
}

func TestMinAge(t *testing.T) {
	plain, err := declared("")
	require.NoError(t, err)
	assert.Equal(t, build.DefaultMinAge, parse(t, "", nil).MinimumAge())
	for value, want := range map[string]time.Duration{"12h": 12 * time.Hour, "1d": 24 * time.Hour, "2w": 336 * time.Hour, "0": build.AnyAge, "0d": build.AnyAge} {
		text := "min-age = '" + value + "'"
		assert.Equal(t, want, parse(t, text, nil).MinimumAge())
		d, err := declared(text)
		require.NoError(t, err)
		assert.Equal(t, plain, d, "it is no part of the lock")
	}
	for _, value := range []string{`""`, `"3"`, `"-1d"`, `"3m"`, `"1.5d"`, `"3 days"`, `"99999w"`, `"3d\n"`, `3`, `false`} {
		_, err := declared("\nmin-age = " + value)
		assert.Regexp(t, `^boxbuild.toml:2: min-age .*"3d"`, err, value)
	}
}
