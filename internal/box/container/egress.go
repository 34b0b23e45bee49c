package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gateway/mux"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

// relayPause is the wait before a relay is started again. It doubles, up to
// maxRelayPause, while the relay does not come up.
const (
	relayPause    = 250 * time.Millisecond
	maxRelayPause = 4 * time.Second
)

// Gateway is what the process that serves a box's network keeps to itself.
type Gateway struct {
	// Key returns the value of a provider's variable.
	Key func(variable string) string
	// Logins are those of the plan's sources.
	Logins []web.Credential
	// SSHAuthSock and Log are as in runtime.Gateway.
	SSHAuthSock string
	Log         io.Writer
}

// egress is the host's side of one box's network. It is used in the order open, serve, summary, close.
type egress struct {
	plan     plan.Network
	settings Gateway
	helper   helper.Commands
	// writable are the host's folders that the box can write, where no setting is read.
	writable []string

	// startedAt, if set, limits it to that start of the container. It would otherwise
	// connect a quick restart, and drop its connections when the next gateway takes over.
	startedAt time.Time
	// allowCommand and progress are as in [ServeOptions].
	allowCommand string
	progress     func(summary string)
	// ledger is nil for a run, which ends with its gateway.
	ledger gateway.Ledger

	gateway *gateway.Gateway
	// socket is nil unless a run has been offered one.
	socket *relaySocket
	// log is the default log. Its name is the container's id, which serve learns.
	log gateway.LogFile
	// These are set by serve, before the first connection.
	tally   *history.Tally
	allowed *allow.Follower
}

// open takes what serve needs from the host, so that a busy port or a missing
// ssh agent is reported before the command starts.
func (e *egress) open(namer fault.Namer) error {
	if !e.plan.NeedsGateway() {
		return nil
	}
	config, err := e.plan.GatewayConfig(e.settings.Key, e.settings.Logins)
	if err != nil {
		return err
	}
	config.Log, config.Contact, config.Ledger = e.settings.Log, e.count, e.ledger
	config.Namer, config.AllowCommand = namer, e.allowCommand
	if config.Log == nil {
		config.Log = &e.log
	}
	route := sources.ThisHost(e.writable).Route()
	config.CAFiles, config.IndexProxy = route.CAFiles, route.PipProxy
	if e.plan.SSHAgent {
		if config.Agent, err = findAgent(e.settings.SSHAuthSock); err != nil {
			return err
		}
	}
	e.gateway, err = gateway.New(config)
	return err
}

func findAgent(socket string) (string, error) {
	const fix = `start one with 'eval "$(ssh-agent)"' and 'ssh-add'`
	setting := fault.Field("Network.SSHAgent")
	socket = cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK"))
	if socket == "" {
		return "", fault.Invalid("%s needs an ssh agent, and SSH_AUTH_SOCK is not set; %s", setting, fix)
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return "", fault.Invalid("%s needs an ssh agent, and none answers at SSH_AUTH_SOCK; %s (%w)", setting, fix, err)
	}
	return socket, conn.Close()
}

// close gives back what open took.
func (e *egress) close() {
	e.socket.close()
	if e.gateway != nil {
		e.gateway.Close()
	}
}

// serve connects a started container until ctx ends or the container stops. It
// fails if the first relay does not come up. Later ones it keeps starting, as an
// agent's 'pkill -f python' should not cost the box its network. The history knows it as box.
func (e *egress) serve(ctx context.Context, engine *Engine, id, box string) error {
	if !e.plan.NeedsGateway() {
		return nil
	}
	if e.settings.Log == nil {
		e.log = gateway.LogFile(engine.State.Path(state.GatewayLogs, fmt.Sprintf("%.12s.jsonl", id)))
	}
	logFile := string(e.log)
	if file, ok := e.settings.Log.(*os.File); ok {
		logFile = files.RealPath(file.Name())
	}
	e.tally = engine.History().Tally(box, logFile)
	defer func() { engine.warnOfHistory(e.tally.Close()) }()
	e.allowed = allow.Of(engine.State, box).Follow(e.gateway.Allow)
	defer func() {
		if err := e.allowed.Close(); err != nil {
			engine.Warn("'boxbuild allow' did not fully work for this box: %v", err)
		}
	}()
	defer e.reportProgress(ctx)()
	for pause, connected := relayPause, false; ; pause = min(2*pause, maxRelayPause) {
		relayErr := e.serveRelay(ctx, engine, id)
		if relayErr == nil {
			pause, connected = relayPause, true
		}
		if !wait.For(ctx, pause) {
			return nil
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
		case !e.startedAt.IsZero() && !EngineTime(state.StartedAt).Equal(e.startedAt):
			return nil
		case !connected && errors.Is(relayErr, mux.ErrProtocol):
			return fmt.Errorf("the gateway needs an image that this version of boxbuild made: %w", relayErr)
		case !connected:
			return fmt.Errorf("the gateway cannot start its relay in the box: %w", relayErr)
		}
	}
}

// serveRelay serves the relay that comes to the socket, or else starts one. That
// needs only an exec's streams, so the engine may be in a VM.
func (e *egress) serveRelay(ctx context.Context, engine *Engine, id string) error {
	if conn := e.socket.accept(ctx); conn != nil && e.gateway.Serve(ctx, conn) == nil {
		return nil
	}
	exec, err := engine.newExec(ctx, id, client.ExecCreateOptions{
		Cmd: e.helper.Relay(e.gateway.Listeners()), Env: []string{contract.EnvGatewayCA + "=" + e.gateway.Certificate()},
		WorkingDir: "/", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	attached, err := engine.startExec(ctx, id, exec.ID, false)
	if err != nil {
		return err
	}
	frames, stdout := io.Pipe()
	stderr := text.Head{Limit: units.KiB}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, err := stdcopy.StdCopy(stdout, &stderr, attached.Reader)
		_ = stdout.CloseWithError(err)
	}()
	err = e.gateway.Serve(ctx, relayPipe{frames, attached.Conn})
	<-copied
	if complaint := stderr.Trimmed(); err != nil && complaint != "" {
		return errors.New(text.Clean(complaint))
	}
	return err
}

func (e *egress) count(c gateway.Contact) {
	e.allowed.Note(c)
	Count(e.tally, c)
}

// Count adds what a gateway has seen to the history.
func Count(tally *history.Tally, c gateway.Contact) {
	host := history.Host{Host: c.Target}
	switch c.Verdict {
	case gateway.Allowed:
		host.Reached = 1
	case gateway.Refused:
		host.Refused = 1
	default:
		host.Failed = 1
	}
	tally.Add(host, c.Tokens)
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
