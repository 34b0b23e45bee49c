package e2e

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// asksForClipboard asks on both outputs, and in pieces, and then copies.
const asksForClipboard = `printf 'A\033]52;c;?\007B\302\23552;c;?\302\234C\033]0'; sleep 0.1; printf '52;;?\033\\D\033]52;c;aGk=\007E\n'
	sleep 0.1; printf 'F\033]5522;type=read\033\\G\n' >&2`

// assertClipboardSafe reads a terminal's output up to the end of both lines.
func assertClipboardSafe(t *testing.T, terminal io.Reader) {
	t.Helper()
	var seen string
	for buffer := make([]byte, 4096); !strings.Contains(seen, "E\r") || !strings.Contains(seen, "G\r"); {
		n, err := terminal.Read(buffer)
		require.NoError(t, err, "after %q", seen)
		seen += string(buffer[:n])
	}
	assert.Contains(t, seen, "ABCD\x1b]52;c;aGk=\aE\r")
	assert.Contains(t, seen, "FG\r")
}

func TestABoxCannotReadTheClipboard(t *testing.T) {
	t.Parallel()
	u, dir := newSandboxUser(t), testbox.Workspace(t)
	u.up("w", "--network", "none", "--", "sh", "-c", asksForClipboard+"; sleep infinity")
	u.await("the log", func() bool { return strings.Contains(u.run("logs", "w").Stderr, "G") })

	for name, cmd := range map[string]*exec.Cmd{
		"run":               runIn(t, dir, "--network", "none", "sh", "-c", asksForClipboard),
		"run with no TTY":   runIn(t, dir, "--network", "none", "--tty=false", "sh", "-c", asksForClipboard),
		"exec":              u.command("exec", "w", "sh", "-c", asksForClipboard),
		"exec with no TTY":  u.command("exec", "--tty=false", "w", "sh", "-c", asksForClipboard),
		"logs of a sandbox": u.command("logs", "w"),
	} {
		t.Run(name, func(t *testing.T) {
			assertClipboardSafe(t, startOnTerminal(t, cmd).output)
			assert.NoError(t, cmd.Wait())
		})
	}
	t.Run("logs as JSON", func(t *testing.T) {
		cmd := u.command("logs", "--json", "w")
		assert.NotContains(t, startOnTerminal(t, cmd).until("type=read"), "\u009d52")
		assert.NoError(t, cmd.Wait())
	})
	t.Run("Go", func(t *testing.T) {
		master, terminal, err := pty.Open()
		require.NoError(t, err)
		defer func() { _ = master.Close() }()
		defer func() { _ = terminal.Close() }()
		_, err = u.api.Exec(t.Context(), "w", runtime.ExecOptions{
			Command: []string{"sh", "-c", asksForClipboard}, Streams: runtime.Streams{Stdout: terminal, Stderr: terminal},
		})
		require.NoError(t, err)
		assertClipboardSafe(t, master)
	})
	t.Run("a pipe gets every byte", func(t *testing.T) {
		want := testbox.Run(t, exec.Command("sh", "-c", asksForClipboard))
		got := testbox.Run(t, runIn(t, dir, "--network", "none", "sh", "-c", asksForClipboard))
		assert.Equal(t, want.Stdout, got.Stdout)
		assert.Contains(t, got.Stderr, want.Stderr)
	})
}
