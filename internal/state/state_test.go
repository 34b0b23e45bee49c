package state

import (
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func TestTheDocsListEachFolder(t *testing.T) {
	source, err := parser.ParseFile(token.NewFileSet(), "folders.go", nil, 0)
	require.NoError(t, err)
	var inCode, inDocs []string
	for node := range ast.Preorder(source) {
		if literal, ok := node.(*ast.BasicLit); ok {
			inCode = append(inCode, strings.Trim(literal.Value, `"`))
		}
	}
	docs, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(docs), "## The state folder\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(section, -1) {
		inDocs = append(inDocs, row[1])
	}
	require.NotEmpty(t, inCode)
	assert.ElementsMatch(t, inCode, inDocs)
}

type note struct {
	Version int
	Text    string
}

var notes = Format{Version: 2, MaxSize: 100, Repair: "delete it"}

func TestARecordIsReadOrRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note")
	var n note
	assert.True(t, files.Absent(notes.Read(path, &n, &n.Version)))
	for content, want := range map[string]error{
		`{"Version":1}`:              nil,
		`{"Version":2}`:              nil,
		`{"Version":3}`:              ErrNewer,
		`{"Version":3,"Text":[1,2]}`: ErrNewer,
		`{"Version":2,"Text":[1,2]}`: ErrDamaged,
		`{"Version":2`:               ErrDamaged,
		`{}`:                         ErrDamaged,
		``:                           ErrDamaged,
		strings.Repeat(" ", 101):     files.ErrTooLarge,
	} {
		require.NoError(t, WriteFile(path, []byte(content)))
		var n note
		assert.ErrorIs(t, notes.Read(path, &n, &n.Version), want, content)
	}
	assert.EqualError(t, notes.Damaged("f"), "f is damaged; delete it")
}

func TestRecordsAreWrittenListedAndRemoved(t *testing.T) {
	store := Store(filepath.Join(t.TempDir(), "new"))
	path := func(name string) string { return store.Path(History, name+".json") }
	list := func() []string {
		names, err := List(store.Path(History), ".json")
		require.NoError(t, err)
		return names
	}
	assert.Empty(t, list())
	require.NoError(t, notes.Create(path("a"), note{1, "first"}))
	require.ErrorIs(t, notes.Create(path("a"), note{1, "second"}), fs.ErrExist)
	require.NoError(t, notes.Write(path("b"), note{1, "first"}))
	require.NoError(t, notes.WriteUnsynced(path("b"), note{2, "second"}))
	for name, want := range map[string]note{"a": {1, "first"}, "b": {2, "second"}} {
		var n note
		require.NoError(t, notes.Read(path(name), &n, &n.Version))
		assert.Equal(t, want, n)
	}
	left, err := os.ReadDir(store.Path(History))
	require.NoError(t, err)
	assert.Len(t, left, 2, "no draft stays")

	require.NoError(t, WriteFile(path(".half-written"), nil))
	require.NoError(t, Remove(path("a"), path("missing")))
	assert.Equal(t, []string{"b"}, list())
}

func TestAStoreThatCannotBeWrittenNamesTheWayOutOnce(t *testing.T) {
	store := Store(os.DevNull)
	_, lockErr := Lock{Path: store.Path(Clones, "lock")}.Try()
	_, leaseErr := store.NewRunLease("engine")
	for _, err := range []error{lockErr, leaseErr, WriteFile(store.Path(HiddenFiles), nil), notes.WriteUnsynced(store.Path(History, "a"), 1)} {
		require.ErrorIs(t, err, ErrUnwritable)
		assert.Equal(t, 1, strings.Count(Unwritable(err).Error(), "XDG_STATE_HOME"))
	}
}

func TestAJobIsDueOncePerInterval(t *testing.T) {
	stamp := filepath.Join(t.TempDir(), "stamp")
	assert.Equal(t, []bool{true, false}, []bool{Due(stamp, time.Hour), Due(stamp, time.Hour)})
	require.NoError(t, os.Chtimes(stamp, time.Time{}, time.Now().Add(-2*time.Hour)))
	assert.Equal(t, []bool{true, false}, []bool{Due(stamp, time.Hour), Due(stamp, time.Hour)})
}

func TestSharedLocksExcludeOnlyAnExclusiveOne(t *testing.T) {
	exclusive := Lock{Path: filepath.Join(t.TempDir(), "new", "lock")}
	shared := Lock{Path: exclusive.Path, Shared: true}
	first, err := shared.Try()
	require.NoError(t, err)
	second, err := shared.Wait(t.Context())
	require.NoError(t, err)
	assert.False(t, exclusive.Held())
	first()
	_, err = exclusive.Try()
	require.ErrorIs(t, err, ErrLocked)
	second()

	unlock, err := exclusive.Try()
	require.NoError(t, err)
	assert.True(t, exclusive.Held())
	_, err = shared.Try()
	require.ErrorIs(t, err, ErrLocked)
	unlock()
	assert.NoFileExists(t, exclusive.Path)
}

func TestALockExcludesThoughEachHolderRemovesItsFile(t *testing.T) {
	lock := Lock{Path: filepath.Join(t.TempDir(), "lock")}
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 100 {
				unlock, err := lock.Wait(t.Context())
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, 1, holders.Add(1))
				time.Sleep(10 * time.Microsecond)
				holders.Add(-1)
				unlock()
			}
		})
	}
	all.Wait()
	assert.NoFileExists(t, lock.Path)
}

func TestACancelledWaitLeavesTheLockFree(t *testing.T) {
	lock := Lock{Path: filepath.Join(t.TempDir(), "lock"), KeepFile: true}
	unlock, err := lock.Try()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = lock.Wait(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.False(t, errors.Is(err, ErrUnwritable))
	unlock()
	// The abandoned wait gets the lock at some point among these, and must give it back.
	for range 20 {
		time.Sleep(time.Millisecond)
		unlock, err = lock.Wait(t.Context())
		require.NoError(t, err)
		unlock()
	}
	assert.FileExists(t, lock.Path)
}
