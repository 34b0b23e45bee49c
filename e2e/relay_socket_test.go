package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestARunsRelayComesToASocketThatTakesNoOther(t *testing.T) {
	t.Parallel()
	// This is longer than a socket's path can be.
	state := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	cmd := egressRun(t, testbox.Workspace(t), "--user", "4321", "sh", "-c", `
		trap 'curl -sS "$PIP_INDEX_URL/"; echo; pgrep -cf "[d]ial /mnt"; exit 0' INT
		curl -fso /dev/null "$PIP_INDEX_URL/"
		python3 -c 'import errno, socket; assert socket.socket(socket.AF_UNIX).connect_ex("/mnt/boxbuild/relay/socket") == errno.ECONNREFUSED' || exit
		echo ready
		while :; do sleep 0.1; done`)
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+state)
	stdout := startRun(t, cmd)

	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	for _, want := range []string{"index\n", "1\n"} {
		line, err := stdout.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, want, line, "Ctrl-C must not reach the relay")
	}
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(filepath.Join(state, "boxbuild", "relays-v1"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestARelayThatDoesNotComeToTheSocketIsStartedByAnExec(t *testing.T) {
	t.Parallel()
	image := spoiledBox(t, `sed -i 's/helper dial/helper no-such-verb/' /usr/local/libexec/boxbuild/entrypoint`)
	assert.Equal(t, "index", testbox.Must(t, egressRun(t, testbox.Workspace(t), "--image", image, "sh", "-c", `curl -sS "$PIP_INDEX_URL/"`)))
}
