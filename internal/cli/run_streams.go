package cli

import (
	"os"
	"os/signal"
	"path"
	"slices"
	"syscall"

	"boxbuild/internal/terminal"
	"boxbuild/runtime"
)

// streams connects a command in a box as a shell would connect a local one.
// tty overrides the choice of a terminal unless it is nil.
func (a *app) streams(command []string, tty *bool) (runtime.Streams, error) {
	s := runtime.Streams{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
	args, isOpencode := opencodeArgs(command)
	fullScreen := isOpencode && !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(opencodeBatchWords, arg) })
	keyboard, background := terminal.Is(a.stdin), terminal.Background(a.stdin)

	// A terminal has one output, so it would undo a redirection of stderr.
	s.TTY = keyboard && !background && terminal.Is(a.stdout) && (terminal.Is(a.stderr) || fullScreen)
	if tty != nil {
		s.TTY = *tty
	}
	switch {
	case fullScreen && !s.TTY:
		// It would draw into the void for ever.
		return s, usagef(`opencode's interface needs a terminal; without one, give it the task: boxbuild run opencode run "..."`)
	case background:
		// Reading would stop the job, though the command may never have wanted input.
		s.Stdin = nil
	case keyboard && !s.TTY && isOpencode:
		// It would take the keyboard for a pipe, and wait for the end of the prompt.
		s.Stdin = nil
	}
	return s, nil
}

// opencodeBatchWords are the commands and flags with which opencode does not
// open its full-screen interface.
var opencodeBatchWords = []string{
	"-h", "--help", "-v", "--version", "--get-yargs-completions",
	"acp", "agent", "auth", "completion", "console", "db", "debug", "export", "generate", "github", "import",
	"mcp", "models", "plug", "plugin", "providers", "run", "serve", "session", "stats", "uninstall", "upgrade", "web",
}

func opencodeArgs(command []string) (args []string, isOpencode bool) {
	if len(command) == 0 {
		return nil, true
	}
	return command[1:], path.Base(command[0]) == "opencode"
}

// forwardSignals catches the signals that belong to the command in the box.
func forwardSignals() (signals <-chan os.Signal, stop func()) {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	// Uncaught, a closed stdout would end boxbuild before it had removed the box.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	return caught, func() {
		signal.Stop(caught)
		signal.Stop(pipe)
	}
}
