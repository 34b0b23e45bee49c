package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

// tuiOutput is all that a terminal has been sent.
type tuiOutput struct{ testbox.Buffer }

var cursorMove = regexp.MustCompile(`\x1b\[(\d+);\d+H`)

// lowestRow is the last row that has been drawn on.
func (o *tuiOutput) lowestRow() (lowest int) {
	for _, move := range cursorMove.FindAllStringSubmatch(o.String(), -1) {
		row, _ := strconv.Atoi(move[1])
		lowest = max(lowest, row)
	}
	return lowest
}

func TestAgentTUIFollowsAResizeAndLeavesTheTerminalSane(t *testing.T) {
	t.Parallel()
	p := newDevProject(t)
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{mockmodel.Say("ScriptedReply")}})

	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = keyboard.Close(), tty.Close() }()
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 80}))
	before := ttySettings(t, tty)

	cmd := p.command(model.Flags()...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it removes its box
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })
	var screen tuiOutput
	go func() { _, _ = io.Copy(&screen, keyboard) }()

	await := func(what string, condition func() bool) {
		t.Helper()
		if !assert.Eventually(t, condition, 3*time.Minute, 50*time.Millisecond, what) {
			t.Fatalf("the terminal got: %q", screen.String())
		}
	}
	shows := func(text string) {
		t.Helper()
		await(text, func() bool { return strings.Contains(screen.String(), text) })
	}
	press := func(keys string) {
		_, err := keyboard.WriteString(keys)
		require.NoError(t, err)
	}

	shows("Ask anything")
	assert.NotEqual(t, before, ttySettings(t, tty), "the terminal is raw while opencode runs")
	assert.Equal(t, 24, screen.lowestRow())
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 50, Cols: 132}))
	await("the new size", func() bool { return screen.lowestRow() == 50 })

	press("\x1b[200~typed-by-the-test\x1b[201~")
	shows("-test")
	press("\r")
	shows("ScriptedReply")
	assert.True(t, model.Heard("user", "typed-by-the-test"))

	press("\x03")
	await("the exit", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
	assert.Zero(t, cmd.ProcessState.ExitCode())
	_, err = tty.WriteString("end-of-output")
	require.NoError(t, err)
	shows("end-of-output")

	assert.Equal(t, before, ttySettings(t, tty))
	last := func(sequence string) int { return strings.LastIndex(screen.String(), "\x1b[?"+sequence) }
	for mode, name := range map[string]string{"1049": "alternate screen", "1000": "mouse reports", "2004": "bracketed paste"} {
		assert.Greater(t, last(mode+"l"), last(mode+"h"), "%s must be off", name)
	}
	assert.Greater(t, last("25h"), last("25l"), "the cursor must be visible")
}

func ttySettings(t *testing.T, tty *os.File) string {
	stty := exec.Command("stty", "-g")
	stty.Stdin = tty
	return testbox.Must(t, stty)
}
