package e2e

import (
	"encoding/base64"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// release is the commit of the last release. Its images have a script for each of the helper's jobs.
const release = "9bbc65d60d9a88b88dedd1a34295a89a50a720ea"

func fromRelease(t *testing.T, args ...string) []byte {
	cmd := exec.Command("git", append([]string{"archive"}, args...)...)
	cmd.Dir = testbox.Root(t)
	archive, err := cmd.Output()
	require.NoError(t, err, "this test needs the commit %s: git fetch --unshallow", release)
	return archive
}

// releasedImage has the release's programs in place of ours. Its own image would
// need .debs that the mirror may have dropped.
func releasedImage(t *testing.T) string {
	programs := base64.StdEncoding.EncodeToString(fromRelease(t, "--format=tar.gz", release+":llb/rootfs", "usr/local"))
	return spoiledBox(t, `rm -r /usr/local/libexec/boxbuild
		echo `+programs+` | base64 -d | tar -xz -C /
		grep -rl '^#!' /usr/local/libexec/boxbuild /usr/local/bin/git | xargs chmod +x`, "LABEL boxbuild.contract=1")
}

func TestAnImageOfTheReleaseRunsUnlessTheBoxNeedsTheHelper(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	image := releasedImage(t)
	u, dir := newSandboxUser(t), testbox.Workspace(t)
	flags, addresses := publishEchoServers(t)
	server := runIn(t, dir, append(flags, "--image", image, "--network", "open", "python3", "-c", echoServers)...)
	startRun(t, server)
	echoes(t, addresses[0], "hello")
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, server.Wait(), "exit status 143")

	const wayOut = "made by an older boxbuild.*boxbuild image"
	assert.Regexp(t, wayOut, testbox.Run(t, egressRun(t, dir, "--image", image, "touch", "ran")).Stderr)
	assert.NoFileExists(t, filepath.Join(dir, "ran"))
	assert.Regexp(t, wayOut, u.run("create", "w", "--image", image).Stderr)
	assert.Empty(t, u.listed("w").ID)
}
