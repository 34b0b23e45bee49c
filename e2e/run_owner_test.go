package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// chownThroughEngine gives a folder to anyone, whoever runs the tests.
func chownThroughEngine(t *testing.T, dir, owner string) {
	t.Helper()
	chown := func(owner string) {
		if os.Geteuid() == 0 {
			testbox.Must(t, exec.Command("chown", "-R", owner, dir))
			return
		}
		testbox.Must(t, exec.Command("docker", "run", "--rm", "--user=0", "--entrypoint=chown",
			`--mount=type=bind,target=/w,"source=`+dir+`"`, testbox.Image(t), "-R", owner, "/w"))
	}
	chown(owner)
	t.Cleanup(func() { chown(fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())) })
}

func runFileOwner(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
}

func TestRunAsAnyOwner(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	for _, owner := range []string{"501:20", "1000:1000", "1234:1234"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(testbox.Workspace(t), "a, b:c")
			require.NoError(t, os.Mkdir(dir, 0o755))
			chownThroughEngine(t, dir, owner)

			got := runReport(t, runIn(t, dir, "-e", "GIT_USER_NAME=A", "-e", "GIT_USER_EMAIL=a@example.com"), `set -e
				echo whoami=$(whoami) $(id -gn) $(python3 -c 'import os, pwd; print(pwd.getpwuid(os.getuid()).pw_dir)')
				echo stray=$(ls -A)
				git init -q . && touch file && git add file && git commit -qm first
				opencode debug paths >/dev/null && ssh -G example.com >/dev/null`)
			assert.Equal(t, map[string]string{"whoami": "box box /home/box", "stray": ""}, got)
			assert.Equal(t, owner, runFileOwner(t, filepath.Join(dir, "file")))
		})
	}
}

func TestRunOnRootsWorkspace(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	dir := filepath.Join(testbox.Workspace(t), "it's mine")
	require.NoError(t, os.Mkdir(dir, 0o755))
	for _, name := range []string{".gitkeep", "work.py"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	chownThroughEngine(t, dir, "0:0")

	out := testbox.Run(t, runIn(t, dir, "true"))
	assert.Equal(t, 125, out.Code)
	assert.Contains(t, out.Stderr, "--user 0")
	assert.Regexp(t, `chown -R \d+:\d+ '/.*/it'\\''s mine'`, out.Stderr)
	assert.Equal(t, "0:0", runFileOwner(t, dir))

	assert.Equal(t, "root\nCapEff:\t0000000000000000",
		testbox.Must(t, runIn(t, dir, "--user", "0", "sh", "-c", "whoami && grep CapEff /proc/self/status && rm work.py && touch ~/.cache/x")))

	// Only root can hand the folder over, now that it is empty.
	out = testbox.Run(t, runIn(t, dir, "sh", "-c", "touch new ~/.cache/x"))
	if os.Geteuid() != 0 {
		assert.Contains(t, out.Stderr, "sudo chown")
		return
	}
	require.Zero(t, out.Code, out.Stderr)
	assert.Equal(t, "1000:1000", runFileOwner(t, filepath.Join(dir, "new")))
}
