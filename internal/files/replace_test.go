package files

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func noUnnamed(_, _ string) (*os.File, error) { return nil, errors.ErrUnsupported }

var ways = map[string]func(dir, label string) (*os.File, error){"unnamed": openUnnamed, "named": noUnnamed}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestAKillLeavesNothing(t *testing.T) {
	if way, dir, isChild := strings.Cut(os.Getenv("KILLED_WRITER"), ":"); isChild {
		if way == "folder" {
			made, _, err := TempDir(dir, "boxbuild-test-")
			require.NoError(t, errors.Join(err, os.WriteFile(made+"/part", nil, 0o600)))
		} else {
			p, err := create(dir+"/file", 0o644, ways[way])
			require.NoError(t, err)
			_, err = p.WriteString("new")
			require.NoError(t, err)
		}
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	for _, way := range []string{"unnamed", "named", "folder"} {
		dir := t.TempDir()
		for _, name := range []string{"file", "boxbuild-my-notes"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o644))
		}
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "KILLED_WRITER="+way+":"+dir)
		require.ErrorContains(t, child.Run(), "killed")
		if way == "unnamed" && runtime.GOOS == "linux" {
			assert.Len(t, namesIn(t, dir), 2)
		} else {
			assert.Len(t, namesIn(t, dir), 3)
		}
		require.NoError(t, Write(dir+"/other", nil, 0o644))
		assert.Equal(t, []string{"boxbuild-my-notes", "file", "other"}, namesIn(t, dir), way)
		old, _ := os.ReadFile(dir + "/file")
		assert.Equal(t, "old", string(old))
	}
}

func TestWhatIsInUseIsNotSwept(t *testing.T) {
	dir := t.TempDir()
	var writers errgroup.Group
	for _, way := range []string{"unnamed", "named", "unnamed", "named"} {
		writers.Go(func() error {
			for range 25 {
				p, err := create(dir+"/file", 0o640, ways[way])
				if err != nil {
					return err
				}
				folder, remove, err := TempDir(dir, "boxbuild-test-")
				if err != nil {
					return err
				}
				if err := errors.Join(p.CloseAtomicallyReplace(), p.Cleanup(), os.Mkdir(folder+"/x", 0o700), remove()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())
	assert.Equal(t, []string{"file"}, namesIn(t, dir))
	info, err := os.Stat(dir + "/file")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
}

func TestALinkIsReplacedAndNotFollowed(t *testing.T) {
	dir := t.TempDir()
	long := filepath.Join(dir, strings.Repeat("n", 255))
	require.NoError(t, os.Symlink("elsewhere", long))
	require.NoError(t, Write(long, []byte("new"), 0o644))
	assert.Equal(t, []string{filepath.Base(long)}, namesIn(t, dir))
	assert.ErrorContains(t, Write(dir+"/none/file", nil, 0o644), "/none/file: no such file")
}
