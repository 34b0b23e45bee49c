package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func add(t *testing.T, s Store, e Entry) string {
	t.Helper()
	require.NoError(t, s.Add(&e))
	return e.ID
}

func find(t *testing.T, s Store, id string) *Entry {
	t.Helper()
	e, err := s.Find(id)
	require.NoError(t, err)
	return e
}

func TestStatusFollowsTheWatcher(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	reaped := func() (boxes []string) {
		s.Reap("b", func(box string) { boxes = append(boxes, box) })
		return boxes
	}
	lease, err := s.state.TryLease("box")
	require.NoError(t, err)
	id := add(t, s, Entry{Box: "box", Watched: true})
	assert.Equal(t, Running, find(t, s, id).Status)
	assert.Empty(t, reaped())

	lease.Release()
	assert.Equal(t, Interrupted, find(t, s, id).Status)
	assert.Equal(t, []string{"box"}, reaped())
	current, err := s.Current("box")
	require.NoError(t, err)
	assert.Equal(t, id, current.ID)

	require.NoError(t, s.Update(id, func(e *Entry) { e.End = time.Now() }))
	assert.Equal(t, Ended, find(t, s, id).Status)
	current, err = s.Current("box")
	require.NoError(t, err)
	assert.Nil(t, current)
}

func TestFindTakesAUniquePrefix(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	byFirst := map[string]int{}
	var id string
	for byFirst[id[:min(1, len(id))]] < 2 {
		id = add(t, s, Entry{})
		byFirst[id[:1]]++
	}
	assert.Equal(t, id, find(t, s, strings.ToUpper(id[:7])).ID)
	_, err := s.Find(id[:1])
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "give more of the ID")
	for _, unknown := range []string{"", "z", "../" + id, id + "0"} {
		_, err = s.Find(unknown)
		assert.ErrorIs(t, err, fault.ErrNotFound, unknown)
	}
}

func TestAFolderHasTheEntriesOfItsOwnProject(t *testing.T) {
	store, top := state.Store(t.TempDir()), files.RealPath(t.TempDir())
	s, dir := In(store), filepath.Join(top, "workspace")
	run := func() string {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "sub"), 0o755))
		name, err := owner.Claim(store, dir, func(string) {})
		require.NoError(t, err)
		return add(t, s, Entry{Folders: []Folder{{Path: dir, Owner: name}}})
	}
	of := func(dir string) (ids []string) {
		entries, err := s.Of(dir, func(err error) { t.Error(err) })
		require.NoError(t, err)
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
		return ids
	}
	require.NoError(t, os.MkdirAll(filepath.Join(dir, ".git"), 0o755))
	both := []string{run(), run()}
	require.NoError(t, os.RemoveAll(filepath.Join(dir, ".git")))
	for _, from := range []string{dir, filepath.Join(dir, "sub"), top} {
		assert.Equal(t, both, of(from), from)
	}
	assert.Empty(t, of(dir+"2"))

	require.NoError(t, os.Rename(dir, dir+".old"))
	require.NoError(t, os.Mkdir(dir, 0o755))
	assert.Empty(t, of(dir))
	assert.Equal(t, []string{run()}, of(dir))
}

func TestFormat1StillOpens(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	sample, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(s.Dir(), 0o700))
	require.NoError(t, os.WriteFile(s.File("3fa9c1d2"), sample, 0o600))
	require.NoError(t, s.Update("3fa9c1d2", func(*Entry) {}))
	stored, err := os.ReadFile(s.File("3fa9c1d2"))
	require.NoError(t, err)
	assert.JSONEq(t, string(sample), string(stored))
}

func TestARecordThatCannotBeReadIsNamedAndANewerOneIsLeftAlone(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	good, newer, torn := add(t, s, Entry{}), add(t, s, Entry{}), add(t, s, Entry{})
	const future = `{"version":2,"id":7}`
	require.NoError(t, os.WriteFile(s.File(newer), []byte(future), 0o600))
	require.NoError(t, os.WriteFile(s.File(torn), nil, 0o600))
	var warnings string
	entries, err := s.All(func(err error) { warnings += err.Error() })
	require.NoError(t, err)
	require.Len(t, entries, 1)
	assert.Equal(t, good, entries[0].ID)
	assert.Contains(t, warnings, newer+".json was written by a newer boxbuild")
	assert.Contains(t, warnings, torn+".json is damaged")

	require.ErrorIs(t, s.Update(newer, func(*Entry) {}), state.ErrNewer)
	age(t, s, newer, 2*MaxAge)
	age(t, s, torn, 2*MaxAge)
	s.Trim()
	kept, err := os.ReadFile(s.File(newer))
	require.NoError(t, err)
	assert.Equal(t, future, string(kept))
	assert.NoFileExists(t, s.File(torn))
}

func age(t *testing.T, s Store, id string, by time.Duration) {
	require.NoError(t, os.Chtimes(s.File(id), time.Time{}, time.Now().Add(-by)))
}

