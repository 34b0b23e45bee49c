package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"boxbuild/internal/text"
)

func sample() State {
	return State{
		File: "[run]\nnetwork = \"none\"\n", Lock: "a 1\nb 1\n",
		Named: map[string]string{"box/pip.conf": "sha256:1f2e"}, Access: []string{"network none"},
	}
}

func approved(t *testing.T) (Record, *Approval) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	r, err := For(filepath.Join(t.TempDir(), "boxbuild.toml"))
	require.NoError(t, err)
	require.NoError(t, r.Approve(new(sample())))
	a, err := r.Read()
	require.NoError(t, err)
	return r, a
}

func TestEachChangeEndsTheApprovalAndIsShown(t *testing.T) {
	r, a := approved(t)
	assert.True(t, a.Covers(sample()))
	for want, change := range map[string]func(*State){
		"The file:\n  + # \\x1b[2J\n":                      func(s *State) { s.File += "# \x1b[2J\n" },
		"The lock:\n  - b 1\n  + b 2\n":                    func(s *State) { s.Lock = "a 1\nb 2\n" },
		"The lock:\n  deleted\n":                           func(s *State) { s.Lock = "" },
		"and 70 more lines":                                func(s *State) { s.Lock += strings.Repeat("c\n", 100) },
		"changed: box/pip.conf":                            func(s *State) { s.Named["box/pip.conf"] = "0" },
		"! no longer: network none\n  ! now: network open": func(s *State) { s.Access = []string{"network open"} },
	} {
		s := sample()
		change(&s)
		assert.False(t, a.Covers(s), want)
		assert.Contains(t, r.Review(a, s), want)
	}

	require.NoError(t, r.Approve(nil))
	a, err := r.Read()
	require.NoError(t, err)
	assert.False(t, a.Covers(State{}))
}

func TestALinkBorrowsNoApproval(t *testing.T) {
	r, _ := approved(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(r.project, nil, 0o644))
	require.NoError(t, os.Symlink(r.project, filepath.Join(dir, "boxbuild.toml")))
	require.NoError(t, os.Symlink(filepath.Dir(r.project), filepath.Join(dir, "folder")))

	other, err := For(filepath.Join(dir, "boxbuild.toml"))
	require.NoError(t, err)
	assert.NotEqual(t, r, other)
	same, err := For(filepath.Join(dir, "folder", "boxbuild.toml"))
	require.NoError(t, err)
	assert.Equal(t, r, same)
}

func TestStoredRecords(t *testing.T) {
	a, err := Record{stem: "testdata/format-1"}.Read()
	require.NoError(t, err)
	assert.True(t, a.Covers(sample()))

	r, _ := approved(t)
	for _, damaged := range []string{`{"format":1,`, `null`, ``} {
		require.NoError(t, os.WriteFile(r.stem+".json", []byte(damaged), 0o600))
		a, err := r.Read()
		require.NoError(t, err)
		require.NotNil(t, a)
		assert.False(t, a.Covers(State{}))
	}
	require.NoError(t, os.WriteFile(r.stem+".json", []byte(`{"format":2,"file":[]}`), 0o600))
	_, err = r.Read()
	assert.ErrorContains(t, err, "newer boxbuild")
}

func TestAReviewIsOnlyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.String().Draw(t, "word")
		review := Record{}.Review(nil, State{File: word, Named: map[string]string{word: ""}, Access: []string{word}})
		require.Equal(t, text.CleanLines(review), review)
	})
}

func FuzzARecordApprovesOnlyWhatItHolds(f *testing.F) {
	stored, err := os.ReadFile("testdata/format-1.json")
	require.NoError(f, err)
	f.Add(stored)
	r := Record{stem: filepath.Join(f.TempDir(), "record")}
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(r.stem+".json", data, 0o600))
		a, err := r.Read()
		if err != nil {
			require.ErrorContains(t, err, "newer boxbuild")
			return
		}
		require.NotNil(t, a, "any record shows that there was a file")
		review := r.Review(a, sample())
		require.Equal(t, text.CleanLines(review), review)
		if a.Covers(sample()) {
			require.Empty(t, review)
			require.Equal(t, format.Version, a.Format)
		}
	})
}
