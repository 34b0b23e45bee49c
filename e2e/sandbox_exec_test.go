package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

func TestSandboxExec(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.up("w", "--memory", "64m", "--user", "1234", "-e", "FROM_CREATE=1")
	awaitGone := func(pattern string) {
		t.Helper()
		u.await(pattern+" to end", func() bool { return u.run("exec", "w", "pgrep", "-fx", pattern).Code == 1 })
	}

	assert.Equal(t, testbox.Outcome{Stdout: "box 1 2 /tmp -q\n", Stderr: "err\n", Code: 7},
		u.run("exec", "-e", "A=2", "w", "-w", "/tmp", "sh", "-c", `echo $(whoami) $FROM_CREATE $A $PWD $0; echo err >&2; exit 7`, "-q"))
	assert.Contains(t, u.refused(127, "exec", "w", "--", "no-such-tool"), "not found")
	assert.Contains(t, u.refused(126, "exec", "w", "/etc/passwd"), "denied")
	assert.Contains(t, u.refused(126, "exec", "-w", "nowhere", "w", "true"), "/workspace/nowhere: no such folder")
	assert.Contains(t, u.refused(125, "exec", "other", "true"), "has no sandbox")
	assert.Contains(t, u.refused(2, "attach", "w"), "needs a terminal")

	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	cat := u.command("exec", "w", "cat")
	cat.Stdin = bytes.NewReader(data)
	assert.True(t, testbox.Run(t, cat).Stdout == string(data), "binary input comes back unchanged")

	captured := u.run("exec", "--json", "w", "sh", "-c", "echo out; echo err >&2; kill -9 $$")
	assert.Equal(t, 137, captured.Code)
	assert.JSONEq(t, `{"version":1,"stdout":"out\n","stderr":"err\n","exitCode":137,"oomKilled":false}`, captured.Stdout)

	// The sandbox outlives a command that the memory limit kills.
	assert.Contains(t, u.refused(137, "exec", "w", "python3", "-c", "b'x' * 2**28"), "larger --memory")
	assert.Positive(t, sandboxJSON[runtime.Snapshot](u, "inspect", "w").Health.OOMKills)

	flood, err := u.api.Output(t.Context(), "w", runtime.ExecOptions{Command: []string{"yes", "flood"}})
	assert.ErrorIs(t, err, runtime.ErrOutputLimit)
	assert.Equal(t, runtime.MaxOutput, len(flood.Stdout))
	awaitGone("yes flood")

	// Ctrl-C with no terminal. The first line also shows that output is streamed.
	interrupted := u.command("exec", "w", "sh", "-c", "echo ready; sleep 601; :")
	startRun(t, interrupted)
	u.await("the sleep", func() bool { return u.run("exec", "w", "pgrep", "-fx", "sleep 601").Code == 0 })
	require.NoError(t, interrupted.Process.Signal(syscall.SIGINT))
	assert.EqualError(t, interrupted.Wait(), "exit status 130")
	awaitGone("sleep 601")

	// A cancelled context ends even children that ignore SIGTERM, and no bystander.
	u.sh("w", "setsid sleep 602 >/dev/null 2>&1 &")
	ctx, cancel := context.WithCancel(t.Context())
	output, writer := io.Pipe()
	go func() { _, _ = output.Read(make([]byte, 99)); cancel() }()
	_, err = u.api.Exec(ctx, "w", runtime.ExecOptions{
		Command: []string{"env", "-i", "/bin/sh", "-c", `trap "" TERM; sleep 603 & echo ready; wait`}, Streams: runtime.Streams{Stdout: writer},
	})
	assert.ErrorIs(t, err, context.Canceled)
	awaitGone("sleep 603")
	u.must("exec", "w", "pgrep", "-fx", "sleep 602")

	// As in 'exec yes | head -1'.
	piped := u.command("exec", "w", "yes", "ready")
	pipe, err := piped.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, piped.Start())
	_, err = pipe.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, pipe.Close())
	assert.EqualError(t, piped.Wait(), "exit status 141")
	awaitGone("yes ready")

	onTerminal := u.command("exec", "w", "sh", "-c", `stty size
		while [ "$(stty size)" = "33 111" ]; do sleep 0.1; done; stty size; exec sleep 604`)
	term := startOnTerminal(t, onTerminal)
	assert.Equal(t, "33 111\r\n", term.until("\n"))
	require.NoError(t, pty.Setsize(term.master, &pty.Winsize{Rows: 44, Cols: 122}))
	assert.Equal(t, "44 122\r\n", term.until("\n"))
	term.press("\x03")
	assert.EqualError(t, onTerminal.Wait(), "exit status 130")
	assert.Equal(t, term.settings, term.stty())

	// What people do to tidy up must not end the sandbox.
	u.run("exec", "w", "pkill", "-f", "sleep|python")
	u.sh("w", "rm -rf /tmp/* /tmp/.[a-z]*")
	assert.Equal(t, "box", u.sh("w", "whoami"))
}

