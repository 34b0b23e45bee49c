package runtime

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// monitorTick is how soon a monitor notices what happened outside boxbuild.
	monitorTick = time.Second
	// concurrentChecks keeps many sandboxes from measuring their disks at once.
	concurrentChecks = 8
	gatewayRetry     = 5 * time.Second
	awaitRelay       = "/usr/local/libexec/boxbuild/await-relay"
)

// MonitorOptions configures [Sandboxes.Monitor].
type MonitorOptions struct {
	// Interval is the time between two health checks of one sandbox. The default
	// is 30 seconds, and the least is one.
	Interval time.Duration
	// Gateway serves the sandboxes whose Network needs one.
	Gateway Gateway
}

// Monitor watches all sandboxes until ctx ends, and then returns its cause. It
// records what happens to them, checks their health, enforces their disk limits,
// and is the gateway of those that need one.
//
// Trouble, such as an engine that restarts, goes to [Options.Warn] and is
// outlasted. A second monitor waits, and takes over when the first ends.
func (s *Sandboxes) Monitor(ctx context.Context, opts MonitorOptions) error {
	if opts.Interval = cmp.Or(opts.Interval, 30*time.Second); opts.Interval < time.Second {
		return invalidf("an interval of %v is below the least, one second", opts.Interval)
	}
	seen, err := s.LastSeq(ctx)
	if err != nil {
		return err
	}
	lock, err := s.becomeMonitor(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()

	if opts.Gateway.Log != nil {
		opts.Gateway.Log = &sharedLog{out: opts.Gateway.Log}
	}
	m := &monitor{s: s, opts: opts, watching: map[string]context.CancelFunc{}, checks: make(chan struct{}, concurrentChecks)}
	defer m.tasks.Wait()
	// A start is acted on at once, since its first command may need the gateway.
	started := make(chan struct{}, 1)
	m.tasks.Go(func() {
		for event, err := range s.Events(ctx, EventsOptions{After: seen, Follow: true}) {
			// After an error the next tick notices the start.
			if err == nil && event.Type == EventStarted && len(started) == 0 {
				started <- struct{}{}
			}
		}
	})
	tick := time.NewTicker(monitorTick)
	defer tick.Stop()
	for complain := m.complainer(ctx, "watch the sandboxes"); ; {
		complain(m.survey(ctx))
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		case <-started:
		}
	}
}

func (s *Sandboxes) monitorLock() *flock.Flock {
	return flock.New(filepath.Join(s.dir, "monitor-"+shortHash(s.engine.client.Host())))
}

// monitored reports whether a monitor is running. Those who ask share the lock,
// so that they do not take each other for one.
func (s *Sandboxes) monitored() bool {
	lock := s.monitorLock()
	defer func() { _ = lock.Unlock() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (s *Sandboxes) becomeMonitor(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, recordsError(err)
	}
	if s.monitored() {
		s.engine.warn("another monitor is running; this one takes over when that one ends")
	}
	lock := s.monitorLock()
	_, err := lock.TryLockContext(ctx, 200*time.Millisecond)
	return lock, cmp.Or(context.Cause(ctx), recordsError(err))
}

type monitor struct {
	s    *Sandboxes
	opts MonitorOptions
	// watching ends the tasks of each run of a sandbox, from its start to its stop.
	watching map[string]context.CancelFunc
	tasks    sync.WaitGroup
	checks   chan struct{}
}

// sharedLog makes the gateways of all sandboxes take turns at the caller's writer.
type sharedLog struct {
	mu  sync.Mutex
	out io.Writer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(line)
}

// complainer warns of an error, unless it is the same as the one before.
func (m *monitor) complainer(ctx context.Context, doing string) func(error) {
	var last string
	return func(err error) {
		if err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			m.s.engine.warn("cannot %s, and will try again: %s", doing, last)
		}
	}
}

// survey makes the tasks match the sandboxes that are running.
func (m *monitor) survey(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	boxes, err := m.s.List(listing)
	if err != nil {
		return err
	}
	running := map[string]bool{}
	for _, box := range boxes {
		if !box.Running {
			continue
		}
		run := box.ID + box.StartedAt.String()
		if running[run] = true; m.watching[run] == nil {
			watch, stop := context.WithCancel(ctx)
			m.watching[run] = stop
			m.tasks.Go(func() { m.checkHealth(ctx, watch, &box) })
			m.tasks.Go(func() { m.serveGateway(watch, &box) })
		}
	}
	for run, stop := range m.watching {
		if !running[run] {
			stop()
			delete(m.watching, run)
		}
	}
	return nil
}

// checkHealth checks until watch ends. A check in progress lasts as long as
// ctx, since it may itself be what stopped the sandbox, and has yet to report.
func (m *monitor) checkHealth(ctx, watch context.Context, box *Sandbox) {
	complain := m.complainer(watch, fmt.Sprintf("check sandbox %q", box.WorkspaceID))
	// A sandbox that was over its limit gets one interval in which to delete files.
	for wait := min(m.opts.Interval, m.opts.Interval-time.Since(*box.StartedAt)); rest(watch, wait); wait = m.opts.Interval {
		select {
		case m.checks <- struct{}{}:
		case <-watch.Done():
			return
		}
		checking, cancel := context.WithTimeout(ctx, 10*time.Minute)
		_, err := m.s.Inspect(checking, box.WorkspaceID)
		cancel()
		<-m.checks
		complain(err)
	}
}

func (m *monitor) serveGateway(ctx context.Context, box *Sandbox) {
	complain := m.complainer(ctx, fmt.Sprintf("be the gateway of sandbox %q", box.WorkspaceID))
	for {
		needed, err := m.serveOnce(ctx, box)
		if complain(err); err == nil && !needed || !rest(ctx, gatewayRetry) {
			return
		}
	}
}

func (m *monitor) serveOnce(ctx context.Context, box *Sandbox) (needed bool, err error) {
	found, err := m.s.container(ctx, box.ContainerID)
	if found == nil {
		return false, err
	}
	egress, err := resumeEgress(found.Config.Labels, m.opts.Gateway)
	if err != nil || !egress.needed() {
		return false, err
	}
	if err := egress.open(); err != nil {
		return true, err
	}
	defer egress.close()
	err = egress.serve(ctx, m.s.engine, box.ContainerID)
	if summary := egress.summary(); summary != "" {
		m.s.engine.warn("sandbox %q: %s", box.WorkspaceID, summary)
	}
	return true, err
}

// rest waits, and reports whether ctx outlasted that.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// awaitGateway tells where a started sandbox's gateway lives, if it needs one,
// and waits for a monitor that is running to connect it.
func (s *Sandboxes) awaitGateway(ctx context.Context, box *Sandbox, labels map[string]string) error {
	egress, err := resumeEgress(labels, Gateway{})
	if err != nil || !egress.needed() {
		return err
	}
	what := "its gateway, which is its only network and holds the API key,"
	if box.Network != NetworkAllowlist {
		what = "its link to the ssh agent"
	}
	state := "none is running, so start one"
	if s.monitored() {
		state = "one is running, so keep it so"
		waiting, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if out, err := s.probe(waiting, box, []string{awaitRelay}); err != nil || out.code != 0 {
			state = "one is running, but has not connected it: see what it printed"
		}
	}
	s.engine.warn("sandbox %q: %s lives in 'boxbuild sandbox monitor' or the API's monitor; %s", box.WorkspaceID, what, state)
	return nil
}
