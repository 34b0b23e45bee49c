package allow

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func refused(target string, entries ...string) gateway.Contact {
	return gateway.Contact{Target: target, Verdict: gateway.Refused, Reason: target + " is not allowed", Allow: entries}
}

func admitAll(...string) error { return nil }

func TestAGatewayGetsEachEntryOnceAndTheNextOneAll(t *testing.T) {
	box := Of(state.Store(t.TempDir()), "5a")
	for range 2 {
		var got []string
		f := box.Follow(func(entries ...string) error {
			got = append(got, entries...)
			return nil
		})
		for _, entries := range [][]string{{"a", "b"}, {"b", "c"}} {
			total, err := box.Add(t.Context(), entries)
			require.NoError(t, err)
			applied, rejected := box.AwaitApplied(t.Context(), total)
			require.True(t, applied)
			require.Empty(t, rejected)
		}
		require.NoError(t, f.Close())
		assert.Equal(t, []string{"a", "b", "c"}, got)
	}
}

func TestAnEntryThatTheGatewayRejectsHoldsUpNoOther(t *testing.T) {
	box := Of(state.Store(t.TempDir()), "5a")
	total, err := box.Add(t.Context(), []string{"a", "b"})
	require.NoError(t, err)
	f := box.Follow(func(entries ...string) error { return errors.New("not " + entries[0]) })
	_, rejected := box.AwaitApplied(t.Context(), total)
	assert.Equal(t, map[string]string{"a": "not a", "b": "not b"}, rejected)
	assert.EqualError(t, f.Close(), "not a")
}

func TestAQuietBoxLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	f := Of(state.Store(dir), "5a").Follow(admitAll)
	f.Note(gateway.Contact{Target: "a:443", Verdict: gateway.Allowed})
	require.NoError(t, f.Close())
	assert.NoDirExists(t, filepath.Join(dir, string(state.Allowed)))
}

func TestRefusalsAreCountedAndGoOnceAllowed(t *testing.T) {
	box := Of(state.Store(t.TempDir()), "5a")
	f := box.Follow(admitAll)
	for _, c := range []gateway.Contact{refused("a:80", "a"), refused("db", "db:PORT"), refused("a:443", "a"), refused("two:80", "two", "10.0.0.1"), refused("never:22")} {
		f.Note(c)
	}
	require.NoError(t, f.Close())
	counts := func() map[string]int {
		all, err := box.Refusals()
		require.NoError(t, err)
		byTarget := map[string]int{}
		for _, r := range all {
			byTarget[r.Target] = r.Count
		}
		return byTarget
	}
	assert.Equal(t, map[string]int{"a:443": 2, "db": 1, "two:80": 1, "never:22": 1}, counts())

	_, err := box.Add(t.Context(), []string{"a", "db:5432", "two"})
	require.NoError(t, err)
	require.NoError(t, box.Follow(admitAll).Close())
	assert.Equal(t, map[string]int{"two:80": 1, "never:22": 1}, counts())
}

func TestWhatABoxSendsIsBoundedAndPlain(t *testing.T) {
	box := Of(state.Store(t.TempDir()), "5a")
	f := box.Follow(admitAll)
	for i := range 3 * maxRefusals {
		f.Note(refused(fmt.Sprint(i, strings.Repeat("x", 10000)), strings.Repeat("x", 10000)))
	}
	f.Note(refused("last\x1b[2J", "last\x1b[2J"))
	require.NoError(t, f.Close())
	all, err := box.Refusals()
	require.NoError(t, err)
	require.Len(t, all, maxRefusals)
	for _, r := range all {
		assert.LessOrEqual(t, len(r.Target+r.Reason), 2*maxText)
		assert.NotContains(t, r.Target+r.Reason, "\x1b")
		assert.Empty(t, r.Allow)
	}
	assert.Contains(t, all[maxRefusals-1].Target, "last")

	var many []string
	for i := range maxEntries + 1 {
		many = append(many, fmt.Sprint("host", i))
	}
	_, err = box.Add(t.Context(), many)
	assert.ErrorIs(t, err, fault.ErrInvalid)
}

func TestOnlyTheFilesOfRunsThatHaveEndedAreSwept(t *testing.T) {
	store := state.Store(t.TempDir())
	lease, err := store.NewRunLease("engine")
	require.NoError(t, err)
	defer lease.Release()
	running, sandbox, ended := Of(store, lease.Name()), Of(store, "5a"), Of(store, state.RunPrefix+"ended")
	for _, box := range []Box{running, sandbox, ended} {
		_, err := box.Add(t.Context(), []string{"a"})
		require.NoError(t, err)
	}
	for i := range keptRuns + 5 {
		require.NoError(t, format.WriteUnsynced(Of(store, fmt.Sprint(state.RunPrefix, i)).path(statusSuffix), status{Version: 1}))
	}
	sweep(store)
	assert.FileExists(t, running.path(entriesSuffix))
	assert.FileExists(t, sandbox.path(entriesSuffix))
	assert.NoFileExists(t, ended.path(entriesSuffix))
	left, err := state.List(store.Path(state.Allowed), statusSuffix)
	require.NoError(t, err)
	assert.Len(t, left, keptRuns)
}

func TestAScopeEndsAtTheNextProject(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	top := files.RealPath(t.TempDir())
	in := func(path string) string { return filepath.Join(top, path) }
	for _, file := range []string{"shop/boxbuild.toml", "shop/src/x", "shop/inner/boxbuild.toml", "plain/sub/x"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(in(file)), 0o755))
		require.NoError(t, os.WriteFile(in(file), nil, 0o644))
	}
	shop, err := ScopeOf(in("shop/src"))
	require.NoError(t, err)
	plain, err := ScopeOf(in("plain/sub"))
	require.NoError(t, err)
	for folder, want := range map[string][3]bool{
		"shop": {true, true, false}, "shop/src": {true, true, false}, "shop/inner": {}, ".": {false, true, true}, "plain": {false, false, true},
	} {
		assert.Equal(t, want, [3]bool{shop.HasRun(in(folder)), shop.HasSandbox([]string{in(folder)}, ""), plain.HasRun(in(folder))}, folder)
	}
	assert.True(t, shop.HasSandbox(nil, in("shop")))
	assert.False(t, plain.HasSandbox(nil, ""))
}
