package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/fakeengine"
)

// deafCommand outlasts the keys and signals that reach it after a thaw.
const deafCommand = `trap '' INT TERM; echo ready; exec sleep 654`

// leaveFrozen freezes the engine under a command, and leaves it in each way.
func leaveFrozen(t *testing.T, proxy *fakeengine.Proxy, command func(script string) *exec.Cmd, next func()) {
	named := "Docker at " + proxy.Host + " does not answer"

	cmd := command(`printf '\033[?1049h'; ` + deafCommand)
	term := startOnTerminal(t, cmd)
	term.until("ready")
	thaw := proxy.Freeze()
	// More than the socket holds, as from a moving mouse.
	term.press(strings.Repeat("x", 1<<20) + "\x03\x03\x03")
	term.until("\x1b[?1049l")
	term.until(named)
	assert.EqualError(t, cmd.Wait(), "exit status 125")
	assert.Equal(t, term.settings, term.stty())
	thaw()
	next()

	var stderr strings.Builder
	cmd = command(deafCommand)
	cmd.Stderr = &stderr
	startRun(t, cmd)
	thaw = proxy.Freeze()
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "exit status 143")
	assert.Contains(t, stderr.String(), named)
	assert.Equal(t, 1, strings.Count(stderr.String(), "\n"), stderr.String())
	thaw()
	next()
}

func TestRunLeavesAFrozenEngine(t *testing.T) {
	t.Parallel()
	dir, proxy := testbox.Workspace(t), fakeengine.StartProxy(t, fakeengine.Disguise{})
	run := func(script string) *exec.Cmd {
		cmd := runIn(t, dir, "--network", "allowlist", "sh", "-c", script)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+proxy.Host)
		return cmd
	}
	leaveFrozen(t, proxy, run, func() {
		require.Len(t, runContainers(t, runEngine(t), dir), 1)
		testbox.Must(t, run("true"))
		assert.Empty(t, runContainers(t, runEngine(t), dir))
	})
}

func TestRunDoesNotWaitForItsFirstResize(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, testbox.Workspace(t), "--network", "none", "sh", "-c", "echo ready; exit 7")
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+fakeengine.StartProxy(t, fakeengine.Disguise{Hang: "resize"}).Host)
	startOnTerminal(t, cmd).until("ready")
	assert.EqualError(t, cmd.Wait(), "exit status 7")
}

func TestSandboxExecAndAttachLeaveAFrozenEngine(t *testing.T) {
	t.Parallel()
	proxy := fakeengine.StartProxy(t, fakeengine.Disguise{})
	u := newSandboxUserAt(t, proxy.Host)
	u.up("w")
	ended := func(pattern string) {
		u.await("the end of "+pattern, func() bool {
			return u.sh("w", `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ' | grep -c '`+pattern+`' || :`) == "0"
		})
	}
	leaveFrozen(t, proxy, func(script string) *exec.Cmd { return u.command("exec", "w", "sh", "-c", script) }, func() { ended("sleep 65[4]") })

	cmd := u.command("attach", "w")
	term := startOnTerminal(t, cmd)
	term.until("\x1b[?1049h")
	thaw := proxy.Freeze()
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	term.until("does not answer")
	assert.EqualError(t, cmd.Wait(), "exit status 143")
	assert.Equal(t, term.settings, term.stty())
	thaw()
	ended("opencode attac[h]")
}

func TestInterruptsAreTheCommandsWhileTheEngineAnswers(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, testbox.Workspace(t), "sh", "-c", `stty raw -echo; printf ready; head -c4 >/dev/null; sleep 4; printf alive`)
	term := startOnTerminal(t, cmd)
	term.until("ready")
	term.press("\x03\x03\x03\x03")
	term.until("alive")
	assert.NoError(t, cmd.Wait())
}
