package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

const (
	// monitorTick is how soon a monitor notices what happened outside boxbuild.
	monitorTick = time.Second
	// concurrentChecks keeps many sandboxes from measuring their disks at once.
	concurrentChecks = 8
	// lateRepeat is the minimum time between two warnings that checks are late.
	lateRepeat   = 10 * time.Minute
	gatewayRetry = 5 * time.Second
)

// MonitorOptions is documented as runtime.MonitorOptions.
type MonitorOptions struct {
	Interval time.Duration
	Gateway  container.Gateway
}

// Monitor watches all sandboxes until ctx ends, and then returns its cause.
func (s *Sandboxes) Monitor(ctx context.Context, opts MonitorOptions) error {
	opts.Interval = cmp.Or(opts.Interval, 30*time.Second)
	if opts.Interval < time.Second {
		return fault.Invalid("an interval of %v is below the minimum, one second", opts.Interval)
	}
	seen, err := s.LastSeq(ctx)
	if err != nil {
		return err
	}
	unlock, err := s.becomeMonitor(ctx)
	if err != nil {
		return err
	}
	defer unlock()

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
	for report := m.errorReporter(ctx, "watch the sandboxes"); ; {
		report(m.updateTasks(ctx))
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		case <-started:
		}
	}
}

func (s *Sandboxes) monitorLock() state.Lock {
	return state.Lock{Path: filepath.Join(s.dir, "monitor-"+text.ShortHash(s.engine.Client.Host())), KeepFile: true}
}

func (s *Sandboxes) becomeMonitor(ctx context.Context) (unlock func(), err error) {
	if s.monitorLock().Held() {
		s.engine.Warn("another monitor is running; this one takes over when that one ends")
	}
	if unlock, err = s.monitorLock().Wait(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return unlock, nil
}

type monitor struct {
	s    *Sandboxes
	opts MonitorOptions
	// watching ends the tasks of each run of a sandbox, from its start to its stop.
	watching map[string]context.CancelFunc
	tasks    sync.WaitGroup
	checks   chan struct{}

	lateMu     sync.Mutex
	lateWarned time.Time
}

// sharedLog serializes the writes of all sandboxes' gateways to the caller's writer.
type sharedLog struct {
	mu  sync.Mutex
	out io.Writer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(line)
}

// errorReporter warns of an error, unless it is the same as the one before.
func (m *monitor) errorReporter(ctx context.Context, doing string) func(error) {
	var last string
	return func(err error) {
		if err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			m.s.engine.Warn("cannot %s, and will try again: %s", doing, last)
		}
	}
}

// updateTasks makes the tasks match the sandboxes that are running.
func (m *monitor) updateTasks(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, container.CleanupTimeout)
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
		running[run] = true
		if m.watching[run] == nil {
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
	report := m.errorReporter(watch, fmt.Sprintf("check sandbox %q", box.WorkspaceID))
	var began time.Time
	// A sandbox that was over its limit gets one interval in which to delete files.
	for pause := min(m.opts.Interval, m.opts.Interval-time.Since(*box.StartedAt)); wait.For(watch, pause); pause = m.opts.Interval - time.Since(began) {
		select {
		case m.checks <- struct{}{}:
		case <-watch.Done():
			return
		}
		if !began.IsZero() {
			m.warnIfLate(box, time.Since(began))
		}
		began = time.Now()
		// Most of a check is a wait for the engine's second sample, which needs no slot in m.checks.
		release := sync.OnceFunc(func() { <-m.checks })
		checking, cancel := context.WithTimeout(ctx, 10*time.Minute)
		_, err := m.s.inspect(checking, box.WorkspaceID, release)
		err = cmp.Or(err, m.s.ensureKeeper(checking, box, nil, false))
		cancel()
		release()
		// watch ends a moment after ctx does.
		if ctx.Err() == nil {
			report(err)
		}
	}
}

