package runtime

import (
	"bytes"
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
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/gateway"
	"boxbuild/internal/gateway/mux"
	"boxbuild/internal/sources"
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
}

// needed reports whether the box depends on serve.
func (e *egress) needed() bool { return e.plan.Mode == NetworkAllowlist || e.plan.SSHAgent }

// holdCommand makes the entrypoint wait for serve before it starts the command.
func (e *egress) holdCommand(config *container.Config) {
	if e.needed() {
		(*gateway.Env)(&config.Env).AwaitRelay()
	}
}

// open takes what serve needs from the host, so that a busy port or a missing
// ssh agent is reported before the command starts.
func (e *egress) open() (err error) {
	if !e.needed() {
		return nil
	}
	config := gateway.Config{
		Proxy: e.plan.Mode == NetworkAllowlist, Allow: e.plan.Allow, Indexes: e.indexes, Ports: e.plan.Ports,
		Provider: e.plan.Provider, Log: e.settings.Log,
	}
	if e.plan.Key {
		config.APIKey = cmp.Or(e.settings.APIKey, os.Getenv(gateway.KeyVariable))
	}
	if config.Log == nil {
		config.Log = &e.log
	}
	if index, err := sources.FindPyPI(); err == nil {
		config.CAFile = index.CAFile
	}
	if e.plan.SSHAgent {
		if config.Agent, err = findAgent(e.settings.SSHAuthSock); err != nil {
			return err
		}
	}
	if e.gateway, err = gateway.New(config); errors.Is(err, syscall.EADDRINUSE) {
		return errorOf(ErrConflict, "%w", err)
	}
	return err
}

func findAgent(socket string) (string, error) {
	const fix = `start one with 'eval "$(ssh-agent)"' and 'ssh-add'`
	if socket = cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK")); socket == "" {
		return "", invalidf("--ssh-agent needs an ssh agent, and SSH_AUTH_SOCK is not set; %s", fix)
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return "", invalidf("--ssh-agent needs an ssh agent, and none answers at SSH_AUTH_SOCK; %s (%w)", fix, err)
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
// agent's 'pkill -f python' should not cost the box its network.
func (e *egress) serve(ctx context.Context, engine *Engine, id string) error {
	if !e.needed() {
		return nil
	}
	if e.settings.Log == nil {
		e.log = gateway.LogFile(filepath.Join(engine.stateDir, "egress-v1", fmt.Sprintf("%.12s.jsonl", id)))
	}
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
		inspected, err := engine.client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		switch state := inspected.Container.State; {
		case ctx.Err() != nil, errdefs.IsNotFound(err):
			return nil
		case err != nil:
			return engineError("serve the box's network", err)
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
	exec, err := engine.client.ExecCreate(ctx, id, client.ExecCreateOptions{
		Cmd: e.gateway.RelayCommand(), WorkingDir: "/", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	attached, err := engine.client.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
	if err != nil {
		return err
	}
	frames, stdout := io.Pipe()
	var stderr firstBytes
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

// relayPipe reads a relay's stdout and writes its stdin.
type relayPipe struct {
	*io.PipeReader
	conn net.Conn
}

func (p relayPipe) Write(b []byte) (int, error) { return p.conn.Write(b) }
func (p relayPipe) Close() error                { return errors.Join(p.PipeReader.Close(), p.conn.Close()) }

// firstBytes keeps enough of a stream for an error message.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(b []byte) (int, error) {
	f.kept.Write(b[:min(len(b), 1024-f.kept.Len())])
	return len(b), nil
}

// summary names the hosts that were refused. It is empty if there were none.
func (e *egress) summary() string {
	if e.gateway == nil {
		return ""
	}
	summary := e.gateway.Summary()
	if summary != "" && e.log != "" {
		summary += "\nall connections are logged in " + string(e.log)
	}
	return summary
}
