package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/stdcopy"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gateway/mux"
	"boxbuild/internal/box/history"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// relayPause is the wait before a relay is started again. It doubles, up to
// maxRelayPause, while the relay does not come up.
const (
	relayPause    = 250 * time.Millisecond
	maxRelayPause = 4 * time.Second
)

// egress is the host's side of one box's Network. It comes from applyNetwork or
// resumeEgress, and is used in the order open, serve, summary, close.
type egress struct {
	plan     networkPlan
	settings Gateway
	// indexes are the plan's, with their logins.
	indexes []string

	gateway *gateway.Gateway
	// log is the default log. Its name is the container's id, which serve learns.
	log gateway.LogFile
	// tally is set by serve, before the first connection.
	tally *history.Tally
}

// needed reports whether the box depends on serve.
func (e *egress) needed() bool { return e.relaysProvider() || e.plan.SSHAgent || len(e.plan.Ports) > 0 }

func (e *egress) relaysProvider() bool {
	return e.plan.Mode == NetworkAllowlist || e.plan.ProviderRelayed
}

// holdCommand makes the entrypoint wait for serve before it starts the command.
func (e *egress) holdCommand(config *api.Config) {
	if e.needed() {
		(*gateway.Env)(&config.Env).AwaitRelay()
	}
}

// open takes what serve needs from the host, so that a busy port or a missing
// ssh agent is reported before the command starts.
func (e *egress) open(namer fault.Namer) (err error) {
	if !e.needed() {
		return nil
	}
	config := gateway.Config{
		Proxy: e.plan.Mode == NetworkAllowlist, Allow: e.plan.Allow, TCP: e.plan.TCP, Indexes: e.indexes, Ports: e.plan.Ports,
		MaxTokens: e.plan.MaxTokens, Log: e.settings.Log, Contact: e.count, Namer: namer,
	}
	if e.relaysProvider() {
		if config.Provider, err = findProvider(e.plan.ProviderName, e.plan.Provider, e.plan.ProviderHeader); err != nil {
			return err
		}
		config.APIKey = e.key(config.Provider)
	}
	if config.Log == nil {
		config.Log = &e.log
	}
	if index, err := sources.FindPyPI(); err == nil {
		config.CAFile, config.IndexProxy = index.CAFile, index.Proxy
	}
	if e.plan.SSHAgent {
		if config.Agent, err = findAgent(e.settings.SSHAuthSock); err != nil {
			return err
		}
	}
	if e.gateway, err = gateway.New(config); errors.Is(err, syscall.EADDRINUSE) {
		return fault.Of(fault.ErrConflict, "%w", err)
	}
	return err
}

func findAgent(socket string) (string, error) {
	const fix = `start one with 'eval "$(ssh-agent)"' and 'ssh-add'`
	if socket = cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK")); socket == "" {
		return "", fault.Invalid("Network.SSHAgent needs an ssh agent, and SSH_AUTH_SOCK is not set; %s", fix)
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return "", fault.Invalid("Network.SSHAgent needs an ssh agent, and none answers at SSH_AUTH_SOCK; %s (%w)", fix, err)
	}
	return socket, conn.Close()
}

// close gives back what open took.
func (e *egress) close() {
	if e.gateway != nil {
		e.gateway.Close()
	}
}

// serve connects a started container until ctx ends or the container stops. It
// fails if the first relay does not come up. Later ones it keeps starting, as an
// agent's 'pkill -f python' should not cost the box its network. The history knows it as box.
func (e *egress) serve(ctx context.Context, engine *Engine, id, box string) error {
	if !e.needed() {
		return nil
	}
	if e.settings.Log == nil {
		e.log = gateway.LogFile(filepath.Join(engine.StateDir, "egress-v1", fmt.Sprintf("%.12s.jsonl", id)))
	}
	logFile := string(e.log)
	if file, ok := e.settings.Log.(*os.File); ok {
		logFile = files.RealPath(file.Name())
	}
	e.tally = engine.History().Tally(box, logFile)
	defer func() { engine.warnOfHistory(e.tally.Close()) }()
	for pause, connected := relayPause, false; ; pause = min(2*pause, maxRelayPause) {
		relayErr := e.serveRelay(ctx, engine, id)
		if relayErr == nil {
			pause, connected = relayPause, true
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		// A container that stops makes an exec fail in many ways, so ask.
		inspected, err := engine.Client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		switch state := inspected.Container.State; {
		case ctx.Err() != nil, errdefs.IsNotFound(err):
			return nil
		case err != nil:
			return fault.Engine("serve the box's network", err)
		case state == nil || !state.Running:
			return nil
		case !connected && errors.Is(relayErr, mux.ErrProtocol):
			return fmt.Errorf("the gateway needs an image that this version of boxbuild made: %w", relayErr)
		case !connected:
			return fmt.Errorf("the gateway cannot start its relay in the box: %w", relayErr)
		}
	}
}

// serveRelay starts one relay and serves it. An exec's streams are the only
// channel that it uses, so the engine may be in a VM.
func (e *egress) serveRelay(ctx context.Context, engine *Engine, id string) error {
	exec, err := engine.newExec(ctx, id, client.ExecCreateOptions{
		Cmd: e.gateway.RelayCommand(), WorkingDir: "/", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	attached, err := engine.startExec(ctx, id, exec.ID, false)
	if err != nil {
		return err
	}
	frames, stdout := io.Pipe()
	stderr := capture{limit: units.KiB, dropRest: true}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, err := stdcopy.StdCopy(stdout, &stderr, attached.Reader)
		_ = stdout.CloseWithError(err)
	}()
	err = e.gateway.Serve(ctx, relayPipe{frames, attached.Conn})
	<-copied
	if words := strings.TrimSpace(stderr.kept.String()); err != nil && words != "" {
		return errors.New(text.Clean(words))
	}
	return err
}

func (e *egress) count(c gateway.Contact) {
	host := history.Host{Host: c.Target}
	switch c.Verdict {
	case gateway.Allowed:
		host.Reached = 1
	case gateway.Refused:
		host.Refused = 1
	default:
		host.Failed = 1
	}
	e.tally.Add(host, c.Tokens)
}

// relayPipe reads a relay's stdout and writes its stdin.
type relayPipe struct {
	*io.PipeReader
	conn net.Conn
}

func (p relayPipe) Write(b []byte) (int, error) { return p.conn.Write(b) }
func (p relayPipe) Close() error                { return errors.Join(p.PipeReader.Close(), p.conn.Close()) }

// summary names the hosts that were refused, and ends with the model's tokens. It
// is empty if there were neither.
func (e *egress) summary() string {
	if e.gateway == nil {
		return ""
	}
	summary := e.gateway.Summary()
	if summary != "" && e.log != "" {
		summary += "\nall connections are logged in " + string(e.log)
	}
	return strings.TrimSpace(summary + "\n" + e.gateway.Totals())
}

// NeedsGateway reports whether the container with these labels depends on ServeGateway.
func NeedsGateway(labels map[string]string) (bool, error) {
	resumed, err := resumeEgress(labels, Gateway{})
	return err == nil && resumed.needed(), err
}

// ServeGateway connects a running container that another process may have made,
// until ctx ends or the container stops. It returns a summary of what it refused.
func (e *Engine) ServeGateway(ctx context.Context, box Running, labels map[string]string, gw Gateway) (summary string, err error) {
	resumed, err := resumeEgress(labels, gw)
	if err == nil {
		err = resumed.open(e.Namer)
	}
	if err != nil {
		return "", err
	}
	defer resumed.close()
	err = resumed.serve(ctx, e, box.ID, box.Recorded)
	return resumed.summary(), err
}
