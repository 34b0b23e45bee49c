package e2e

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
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

func releasedBinary(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "release.tar"), fromRelease(t, release), 0o644))
	build := exec.Command("sh", "-ec", "tar -xf release.tar; go build -ldflags='-s -w' -o released ./cmd/boxbuild")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	testbox.Must(t, build)
	return filepath.Join(dir, "released")
}

// releasedImage has the release's programs in place of ours. Its own image would
// need .debs that the mirror may have dropped.
func releasedImage(t *testing.T) string {
	programs := base64.StdEncoding.EncodeToString(fromRelease(t, "--format=tar.gz", release+":llb/rootfs", "usr/local"))
	return spoiledBox(t, `rm -r /usr/local/libexec/boxbuild
		echo `+programs+` | base64 -d | tar -xz -C /
		grep -rl '^#!' /usr/local/libexec/boxbuild /usr/local/bin/git | xargs chmod +x`, "LABEL boxbuild.contract=1")
}

func TestASandboxOfTheReleaseKeepsItsGatewayAndServices(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	released, image := releasedBinary(t), releasedImage(t)
	u := newSandboxUser(t)
	u.env = append(u.env, egressEnv(t)...)
	u.env = u.withKey(firstKey).env
	p := newServiceTeam(t, fileService)
	p.env = u.env
	const command = `curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"; echo; exec sleep infinity`
	open := []string{"sandbox", "create", "open", "--image", image, "--no-services", "--provider-url", whichKey(t), "--max-tokens", "100"}
	for _, args := range [][]string{{"pins", "update"}, open, {"sandbox", "create", "w", "--network", "allowlist", "--image", image, "--", "sh", "-c", command}} {
		cmd := p.command(args...)
		cmd.Path = released
		testbox.Must(t, cmd)
	}

	// With a limit on tokens, an open sandbox has a gateway too.
	assert.Equal(t, runtime.NetworkOpen, sandboxJSON[runtime.Sandbox](u, "start", "open").Network)
	assert.Equal(t, "first", u.sh("open", askWhichKey))

	// A start that was interrupted is repeated.
	box := u.listed("w")
	_, err := u.engine.ContainerStart(t.Context(), box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	u.must("start", "w")
	assert.Equal(t, "start\nindex", u.sh("w", `curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"`))
	u.await("the command, which waits for the gateway", func() bool { return strings.HasSuffix(u.must("logs", "w"), "start\nindex") })
	server := closedServer(t)
	assert.Contains(t, testbox.Run(t, p.command("allow", "--sandbox", "w", "GET "+server)).Stderr, "earlier release")
	p.must("allow", "--sandbox", "w", server)
	assert.Equal(t, "welcome", u.sh("w", "curl -fsS "+server))
	u.must("stop", "w")
	assert.Equal(t, "sandbox w stopped", u.must("logs", "w", "--tail", "1"))
	assert.Empty(t, serviceContainers(t, box.ID, true))

	monitor := u.watch("monitor")
	u.awaitText(monitor, "monitoring")
	u.must("start", "w")
	assert.Equal(t, "start\nstart\nindex", u.sh("w", `curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"`))
	history := p.must("history", "--all", "--json")
	assert.Contains(t, history, "localhost:9000/starts")
	assert.NotContains(t, history, "await-relay")
	require.NoError(t, monitor.interrupt())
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
