package container

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/state"
)

// dialPatience is how long a started box has to reach its socket, before an exec takes over.
const dialPatience = time.Second

// A relaySocket is the short way to a run's first relay, which the entrypoint then starts.
// It saves an exec, and keeps the bytes out of the engine. It takes one connection.
type relaySocket struct {
	dir      string
	listener *net.UnixListener
}

// offerSocket gives the box a socket, if it shares this machine's kernel and may use one. A box
// that gets none has its relay started by an exec, so no failure here is the run's.
func (r *run) offerSocket(ctx context.Context) {
	facts, err := r.e.Client.Facts(ctx)
	box := r.plan.Box
	if err != nil || !r.plan.Gate.Relay || !slices.Contains(box.Env, r.plan.Gate.Env()) || !r.e.sharesHost(facts, box) {
		return
	}
	socket := &relaySocket{dir: r.e.State.Path(state.Relays, r.lease.Name())}
	if socket.listen(helper.DialSettings(r.egress.gateway.Listeners(), r.egress.gateway.Certificate())) != nil {
		socket.close()
		return
	}
	r.egress.socket = socket
}

// listen makes a folder that any uid can use, inside one that only the user can enter.
func (s *relaySocket) listen(settings string) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	// The folder's own path may be longer than a socket's can be.
	socket := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), helper.DialSocketName)
	if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket}); err != nil {
		return err
	}
	s.listener.SetUnlinkOnClose(false)
	file := filepath.Join(s.dir, helper.DialSettingsName)
	return errors.Join(os.WriteFile(file, []byte(settings), 0o600), os.Chmod(file, 0o444), os.Chmod(socket, 0o666), dir.Chmod(0o755))
}

func (s *relaySocket) mounts() []mounts.Mount {
	if s == nil {
		return nil
	}
	return []mounts.Mount{{Source: s.dir, Target: contract.RelayFolder, ReadOnly: true}}
}

// accept returns nil if there is no socket, if it has been used, or if no relay comes.
func (s *relaySocket) accept(ctx context.Context) net.Conn {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = s.listener.Close() })
	conn, _ := s.listener.Accept()
	_ = s.listener.Close()
	return conn
}

func (s *relaySocket) close() {
	if s == nil {
		return
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	_ = os.RemoveAll(s.dir)
}
