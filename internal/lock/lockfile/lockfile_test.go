package lockfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestTheStockLockSurvivesAnySave(t *testing.T) {
	lock := pins.Locked()
	text := string(Render(lock))
	lines := strings.Split(text, "\n")
	slices.Reverse(lines)
	for name, saved := range map[string]string{
		"as written": text,
		"Notepad":    "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n"),
		"reordered":  strings.Join(lines, "\n"),
	} {
		path := filepath.Join(t.TempDir(), "boxbuild.lock")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o644))
		read, err := Read(path)
		require.NoError(t, err, name)
		assert.Equal(t, lock, read, name)
	}
}

func TestFaultsNameTheLine(t *testing.T) {
	const start = "format 1\ndeclared/boxes/a {}\n"
	for text, want := range map[string]string{
		"":                                       "l:1: not a lock file",
		"#\nformat 2\nfuture":                    "l:2: the lock has \"format 2\", and this boxbuild reads format 1; install a newer",
		start + "gems/rake */* {}":               `l:3: unknown field "gems"`,
		start + `debs/x b/* {}`:                  `l:3: "b/*" matches no box in the lock`,
		start + `debs/x */* {"size":"large"}`:    "l:3: its value is damaged",
		start + `debs/x */* {"signature":"new"}`: `unknown field "signature"`,
		start + `debs/x */* {}debs/y */* {}`:     `l:3: its value is followed by "debs/y */* {}"`,
		start + strings.Repeat("debs/x */* {}\n", maxLines):                                       "the lock is over the limit of 50000 lines",
		start + `declared/boxes {"a":{},"b":{},"c":{},"d":{},"e":{},"f":{},"g":{},"h":{},"i":{}}`: "l:3: the lock is over the limit of 8 boxes",
		start + `declared/boxes/%9A`:                                                              `l:3: "\x9a" is not UTF-8`,
	} {
		_, err := Parse("l", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestALaterLineForAnElementWins(t *testing.T) {
	lock, err := Parse("l", `format 1
declared/boxes/a {}
debs/gone */* {}
debs */* [{"name":"x"}]
debs/y */* {"version":"1"}
debs/x */* {"version":"2"}
debs/y */* {"version":"3"}`)
	require.NoError(t, err)
	assert.Equal(t, []pins.Deb{{Name: "x", Version: "2"}, {Name: "y", Version: "3"}}, lock.Boxes[0].Debs)
}

func TestAConflictKeepsBothSides(t *testing.T) {
	lock, err := Parse("l", "format 1\ndeclared/boxes/a {}\n<<<<<<< HEAD\ndebs/x */*\n=======\ndebs/y */*\n>>>>>>> other\n")
	assert.ErrorIs(t, err, ErrConflict)
	assert.ErrorContains(t, err, "l:3: ")
	assert.Equal(t, []pins.Deb{{Name: "x"}, {Name: "y"}}, lock.Boxes[0].Debs)
}

func FuzzParse(f *testing.F) {
	f.Add("format 1\ndeclared/boxes/a {}\ndeclared/apt/daily/g++\nstacks/ml/wheels/a%2Fb a/arm64 {\"requires\":[\"c\"]}\n")
	f.Add("format 1\ndeclared/boxes/a {}\nstacks/ml/wheels/b a/arm64 {\"requires\":[]}")
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := Parse("l", text)
		if err != nil {
			return
		}
		once := Render(lock)
		again, err := Parse("l", string(once))
		require.NoError(t, err)
		require.Equal(t, string(once), string(Render(again)))
	})
}

func FuzzSides(f *testing.F) {
	f.Add("format 1", "a 1", "a 2")
	f.Fuzz(func(t *testing.T, common, ours, theirs string) {
		for line := range strings.Lines(common + "\n" + ours + "\n" + theirs) {
			if isMarker(strings.TrimSpace(line)) {
				return
			}
		}
		a, b := Sides(common + "\n<<<<<<< HEAD\n" + ours + "\n||||||| base\nold\n=======\n" + theirs + "\n>>>>>>> other\n" + common)
		require.Equal(t, common+"\n"+ours+"\n"+common, a)
		require.Equal(t, common+"\n"+theirs+"\n"+common, b)
	})
}
