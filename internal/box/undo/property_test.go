package undo

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"boxbuild/internal/fault"
)

// scramble makes a few changes among so few names that they run into each other.
func scramble(t *rapid.T, dir, label string) {
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3), func(names []string) string { return filepath.Join(names...) })
	for range rapid.IntRange(0, 6).Draw(t, label) {
		// A change that the tree does not allow is simply none.
		switch name := path.Draw(t, "path"); rapid.SampledFrom([]string{"write", "write", "folder", "remove", "link", "mode", "move"}).Draw(t, "change") {
		case "write":
			_ = root.MkdirAll(filepath.Dir(name), 0o755)
			_ = root.WriteFile(name, []byte(rapid.SampledFrom([]string{"", "1", "2", "33"}).Draw(t, "content")), 0o644)
		case "folder":
			_ = root.MkdirAll(name, 0o755)
		case "remove":
			_ = root.RemoveAll(name)
		case "link":
			_ = root.RemoveAll(name)
			_ = root.Symlink(path.Draw(t, "target"), name)
		case "mode":
			_ = root.Chmod(name, 0o700)
		case "move":
			_ = root.Rename(name, path.Draw(t, "target"))
		}
	}
}

func TestAnUndoAgreesWithItsModel(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		require.NoError(t, errors.Join(err, os.Mkdir(dir+"/work", 0o755)))
		s := sceneIn(t, dir+"/work", dir+"/state")
		scramble(t, s.dir, "before")
		before, id := s.files(), s.begin()
		scramble(t, s.dir, "box")
		after := s.files()
		s.end(id, time.Time{})
		scramble(t, s.dir, "later")
		now := s.files()

		plan, err := NewPlan(t.Context(), s.state, Options{Dir: s.dir}, s.warn)
		if maps.Equal(before, after) {
			require.ErrorIs(t, err, fault.ErrNotFound)
			return
		}
		require.NoError(t, err)
		named := strings.Join(s.lines(plan.Changes), "\n")
		overwrite := rapid.Bool().Draw(t, "overwrite")
		left := s.apply(plan, overwrite)
		undone := s.files()

		isDir := func(state string) bool { return strings.HasPrefix(state, "d") }
		for _, path := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(undone))) {
			// A folder may be made for a file that comes back, or stay for one that is new.
			forOthers := isDir(undone[path]) && (now[path] == "" || before[path] == "")
			if now[path] != after[path] && undone[path] != now[path] && !forOthers {
				require.True(t, overwrite, "%s: a later change was overwritten", path)
				require.Contains(t, named, " "+path+" changed since")
			}
			if before[path] != after[path] && undone[path] != before[path] && !forOthers {
				require.False(t, overwrite, "%s was not undone", path)
				require.Contains(t, strings.Join(left, "\n"), " "+path+" changed since")
			}
			require.Contains(t, []string{before[path], now[path]}, undone[path], path)
		}
		if maps.Equal(after, now) {
			require.Equal(t, before, undone)
		}
		if !maps.Equal(now, undone) {
			s.undo("")
			require.Equal(t, now, s.files(), "the undo of the undo")
		}
	})
}
