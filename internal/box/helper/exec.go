package helper

import (
	"bytes"
	_ "embed"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"boxbuild/internal/text"
)

// These travel with each call, so an exec need not first ask how old its box is.
var (
	//go:embed exec.sh
	execScript string
	//go:embed signal.sh
	signalScript string
	//go:embed kill_marked.sh
	killMarkedScript string
)

// MarkVariable is inherited by all that a command starts, also by a process that
// leaves its session. Agents start their tools that way.
const MarkVariable = "BOXBUILD_EXEC_ID"

// Exec runs command in the folder dir. Its output has to go through an [ExecOutput].
func Exec(dir string, command []string) []string {
	return Shell(execScript, append([]string{dir}, command...)...)
}

// Signal signals an [Exec] and all that it started.
func Signal(signal syscall.Signal, session int) []string {
	// By name, since macOS numbers some signals differently.
	return Shell(signalScript, strings.TrimPrefix(unix.SignalName(signal), "SIG"), strconv.Itoa(session))
}

// KillMarked kills every process that has this value in [MarkVariable].
func KillMarked(mark string) []string { return Shell(killMarkedScript, MarkVariable+"="+mark) }

// An Announcement is the first line of every [Exec].
type Announcement struct {
	// Session is what [Signal] takes. It is 0 until the line has been read.
	Session int
	// OOMKills counts those in the box so far.
	OOMKills int64
}

var announcementLine = text.Regexp(`boxbuild-exec ([1-9][0-9]{0,8}) ([0-9]{1,18})\r?\n`)

// maxUnannounced bounds what can come before the announcement: a terminal's echo
// of early input, or the engine's complaint.
const maxUnannounced = 64 * units.KiB

// ExecOutput takes the Announcement out of the output of an [Exec].
type ExecOutput struct {
	Announcement
	done chan struct{}
	held []byte
	out  io.Writer
}

// NewExecOutput passes the rest on to out.
func NewExecOutput(out io.Writer) *ExecOutput {
	return &ExecOutput{out: out, done: make(chan struct{})}
}

// Announced is closed once the Announcement has been read.
func (f *ExecOutput) Announced() <-chan struct{} { return f.done }

// Unannounced is the output of an exec that did not start: the engine's own error.
func (f *ExecOutput) Unannounced() []byte { return bytes.TrimSpace(f.held) }

func (f *ExecOutput) Write(p []byte) (int, error) {
	if f.Session != 0 {
		return f.out.Write(p)
	}
	f.held = append(f.held, p...)
	at := announcementLine().FindSubmatchIndex(f.held)
	if at == nil {
		f.held = f.held[max(0, len(f.held)-maxUnannounced):]
		return len(p), nil
	}
	// The pattern admits only numbers that fit.
	f.Session, _ = strconv.Atoi(string(f.held[at[2]:at[3]]))
	f.OOMKills, _ = strconv.ParseInt(string(f.held[at[4]:at[5]]), 10, 64)
	close(f.done)
	if rest := append(f.held[:at[0]], f.held[at[1]:]...); len(rest) > 0 {
		if _, err := f.out.Write(rest); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
