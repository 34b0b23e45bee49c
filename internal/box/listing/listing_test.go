package listing

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
)

func TestUnchangedFoldersAreNotListedAgain(t *testing.T) {
	defer func(d time.Duration) { settleTime = d }(settleTime)
	settleTime = 20 * time.Millisecond
	root, store := t.TempDir(), state.Store(t.TempDir())
	change := func(script string) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = root
		require.NoError(t, cmd.Run())
		time.Sleep(2 * settleTime)
	}
	asked := 0
	marked := func() (dirs []string) {
		asked = 0
		names := make(chan string, 1000)
		found, complete := In(store).Tree(root, "key", func(name string) (string, bool) {
			names <- name
			return name, name == "mark"
		}).Walk()
		require.True(t, complete)
		asked = len(names)
		for _, f := range found {
			dirs = append(dirs, strings.TrimPrefix(f.Path, root+"/"))
		}
		return dirs
	}

	change(fmt.Sprintf("seq -f a/%%g %d | xargs mkdir -p; touch a/7/mark", worthSaving/folderCost))
	assert.Equal(t, []string{"a/7"}, marked())
	assert.Equal(t, []string{"a/7"}, marked())
	assert.Equal(t, keepsChangeTimes(root), asked == 0)

	// Putting the modification time back must not hide a new file.
	change("touch a/5/mark; touch -r a/4 a/5; mv a/7 moved; mv a/6 a/7; mkdir a/7/b; touch a/7/b/mark")
	assert.Equal(t, []string{"a/5", "a/7/b", "moved"}, marked())
}

func TestFoldersComeOutermostFirst(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, exec.Command("mkdir", "-p", root+"/a/b", root+"/c", root+"/skipped/d").Run())
	tree := In(state.Store(t.TempDir())).Tree(root, "", func(string) (string, bool) { return "", false })
	tree.Walk()
	assert.Equal(t, []string{root, root + "/a", root + "/c", root + "/a/b"}, slices.Collect(tree.Folders(func(name string) bool { return name == "skipped" })))
}

func TestTreesShareTheirFirstWalkOnly(t *testing.T) {
	root := t.TempDir()
	touch := func(name string) { require.NoError(t, exec.Command("touch", root+"/"+name).Run()) }
	marks := func(tree *Tree) (all []string) {
		found, _ := tree.Walk()
		for _, f := range found {
			all = append(all, f.Marks...)
		}
		return all
	}
	starting := func(letter string) Marker {
		return func(name string) (string, bool) { return strings.ToUpper(name), strings.HasPrefix(name, letter) }
	}
	source := Shared(state.Store(t.TempDir()), "", func(name string) bool { return name < "c" })
	touch("a1")
	touch("b1")
	assert.Equal(t, []string{"A1"}, marks(source.Tree(root, "a", starting("a"))))
	touch("b2")
	second := source.Take().Tree(root, "b", starting("b"))
	assert.Equal(t, []string{"B1"}, marks(second))
	assert.Equal(t, []string{"B1", "B2"}, marks(second))
	assert.Equal(t, []string{"B1", "B2"}, marks(source.Tree(root, "b", starting("b"))))
}
