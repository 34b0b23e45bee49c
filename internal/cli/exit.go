package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/fault"
	"boxbuild/project"
	"boxbuild/runtime"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitSignal plus a signal's number is how shells report death by that signal.
	exitSignal = 128
)

// usageError is a mistake in the command line or in a setting that stands for a flag.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fault.Errorf(format, args...)} }

// exitError ends boxbuild with a chosen code.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.err) }
func (e exitError) Unwrap() error { return e.err }

// exitCode makes boxbuild print err, unless it is nil, and exit with code.
func exitCode(code int, err error) error { return exitError{code, err} }

// exitIfInvalid gives a request that the runtime refused the exit code of a mistake in usage. It adds no
// pointer to the help, since the message has the fix.
func exitIfInvalid(err error) error {
	if errors.Is(err, runtime.ErrInvalid) {
		return exitCode(exitUsage, err)
	}
	return err
}

// interrupt is the cause of a context that a signal cancelled.
type interrupt struct{ signal syscall.Signal }

func (i interrupt) Error() string { return "ended by a signal: " + i.signal.String() }
func (i interrupt) Unwrap() error { return context.Canceled }

// finish reports a command's outcome on stderr. It returns the exit code, and the failure to tell a program of.
func (a *app) finish(ctx context.Context, cmd *cobra.Command, err error) (code int, failure error) {
	code = exitFailure
	if exit, chosen := errors.AsType[exitError](err); chosen {
		code, err = exit.code, exit.err
	} else if err == nil {
		code = 0
	}
	if err == nil {
		return code, nil
	}
	// Whatever failed after a signal failed because of it.
	if signalled, ok := errors.AsType[interrupt](context.Cause(ctx)); ok {
		if errors.Is(err, runtime.ErrUnavailable) {
			a.notef("%v", err) // This may be why the user gave up.
		}
		return exitSignal + int(signalled.signal), signalled
	}
	if errors.Is(err, syscall.EPIPE) && a.outputClosed() {
		return exitSignal + int(syscall.SIGPIPE), nil // The signal may be on its way still.
	}
	if errors.Is(err, runtime.ErrGitGuard) {
		defer a.note("--writable-git makes a box without the guard")
	}
	usage, isUsage := errors.AsType[usageError](err)
	switch {
	case isUsage:
		err = usage
	case !a.started:
		err = usageError{err}
	case !errors.Is(err, build.ErrInvalid) && !errors.Is(err, project.ErrInvalid):
		a.notef("%v", err)
		return code, err
	}
	a.notef("%v\nSee '%s --help'.", err, cmd.CommandPath())
	return exitUsage, err
}
