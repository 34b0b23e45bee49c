package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"boxbuild/internal/fault"
)

const (
	// StopGrace is how long a command may take to obey SIGTERM or SIGHUP.
	StopGrace = 10 * time.Second
	// interruptsToKill leaves a second Ctrl-C to the programs that ask for one.
	interruptsToKill = 3
	// exitSignal plus a signal's number is the exit code of a process that it killed.
	exitSignal = 128
)

// endingSignal reports a signal that came before there was a command to take it.
func endingSignal(signals <-chan os.Signal) (code int, ended bool) {
	select {
	case s := <-signals:
		if number, ok := s.(syscall.Signal); ok {
			return exitSignal + int(number), true
		}
	default:
	}
	return 0, false
}

// awaitOrSignal waits for done or ctx, and returns 0, or for such a signal, and
// returns its exit code.
func awaitOrSignal(ctx context.Context, done <-chan struct{}, signals <-chan os.Signal) int {
	for {
		select {
		case <-done:
			return 0
		case <-ctx.Done():
			return 0
		case s, open := <-signals:
			if number, ok := s.(syscall.Signal); ok {
				return exitSignal + int(number)
			} else if !open {
				signals = nil
			}
		}
	}
}

// unlessSignalled does work that comes before a command, and cancels it for a
// signal, whose exit code it then returns.
func unlessSignalled(ctx context.Context, signals <-chan os.Signal, work func(context.Context) error) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	code := awaitOrSignal(ctx, done, signals)
	cancel()
	if code != 0 {
		watchdogOf(ctx).keepChecking()
	}
	<-done
	if code != 0 {
		return code, nil
	}
	return 0, err
}

// A process is a command in a box.
type process struct {
	wait func(context.Context) (int, error)
	// signal fails only when the process or the engine is gone, which wait reports.
	signal func(context.Context, syscall.Signal)
	// endedBefore, if set, reports whether the process's own end explains a failure to serve it.
	endedBefore func(failure error) bool
}

// mainProcess is the command of a container that has been started.
func (e *Engine) mainProcess(id string) process {
	return process{
		wait: func(ctx context.Context) (int, error) { return e.wait(ctx, id) },
		signal: func(ctx context.Context, signal syscall.Signal) {
			// By name, since macOS numbers some signals differently.
			_, _ = e.Client.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: unix.SignalName(signal)})
		},
	}
}

// supervise passes signals to a process until it has exited and its output has
// been delivered. An error from served, which may be nil, ends it early. After
// an error the process may still run.
func supervise(ctx context.Context, p process, session *session, signals <-chan os.Signal, served <-chan error) (Result, error) {
	type exit struct {
		code int
		err  error
	}
	exits := make(chan exit, 1)
	go func() {
		code, err := p.wait(ctx)
		exits <- exit{code, err}
	}()
	send := func(signal syscall.Signal) { go p.signal(ctx, signal) }

	var (
		result     Result
		interrupts int
		deadline   <-chan time.Time
		cause      = syscall.SIGKILL // what the exit code names at the deadline
	)
	for output := session.output; exits != nil || output != nil; {
		select {
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case exit := <-exits:
			if exit.err != nil {
				return Result{}, exit.err
			}
			result.ExitCode, exits = exit.code, nil
		case err := <-served:
			if err == nil || exits == nil {
				continue
			}
			if p.endedBefore == nil || !p.endedBefore(err) {
				return Result{}, err
			}
			served = nil
		case err := <-output:
			output = nil
			if _, ours := errors.AsType[outputError](err); !ours && err != nil {
				return Result{}, fault.Engine("read the box's output", err)
			} else if errors.Is(err, syscall.EPIPE) {
				// As in 'boxbuild run yes | head'. Python ignores SIGPIPE, and the box's
				// own pipe never breaks, so the signal alone is not enough.
				cause, deadline = syscall.SIGPIPE, time.After(time.Second)
				send(syscall.SIGPIPE)
			} else if err != nil {
				return Result{}, fmt.Errorf("write the box's output: %w", err)
			}
		case <-session.suspended:
			// No shell stands over the command to bring it back, and the terminal would
			// stay dead. When it stops cannot be seen from here, hence several tries.
			// The jobs of a shell in the box have groups of their own, and stay stopped.
			for delay := 200 * time.Millisecond; delay < 30*time.Second; delay *= 3 {
				time.AfterFunc(delay, func() { p.signal(ctx, syscall.SIGCONT) })
			}
		case <-session.unanswered:
			// The keys are the command's, which may go on for as long as the engine does.
			go watchdogOf(ctx).check()
		case <-deadline:
			watchdogOf(ctx).keepChecking()
			// Nothing more is awaited: the reader or the engine may be what is stuck.
			if exits != nil {
				killCtx, cancel := context.WithTimeout(ctx, StopGrace)
				p.signal(killCtx, syscall.SIGKILL)
				cancel()
				result.ExitCode = exitSignal + int(cause)
			}
			return result, nil
		case s, open := <-signals:
			signal, ok := s.(syscall.Signal)
			if !open {
				signals = nil
			}
			if !ok {
				continue
			}
			if signal == syscall.SIGINT {
				interrupts++
				if interrupts >= interruptsToKill {
					cause, deadline = signal, time.After(0)
				}
			}
			if (signal == syscall.SIGTERM || signal == syscall.SIGHUP) && deadline == nil {
				deadline = time.After(StopGrace)
			}
			send(signal)
		}
	}
	return result, nil
}

// wait returns the exit code of a container that has been started.
func (e *Engine) wait(ctx context.Context, id string) (int, error) {
	waiting := e.Client.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: api.WaitConditionNotRunning})
	select {
	case err := <-waiting.Error:
		return 0, fault.Engine("wait for the box", err)
	case exit := <-waiting.Result:
		if exit.Error != nil && exit.Error.Message != "" {
			return 0, fmt.Errorf("wait for the box: %s", exit.Error.Message)
		}
		return int(exit.StatusCode), nil
	}
}