func TestTrimKeepsTheBounds(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	ended := func(dir string, ago time.Duration) string {
		id := add(t, s, Entry{End: time.Now(), Folders: []Folder{{Path: dir}}})
		age(t, s, id, ago)
		return id
	}
	expired, quiet, pushedOut := ended("/quiet", MaxAge+time.Hour), ended("/quiet", MaxAge-time.Hour), ended("/busy", time.Hour)
	running := add(t, s, Entry{Box: "sandbox", Folders: []Folder{{Path: "/busy"}}})
	age(t, s, running, 2*MaxAge)
	for range MaxPerWorkspace {
		ended("/busy", 0)
	}
	s.TrimIfDue()
	ids, err := s.ids()
	require.NoError(t, err)
	assert.Len(t, ids, MaxPerWorkspace+2)
	assert.Subset(t, ids, []string{quiet, running})
	assert.NotContains(t, ids, expired)
	assert.NotContains(t, ids, pushedOut)

	late := ended("/quiet", 2*MaxAge)
	s.TrimIfDue()
	assert.FileExists(t, s.File(late), "not again within the hour")
}

func TestUpdatesAtOnceLoseNothingAndStayBounded(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	id := add(t, s, Entry{Changes: &Changes{}})
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 15 {
				assert.NoError(t, s.Update(id, func(e *Entry) {
					for range 5 {
						e.EndExec(e.AddExec([]string{"true"}), new(0))
						e.Changes.Add("built", Added)
					}
				}))
			}
		})
	}
	writers.Wait()
	e := find(t, s, id)
	e.Changes.Add("lost", Deleted)
	assert.Equal(t, 300, e.ExecCount)
	require.Len(t, e.Execs, maxExecs)
	assert.Equal(t, 300, e.Execs[maxExecs-1].Number)
	assert.Equal(t, 301, e.Changes.Total())
	assert.Equal(t, []File{{"lost", Deleted}}, e.Changes.Files[maxFiles:])
}

func TestTally(t *testing.T) {
	s := In(state.Store(t.TempDir()))
	closed := Entry{Box: "box", Hosts: []Host{}, Tokens: &Tokens{}}
	first, tally := add(t, s, closed), s.Tally("box", "/log")
	tally.Add(Host{Host: "model:443", Reached: 1}, Tokens{Input: 10})
	tally.Add(Host{Host: "model:443", Reached: 1}, Tokens{Input: 1, Output: 5})
	tally.Add(Host{Host: "other:443", Refused: 1}, Tokens{})
	e := find(t, s, first)
	assert.Equal(t, []Host{{Host: "model:443", Reached: 2}, {Host: "other:443", Refused: 1}}, e.Hosts, "with no Close, as after a kill")
	assert.Equal(t, &Tokens{Input: 11, Output: 5}, e.Tokens)
	assert.Equal(t, "/log", e.GatewayLog)

	tally.Add(Host{Host: "other:443", Refused: 1}, Tokens{})
	second := add(t, s, closed)
	for i := range maxHosts + 50 {
		tally.Add(Host{Host: fmt.Sprint("flood", i), Refused: 1}, Tokens{})
	}
	s.Release("box")
	tally.Add(Host{Host: "model:443", Reached: 1}, Tokens{})
	require.NoError(t, tally.Close())
	assert.Equal(t, 2, find(t, s, first).Hosts[1].Refused)
	assert.Equal(t, []Host{{Host: OtherHosts, Refused: 50}, {Host: "model:443", Reached: 1}}, find(t, s, second).Hosts[maxHosts:])

	open := add(t, s, Entry{Box: "box", Tokens: &Tokens{}})
	tally.Add(Host{Host: "model:443", Reached: 1}, Tokens{Output: 3})
	assert.Nil(t, find(t, s, open).Hosts)
	assert.EqualValues(t, 3, find(t, s, open).Tokens.Output)
}

func TestMask(t *testing.T) {
	var m Mask
	for name, value := range map[string]string{
		"A": "abcdefgh", "B": "efghijkl", "LONG": "abcdefgh-and-more", "CI": "true", "DB_PASS": "x1", "EMPTY_KEY": "",
		"PASTED": "with-newline\n", "GIT_AUTHOR_NAME": "git",
	} {
		m.Add(name, value)
	}
	for input, want := range map[string]string{
		"curl -H 'Bearer abcdefgh'":        "curl -H 'Bearer ${A}'",
		"abcdefgh-and-more abcdefghijkl":   "${LONG} ${A}${B}",
		"git true -p x1 x12 with-newline.": "git true -p ${DB_PASS} x12 ${PASTED}.",
		"https://me:pw@host/a@b":           "https://***@host/a@b",
		"GH_TOKEN=gh1 N=2 --api-key='a b'": "GH_TOKEN=*** N=2 --api-key=***",
		"TOKEN=abcdefgh KEY=\"$OTHER\" ls": "TOKEN=${A} KEY=\"$OTHER\" ls",
	} {
		assert.Equal(t, want, m.Text(input))
	}
	words := m.Command([]string{strings.Repeat("é", maxCommand/2-2) + "abcdefgh-and-more", "a", "b"})
	assert.True(t, strings.HasSuffix(words[0], "é${LO…"), "the cut comes after the mask")
	assert.Equal(t, []string{"… (2 more words)"}, words[1:])
}
