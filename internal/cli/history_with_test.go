package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
	"boxbuild/internal/state"
	"boxbuild/runtime"
)

func TestHistoryWithAPackage(t *testing.T) {
	stateDir, dir := withoutEngine(t)
	store := history.In(state.Store(stateDir))
	_, stderr, _ := invoke(t, "history", "--with", "chalk")
	assert.Contains(t, stderr, "no box to search")

	for image, packages := range map[string][]history.Package{
		"bad":  {{Kind: "npm", Name: "chalk", Version: "5.6.1", Path: "/a"}, {Kind: "npm", Name: "chalk", Version: "5.6.1", Path: "/b"}},
		"good": {{Kind: "npm", Name: "chalk", Version: "5.6.2\x1b[2J"}, {Kind: "python", Name: "flask", Version: "3.1", Listed: true}},
	} {
		require.NoError(t, store.KeepContents(t.Context(), image, func() (history.Contents, error) { return history.Contents{Packages: packages}, nil }))
	}
	add := func(dir, image string, ago time.Duration) string {
		e := history.Entry{Kind: history.KindRun, ImageDigest: image, Start: time.Now().Add(-ago), Folders: []history.Folder{{Path: dir, Owner: dir}}}
		e.End = e.Start
		require.NoError(t, store.Add(&e))
		return e.ID
	}
	for range defaultHistoryLimit {
		add(dir, "bad", 72*time.Hour)
	}
	bad, elsewhere, good, foreign := add(dir, "bad", 4*time.Hour), add("/elsewhere", "bad", 3*time.Hour), add(dir, "good", 2*time.Hour), add(dir, "other", time.Hour)

	stdout, stderr, code := invoke(t, "history", "--with", "chalk@5.6.1")
	assert.Zero(t, code)
	assert.Equal(t, 2+defaultHistoryLimit, strings.Count(stdout, "\n"), "a search has no limit")
	assert.Regexp(t, bad+`.* npm:chalk@5.6.1 +-\n$`, stdout)
	assert.Contains(t, stderr, "cannot tell for 1 box ("+foreign+"): the image's packages were not recorded")
	assert.Contains(t, stderr, "--all searches every project")

	stdout, stderr, _ = invoke(t, "history", "--with", "flask,chalk@5")
	assert.Regexp(t, good+`.* npm:chalk@5.6.2\\x1b\[2J, python:flask@3.1 \(listed\) `, stdout)
	assert.Contains(t, stderr, "only if setup.sh installed it")

	stdout, stderr, _ = invoke(t, "history", "--with", "left-pad", "--all")
	assert.Empty(t, stdout)
	assert.Regexp(t, `found no left-pad in 23 boxes since \d.*\n.*cannot tell for 1 box.*\n$`, stderr)

	listed := func(args ...string) (got []any) {
		stdout, _, _ := invoke(t, append([]string{"history", "--json", "--with", "chalk@5.6.1"}, args...)...)
		var entries []runtime.HistoryEntry
		require.NoError(t, json.Unmarshal([]byte(stdout), &entries))
		for _, e := range entries {
			got = append(got, e.ID, len(e.Packages), e.PackagesUnknown != "")
		}
		return got
	}
	assert.Equal(t, []any{bad, 2, false, elsewhere, 2, false, foreign, 0, true}, listed("--all", "--since", "1d"))
	assert.Equal(t, []any{bad, 2, false, foreign, 0, true}, listed("-n", "1"))

	// An entry that cannot be read may be of any project, time and image.
	require.NoError(t, os.WriteFile(filepath.Join(store.Dir(), good+".json"), []byte("{"), 0o600))
	assert.Equal(t, []any{good, 0, true, foreign, 0, true}, listed("--since", "90m"))
	_, stderr, _ = invoke(t, "history", "--with", "flask", "--since", "90m")
	assert.Contains(t, stderr, "no box is known to have held flask")
	assert.Contains(t, stderr, "cannot tell for 1 box ("+good+"): the entry cannot be read")
	stdout, _, _ = invoke(t, "history", "--json")
	assert.NotContains(t, stdout, good, "only a search lists it")

	for args, want := range map[string]string{"--with=": "takes a package", "--with=chalk@^5": "give a version", "--with=pip:six": "python", "--with chalk 5.6.1": "takes no ID"} {
		_, stderr, code = invoke(t, append([]string{"history"}, strings.Fields(args)...)...)
		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, stderr, want)
	}
}