// A script must not get to its next line because its child was signalled first.
func TestSandboxExecSignalsAScriptWithItsChildren(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.up("w")
	// The first loop uses up process ids, so that the children's sort before the
	// script's. The last sleep is in a process group of its own.
	script := u.command("exec", "w", "sh", "-c", `while [ "$(sh -c 'echo $$')" -lt 100 ]; do :; done
		bash -c 'for i in {1..40}; do sleep 605 & done; set -m; sleep 605 & echo ready; wait'
		echo went on`)
	stdout := startRun(t, script)
	require.NoError(t, script.Process.Signal(syscall.SIGTERM))
	rest, err := io.ReadAll(stdout)
	require.NoError(t, err)
	assert.Empty(t, string(rest))
	assert.EqualError(t, script.Wait(), "exit status 143")
	u.await("the children to end", func() bool { return u.run("exec", "w", "pgrep", "-fx", "sleep 605").Code == 1 })
}

func TestSandboxLogsAndGrace(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.up("w", "--", "sh", "-c", `trap : TERM; seq 150; while :; do sleep 0.1; done 2>/dev/null`)
	u.await("the output", func() bool { return u.must("logs", "w", "--tail", "1") == "150" })
	assert.Equal(t, "51", strings.Fields(u.must("logs", "w"))[0])
	assert.True(t, strings.HasPrefix(u.must("logs", "w", "--tail", "all"), "sandbox w started\n1\n"))
	assert.Empty(t, u.must("logs", "w", "--tail", "0"))

	follower := u.watch("logs", "w", "--follow", "--json", "-n", "1")
	u.awaitText(follower, "150")
	u.sh("w", "echo oops >/proc/1/fd/2")
	u.awaitText(follower, "oops")
	assert.Equal(t, "w: stopped (requested)", u.must("stop", "w", "--grace", "1"))
	require.NoError(t, follower.cmd.Wait(), "following ends with the sandbox")
	var lines []string
	for line := range strings.Lines(follower.String()) {
		var entry struct{ Stream, Text string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry))
		lines = append(lines, fmt.Sprint(entry))
	}
	assert.Equal(t, []string{"{stdout 150\n}", "{stderr oops\n}"}, lines)

	// Destroy does not wait out the grace of a stop.
	u.must("start", "w")
	u.await("the trap", func() bool { return strings.Count(u.must("logs", "w", "-n", "all"), "150") == 2 })
	u.sh("w", `setsid sh -c 'trap "echo stopping >/proc/1/fd/1; sleep 9999" TERM; : >/tmp/set; while :; do sleep 0.1; done' >/dev/null 2>&1 &
		until [ -e /tmp/set ]; do sleep 0.05; done`)
	stop := u.watch("stop", "w", "--grace", "1h")
	u.await("the stop", func() bool { return strings.Contains(u.must("logs", "w"), "stopping") })
	u.must("destroy", "w")
	assert.NoError(t, stop.cmd.Wait())
}

func TestSandboxExecTimeout(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.up("w")
	u.sh("w", "setsid sleep 700 >/dev/null 2>&1 &")
	assert.Equal(t, testbox.Outcome{Stdout: "done\n", Code: 3}, u.run("exec", "--timeout", "1h", "w", "sh", "-c", "echo done; exit 3"))

	// Its children ignore SIGTERM, drop their environment, or leave the session. A busy
	// machine may not have started them all in time, so the limit grows until it has.
	const script = `trap "" TERM; env -i /bin/sleep 701 & (setsid sh -c 'touch /tmp/left; exec sleep 702' &)
		until rm /tmp/left 2>/dev/null; do sleep 0.01; done; echo started; exec sleep 703`
	var printed struct {
		Stdout   string
		ExitCode int
		Error    struct{ Code, Message string }
	}
	for seconds := 2; printed.Stdout != "started\n"; seconds *= 2 {
		require.Less(t, seconds, 200)
		out := u.run("exec", "w", "--json", "--timeout", fmt.Sprint(seconds), "sh", "-c", script)
		require.Equal(t, 124, out.Code, out.Stderr)
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &printed))
		assert.Contains(t, out.Stderr, "raise --timeout")
	}
	assert.Equal(t, 124, printed.ExitCode)
	assert.Equal(t, "timeout", printed.Error.Code)
	u.await("its processes to end", func() bool { return u.run("exec", "w", "pgrep", "-f", "sleep 70[123]$").Code == 1 })
	u.must("exec", "w", "pgrep", "-fx", "sleep 700")

	assert.Contains(t, u.refused(124, "exec", "--timeout", "0.3", "w", "sleep", "704"), "did not finish in 300ms")
	assert.Contains(t, u.refused(2, "exec", "--timeout", "soon", "w", "true"), "write a time such as")
	assert.Contains(t, u.refused(125, "exec", "--timeout", "1h", "other", "true"), "has no sandbox")

	// The time can run out before the command has started.
	result, err := u.api.Exec(t.Context(), "w", runtime.ExecOptions{Command: []string{"sleep", "705"}, Timeout: 1})
	assert.ErrorIs(t, err, runtime.ErrTimeout)
	assert.Equal(t, 124, result.ExitCode)
	assert.Equal(t, "ExecOptions.Timeout", runtime.SettingOf(err))
	_, err = u.api.Exec(t.Context(), "w", runtime.ExecOptions{Command: []string{"true"}, Timeout: -1})
	assert.ErrorIs(t, err, runtime.ErrInvalid)
}
