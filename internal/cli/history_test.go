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
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// withoutEngine gives a test a state folder, a cache and a current folder of its own, and no engine.
func withoutEngine(t *testing.T) (state, dir string) {
	state, dir = t.TempDir(), files.RealPath(t.TempDir())
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "none.sock"))
	t.Chdir(dir)
	return filepath.Join(state, "boxbuild"), dir
}

func invoke(t *testing.T, args ...string) (stdout, stderr string, code int) {
	var streams [3]*os.File
	for i := range streams {
		file, err := os.CreateTemp(t.TempDir(), "")
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		streams[i] = file
	}
	code = Main(args, streams[0], streams[1], streams[2])
	read := func(f *os.File) string {
		content, err := os.ReadFile(f.Name())
		require.NoError(t, err)
		return string(content)
	}
	return read(streams[1]), read(streams[2]), code
}

func TestHistoryWithNoEngine(t *testing.T) {
	stateDir, dir := withoutEngine(t)
	stdout, stderr, code := invoke(t, "history")
	assert.Equal(t, []any{"", 0}, []any{stdout, code})
	assert.Contains(t, stderr, "nothing for this folder")
	stdout, _, _ = invoke(t, "history", "--json")
	assert.JSONEq(t, "[]", stdout)

	add := func(dir string, ago time.Duration, e history.Entry) string {
		e.Kind, e.Box, e.Start = history.KindRun, "box", time.Now().Add(-ago)
		e.End, e.Folders = e.Start.Add(time.Minute), []history.Folder{{Path: dir, Owner: dir, Writable: true}}
		require.NoError(t, history.In(state.Store(stateDir)).Add(&e))
		return e.ID
	}
	for range defaultHistoryLimit {
		add(dir, 72*time.Hour, history.Entry{})
	}
	other := add("/elsewhere", time.Hour, history.Entry{Sandbox: "w"})
	open := add(dir, 2*time.Hour, history.Entry{Command: []string{"true"}, ExitCode: new(0), Network: "open"})
	changes := &history.Changes{}
	changes.Add("evil\x1b[2Jname", history.Deleted)
	closed := add(dir, time.Hour, history.Entry{
		Command: []string{"sh", "-c", "rm *\nexit 3"}, ExitCode: new(3), Changes: changes, Tokens: &history.Tokens{Input: 10, Output: 5},
		Hosts: []history.Host{{Host: "a.example:443", Reached: 4}, {Host: "b.example:443", Refused: 2}}, GatewayLog: "/rotated",
	})

	stdout, stderr, _ = invoke(t, "history")
	assert.Equal(t, 1+defaultHistoryLimit, strings.Count(stdout, "\n"))
	assert.Contains(t, stderr, "the last 20 of 22")
	assert.Regexp(t, open+`.* 1m0s +run +0 +\? +\? +\? +true\n`+closed+`.* 3 +\+0 ~0 -1 +1, 1 refused +15 +sh -c 'rm \* exit 3'\n$`, stdout)

	listed := func(args ...string) (ids []string) {
		stdout, _, _ := invoke(t, append([]string{"history", "--json"}, args...)...)
		var entries []history.Entry
		require.NoError(t, json.Unmarshal([]byte(stdout), &entries))
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
		return ids
	}
	assert.Len(t, listed(), 22)
	assert.Equal(t, []string{closed}, listed("-n", "1"))
	assert.Equal(t, []string{open, closed}, listed("--since", "2d"))
	assert.Equal(t, []string{open, other, closed}, listed("--since", "yesterday", "--all"))
	assert.Equal(t, []string{other}, listed("--workspace", "/elsewhere"))
	assert.Equal(t, []string{other}, listed("--sandbox", "w"))

	stdout, _, _ = invoke(t, "history", closed[:7])
	assert.Regexp(t, `(?s)exit code: +3\n.*/rotated \(gone\)\n.*b.example:443 +0 +2 +0\n.*deleted +evil\\x1b\[2Jname\n`, stdout)
	stdout, _, _ = invoke(t, "history", open)
	assert.Regexp(t, `hosts: +unknown`, stdout)
	stdout, _, _ = invoke(t, "history", open, "--json")
	assert.Contains(t, stdout, `"hosts": null`)

	for args, want := range map[string]string{"zz": `no entry "zz"`, "--since=soon": "such as 90m", "--since=-1h": "such as 90m", "--limit=-1": "0 for all"} {
		_, stderr, code = invoke(t, "history", args)
		assert.NotZero(t, code, args)
		assert.Contains(t, stderr, want)
	}
}

func TestSinceIsInTheLocalZone(t *testing.T) {
	now := time.Date(2027, 3, 1, 0, 30, 0, 0, time.FixedZone("", 2*3600))
	for when, want := range map[string]string{
		"today": "02-28 22:00", "yesterday": "02-27 22:00", "1d": "02-27 22:30", "90m": "02-28 21:00",
		"2027-02-10": "02-09 22:00", "2027-02-10 09:15": "02-10 07:15", "2027-02-10T09:15:00Z": "02-10 09:15",
	} {
		since, err := parseSince(when, now)
		require.NoError(t, err)
		assert.Equal(t, want, since.UTC().Format("01-02 15:04"), when)
	}
}
