package container

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

const (
	// pingPatience is how long an engine may take over a ping, which needs none
	// of its locks, before it counts as frozen.
	pingPatience = 3 * time.Second
	pingInterval = time.Second
	// CleanupTimeout bounds the calls that must go on after the caller has given up.
	CleanupTimeout = time.Minute
)

// A watchdog tells a frozen engine from a slow one, and then ends every call to
// it. It asks only when the user wants to leave: until then a frozen engine may
// as well be waited for. It travels in the context.
type watchdog struct {
	// alive ends, with the reason as its cause, when the engine is found frozen.
	alive context.Context
	// check pings once, and returns when it knows.
	check func()
	// keepChecking pings in the background until the command has ended.
	keepChecking func()
}

type watchdogKey struct{}

func watchdogOf(ctx context.Context) *watchdog {
	if w, ok := ctx.Value(watchdogKey{}).(*watchdog); ok {
		return w
	}
	return &watchdog{alive: context.Background(), check: func() {}, keepChecking: func() {}}
}

// frozen reports whether the engine has been given up.
func frozen(ctx context.Context) bool {
	return errors.Is(context.Cause(watchdogOf(ctx).alive), fault.ErrUnavailable)
}

// watched runs a command under a watchdog. It sees the signals first, since the
// command may be stuck in a call where nothing reads them.
func (e *Engine) watched(ctx context.Context, signals <-chan os.Signal, command func(context.Context, <-chan os.Signal) (Result, error)) (Result, error) {
	alive, end := context.WithCancelCause(context.Background())
	defer end(nil)
	w := &watchdog{alive: alive}
	w.check = func() {
		pinging, cancel := context.WithTimeout(alive, pingPatience)
		defer cancel()
		// Any other failure reaches the command's own calls.
		if _, err := e.Client.Ping(pinging, client.PingOptions{}); errors.Is(err, context.DeadlineExceeded) {
			end(fault.Of(fault.ErrUnavailable, "%s does not answer, so the command may still be running; restart the engine, and boxbuild's next command cleans up", e.Client))
		}
	}
	w.keepChecking = sync.OnceFunc(func() {
		go func() {
			for w.check(); wait.For(alive, pingInterval); {
				w.check()
			}
		}()
	})
	defer context.AfterFunc(ctx, w.keepChecking)()

	ctx, cancel := w.bind(context.WithValue(ctx, watchdogKey{}, w))
	defer cancel()
	result, err := command(ctx, w.relay(signals))
	if frozen(ctx) {
		return Result{}, context.Cause(alive)
	}
	return result, err
}

// relay passes signals on, and starts checking at one that ends the command.
func (w *watchdog) relay(signals <-chan os.Signal) <-chan os.Signal {
	// As with signal.Notify, what does not fit is dropped.
	relayed := make(chan os.Signal, 16)
	go func() {
		for interrupts := 0; ; {
			select {
			case <-w.alive.Done():
				return
			case s, open := <-signals:
				if !open {
					return
				}
				if s == syscall.SIGINT {
					interrupts++
				}
				if s == syscall.SIGTERM || s == syscall.SIGHUP || interrupts >= interruptsToKill {
					w.keepChecking()
				}
				select {
				case relayed <- s:
				default:
				}
			}
		}
	}()
	return relayed
}

// bind returns a context that also ends when the engine is given up.
func (w *watchdog) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	giveUp := func() { cancel(context.Cause(w.alive)) }
	stop := context.AfterFunc(w.alive, giveUp)
	if w.alive.Err() != nil {
		giveUp()
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// detach returns a context that outlives ctx, but not the engine.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return watchdogOf(ctx).bind(context.WithoutCancel(ctx))
}

// CleanupContext is for a call that must be made even if the caller has given up.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, release := detach(ctx)
	ctx, cancel := context.WithTimeout(ctx, CleanupTimeout)
	return ctx, func() {
		cancel()
		release()
	}
}

// WithGracePeriod returns a context that ends a grace after ctx, and has no other deadline.
func WithGracePeriod(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := detach(ctx)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
