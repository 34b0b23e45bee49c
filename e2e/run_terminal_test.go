package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// runTerminal is a pseudo-terminal with a command on it.
type runTerminal struct {
	t             *testing.T
	master, slave *os.File
	output        *bufio.Reader
	settings      string // as they were before the command
}

func startOnTerminal(t *testing.T, cmd *exec.Cmd) *runTerminal {
	t.Helper()
	master, slave, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = slave.Close(), master.Close() })
	require.NoError(t, pty.Setsize(master, &pty.Winsize{Rows: 33, Cols: 111}))

	term := &runTerminal{t: t, master: master, slave: slave, output: bufio.NewReader(master)}
	term.settings = term.stty()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, cmd.Start())
	// A read of the master ends only when nobody holds the other side.
	watchdog := time.AfterFunc(3*time.Minute, func() { _, _ = slave.Close(), cmd.Process.Kill() })
	t.Cleanup(func() { watchdog.Stop() })
	return term
}

// until returns the output up to and with want.
func (r *runTerminal) until(want string) string {
	r.t.Helper()
	var seen strings.Builder
	for !strings.HasSuffix(seen.String(), want) {
		b, err := r.output.ReadByte()
		require.NoError(r.t, err, "waiting for %q after %q", want, seen.String())
		seen.WriteByte(b)
	}
	return seen.String()
}

func (r *runTerminal) press(keys string) {
	_, err := r.master.WriteString(keys)
	require.NoError(r.t, err)
}

func TestRunOnATerminal(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, testbox.Workspace(t), "-e", "TERM=xterm-of-tomorrow", "sh", "-c", `stty size; echo $TERM
		while [ "$(stty size)" = "33 111" ]; do sleep 0.1; done; stty size
		stty raw -echo; printf key:; head -c1 | od -An -tx1; stty sane
		printf '\033[?1049h\033[?25l'; exec sh -c 'echo asleep; exec sleep 600'`)
	term := startOnTerminal(t, cmd)
	assert.Equal(t, "33 111\r\n", term.until("\n"))
	assert.Equal(t, "xterm-256color\r\n", term.until("\n"))
	assert.NotEqual(t, term.settings, term.stty(), "raw mode")

	require.NoError(t, pty.Setsize(term.master, &pty.Winsize{Rows: 44, Cols: 122}))
	assert.Equal(t, "44 122\r\n", term.until("\n"))

	term.until("key:")
	term.press("\x10") // Ctrl-P, the first of docker's detach keys
	assert.Contains(t, term.until("asleep"), " 10")

	// Stopped, the command would never take the Ctrl-C.
	term.press("\x1a")
	term.until("^Z")
	term.press("\x03")
	term.until("\x1b[?1049l\x1b[?25h")
	assert.EqualError(t, cmd.Wait(), "exit status 130")
	assert.Equal(t, term.settings, term.stty())
}

func TestRunHonoursRedirectionsOnATerminal(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, testbox.Workspace(t), "sh", "-c", "echo out; echo err >&2")
	cmd.Path, cmd.Args = "/bin/bash", append([]string{"bash", "-mc", `
		"$@" 2>errors; "$@" >background 2>&1 & wait $!
		echo "[$?" $(cat errors) / $(sort background) "]"`, "-"}, cmd.Args...)
	term := startOnTerminal(t, cmd)
	assert.Equal(t, "out\r\n", term.until("\n"))
	term.until("[0 err / err out ]")
	assert.NoError(t, cmd.Wait())
}

func (r *runTerminal) stty() string { return ttySettings(r.t, r.slave) }
