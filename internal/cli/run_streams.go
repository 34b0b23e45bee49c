package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/terminal"
	"boxbuild/runtime"
)

// streams connects a command in a box as a shell would connect a local one.
// tty overrides the choice of a terminal unless it is nil.
func (a *app) streams(row agent.Agent, command []string, tty *bool) (runtime.Streams, error) {
	s := runtime.Streams{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
	args, isAgent := row.Args(command)
	fullScreen := isAgent && row.BatchWords != nil && !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(row.BatchWords, arg) })
	keyboard, background := terminal.Is(a.stdin), terminal.Background(a.stdin)

	// A terminal has one output, so it would undo a redirection of stderr.
	s.TTY = keyboard && !background && terminal.Is(a.stdout) && (terminal.Is(a.stderr) || fullScreen)
	if tty != nil {
		s.TTY = *tty
	}
	switch {
	case fullScreen && !s.TTY:
		// It would draw into the void for ever.
		return s, usagef(`%s's interface needs a terminal; without one, give it the task: boxbuild run %[1]s %s "..."`, row.Command, row.TaskCommand)
	case background:
		// Reading would stop the job, though the command may never have wanted input.
		s.Stdin = nil
	case keyboard && !s.TTY && isAgent:
		// It would take the keyboard for a pipe, and wait for the end of the prompt.
		s.Stdin = nil
	case !s.TTY && isAgent && slices.Contains(args, row.TaskCommand) && !slices.Contains(args, "--help"):
		s.Stdin = a.explainedStdin(row.Command)
	}
	return s, nil
}

// withSignals leaves signals to a command in the box, which may handle them and go on.
func withSignals(ctx context.Context, run func(context.Context, <-chan os.Signal) (runtime.Result, error)) (runtime.Result, error) {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(caught)
	if ctx.Err() != nil {
		return runtime.Result{}, context.Cause(ctx)
	}
	return run(context.WithoutCancel(ctx), caught)
}

// exitAs ends boxbuild as a command in the box ended.
func exitAs(result runtime.Result, err error) error {
	if err != nil {
		return exitCode(exitNoBox, err)
	}
	return exitCode(result.ExitCode, nil)
}