// warnIfLate is given the time between two checks of box.
func (m *monitor) warnIfLate(box *Sandbox, gap time.Duration) {
	m.lateMu.Lock()
	defer m.lateMu.Unlock()
	if gap > m.opts.Interval+m.opts.Interval/4 && time.Since(m.lateWarned) > lateRepeat {
		m.lateWarned = time.Now()
		m.s.engine.Warn("cannot keep the interval of %v: two health checks of sandbox %q were %v apart, so disk limits are enforced late; choose a longer interval, or run fewer sandboxes",
			m.opts.Interval, box.WorkspaceID, gap.Round(100*time.Millisecond))
	}
}

func (m *monitor) serveGateway(ctx context.Context, box *Sandbox) {
	report := m.errorReporter(ctx, fmt.Sprintf("serve the gateway of sandbox %q", box.WorkspaceID))
	for first := true; ; first = false {
		needed, err := m.serveOnce(ctx, box)
		// A start that waits for this monitor's decision has a keeper, which may have what the monitor lacks.
		if !first || !errors.Is(err, fault.ErrInvalid) {
			report(err)
		}
		pause := monitorTick
		if err != nil {
			pause = gatewayRetry
		}
		if err == nil && !needed || !wait.For(ctx, pause) {
			return
		}
	}
}

func (m *monitor) serveOnce(ctx context.Context, box *Sandbox) (needed bool, err error) {
	s := m.s
	found, err := s.container(ctx, box.ContainerID)
	// A later start gets tasks of its own.
	if found == nil || !container.EngineTime(found.State.StartedAt).Equal(*box.StartedAt) {
		return false, err
	}
	p, err := s.planOf(ctx, box, found)
	if err != nil || !p.Network.NeedsGateway() {
		return false, err
	}
	claim, err := m.claim(ctx, box, p)
	if s.readNote(box, noteSeen) != box.startMark() {
		// Without the note, a start only waits longer.
		_ = state.WriteFile(s.noteFile(box, noteSeen), []byte(box.startMark()))
	}
	if claim == nil {
		// The engine need not be asked again while the keeper serves.
		for err == nil && s.engine.State.Alive(box.gatewayLease()) && wait.For(ctx, monitorTick) {
		}
		return true, err
	}
	defer claim.Release()
	lease, err := s.engine.State.WaitLease(ctx, box.gatewayLease())
	if err != nil {
		return true, err
	}
	defer lease.Release()
	summary, err := s.serveGateway(ctx, box, found, p, container.ServeOptions{Gateway: m.opts.Gateway})
	if summary != "" {
		s.engine.Warn("sandbox %q: %s", box.WorkspaceID, summary)
	}
	return true, err
}

// claim returns the monitor's lease on a sandbox, or nil if that is left to a keeper. A new gateway drops
// the box's connections and has a new CA, so a keeper's is replaced only for another key or the caller's log.
func (m *monitor) claim(ctx context.Context, box *Sandbox, p *plan.Plan) (*state.Lease, error) {
	store, own, n := m.s.engine.State, m.opts.Gateway, p.Network
	var lacks error
	if names := p.Personal.Commands; len(names) > 0 {
		// The monitor's variable of that name may be a stronger token.
		lacks = fault.Invalid("it gets %s from a command, which only 'boxbuild sandbox start' runs", strings.Join(names, " and "))
	} else if missing := missingVariables(n, own.Key); len(missing) > 0 {
		lacks = fault.Invalid("it was made with %s, which this monitor lacks", strings.Join(missing, " and "))
	} else if n.SSHAgent {
		lacks = own.CheckAgent()
	}
	// A monitor's lease that is still held is this monitor's own, of the sandbox's last start.
	byKeeper := store.Alive(box.gatewayLease()) && !store.Alive(box.monitorLease())
	switch {
	case byKeeper && (lacks != nil || own.Log == nil && keyMark(box, n, own.Key) == m.s.readNote(box, noteKey)):
		return nil, nil
	case lacks != nil:
		return nil, lacks
	}
	return store.WaitLease(ctx, box.monitorLease())
}
