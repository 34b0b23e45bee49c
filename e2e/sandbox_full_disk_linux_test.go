package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/runtime"
)

func TestSandboxOnAFullStateDisk(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	const size = 1 << 20
	dir := filepath.Join(u.state, "boxbuild", "sandboxes")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"), "this test mounts a tmpfs, which needs root")
	t.Cleanup(func() {
		for _, id := range []string{"big", "doomed"} {
			_, _ = u.api.Destroy(context.Background(), id, runtime.DestroyOptions{})
		}
		assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	big, doomed := u.up("big", "--disk", "1m"), u.up("doomed")
	u.sh("big", "head -c 2M /dev/urandom >a")

	// The log's last block must be full too. JSON allows spaces before a line's end.
	segment := filepath.Join(dir, "log", "events-0000000000000001.jsonl")
	content, err := os.ReadFile(segment)
	require.NoError(t, err)
	padding := bytes.Repeat([]byte(" "), os.Getpagesize()-len(content)%os.Getpagesize())
	require.NoError(t, os.WriteFile(segment, append(append(bytes.TrimSpace(content), padding...), '\n'), 0o600))
	filler := filepath.Join(dir, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, size), 0o600), syscall.ENOSPC)

	assert.Regexp(t, `"big" is not running \(over its disk limit.*too full to record`, u.run("inspect", "big").Stderr)
	assert.False(t, u.containerOf(big).Container.State.Running)
	assert.Contains(t, u.listed("big").Error, "over its disk limit")
	assert.Contains(t, u.refused(1, "start", "big"), "free some space")
	assert.Contains(t, u.refused(1, "create", "new"), `"new" was not created`)
	assert.Contains(t, u.refused(1, "stop", "doomed", "--grace", "0", "--reason", "why"), "has stopped (why), but the disk is too full")
	assert.Contains(t, u.refused(1, "destroy", "doomed"), "was destroyed and its container is gone")
	assert.Zero(t, u.listed(doomed.WorkspaceID))

	require.NoError(t, os.Remove(filler))
	box := u.listed("big")
	assert.Equal(t, runtime.StatusError, box.Status)
	assert.Contains(t, box.Error, "over its disk limit")
	u.must("destroy", "big")
	events := u.events()
	assert.Equal(t, "created started error destroyed", story(events, "big"))
	assert.Equal(t, "created started destroyed", story(events, "doomed"))
	assert.Empty(t, story(events, "new"))
	u.assertNothingLeft(events)
}
