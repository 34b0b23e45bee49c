package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// interruptible returns a context that the first ending signal cancels, with an
// interrupt as its cause. A second signal is no longer caught here.
//
// A closed output counts as one. Uncaught, it would end boxbuild before it had cleaned up.
func (a *app) interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		for ctx.Err() == nil {
			select {
			case s := <-signals:
				cancel(interrupt{s.(syscall.Signal)})
			case <-pipes:
				// A connection that breaks raises it too.
				if a.outputClosed() {
					cancel(interrupt{syscall.SIGPIPE})
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() {
		cancel(nil)
		signal.Stop(pipes)
	}
}

// outputClosed reports whether the reader of stdout or stderr has gone.
func (a *app) outputClosed() bool {
	outputs := []unix.PollFd{{Fd: int32(a.stdout.Fd()), Events: unix.POLLOUT}, {Fd: int32(a.stderr.Fd()), Events: unix.POLLOUT}}
	_, _ = unix.Poll(outputs, 0)
	return slices.ContainsFunc(outputs, func(output unix.PollFd) bool { return output.Revents&(unix.POLLERR|unix.POLLHUP) != 0 })
}
