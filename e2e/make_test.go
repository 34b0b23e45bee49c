package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// onPrivateMachine runs a script in the checkout, with /run and the daemons'
// folders taken from disk. When it ends, all that it started is killed, and
// their sockets and pid files stay there.
func onPrivateMachine(t *testing.T, disk, script string) testbox.Outcome {
	const boot = `for dir in /run /var/lib/docker /var/lib/buildkit /var/log; do
		mkdir -p "$0$dir" "$dir"; mount --bind "$0$dir" "$dir"
	done
	ip link set lo up
	unset DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST CONTAINER_CONNECTION BUILDKIT_HOST MAKEFLAGS MAKELEVEL
	`
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", boot+script, disk)
	cmd.Dir, cmd.Env = testbox.Root(t), append(os.Environ(), "DOCKER_CONFIG="+disk)
	out := testbox.Run(t, cmd)
	require.Zero(t, out.Code, "%s\n%s", out.Stdout, out.Stderr)
	return out
}

func TestMakeSetupStartsTheDaemonsAndRecoversFromACrash(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	disk := daemons.PublicDir(t)
	const script = `make setup
		echo again >&2
		make setup
		curl -fsS --unix-socket /var/run/docker.sock http://engine/_ping
		`
	const said = "setup: starting dockerd\nsetup: starting buildkitd\nagain\n"
	workers := daemons.Tool(t, "buildctl") + " debug workers"

	require.Equal(t, said, onPrivateMachine(t, disk, script+workers).Stderr)

	// After a restart, the numbers in the pid files may be other processes'.
	for _, stale := range []string{"run/docker.pid", "run/docker/containerd/containerd.pid"} {
		require.FileExists(t, filepath.Join(disk, stale))
		require.NoError(t, os.WriteFile(filepath.Join(disk, stale), []byte("1"), 0o644))
	}
	require.FileExists(t, filepath.Join(disk, "run/buildkit/buildkitd.sock"))
	require.Equal(t, said, onPrivateMachine(t, disk, script+workers).Stderr)
}

func TestMakeSetupGivesAnOrdinaryUserTheCommand(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	disk := daemons.PublicDir(t)
	out := onPrivateMachine(t, disk, `cp -R scripts go.mod "$0"; chmod -R a+rX "$0/scripts" "$0/go.mod"; cd "$0"
		as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups scripts/setup.sh daemons && exit 1 || :; }
		as_nobody
		cd "$OLDPWD"; BUILDKIT_HOST=unix:///elsewhere make setup; cd "$0"
		as_nobody`)
	require.Contains(t, out.Stderr, "start Docker, then try again: sudo dockerd")
	require.Contains(t, out.Stderr, "sudo usermod -aG docker nobody")
}
