// Package daemons starts real, private servers for tests: buildkitd, dockerd,
// Podman and a registry. Each keeps its data in a folder of its own and runs in
// its own process and mount namespaces, so that it leaves nothing behind, even
// when the test dies. That needs root on Linux. Under -short the test is skipped.
package daemons

import (
	"context"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// supervisor is the namespace's first process. It sends the daemon the signal
// that it reads, or TERM when its input ends, as it does if the test dies. When
// it exits, the kernel ends all that the daemon started.
const supervisor = `exec 3<&0
"$@" 3<&- </dev/null &
daemon=$!
(read -r signal <&3; kill -s "${signal:-TERM}" "$daemon") &
wait "$daemon"`

// Daemon is a running server. It is stopped and removed when the test ends.
type Daemon struct {
	// Dir holds all of its files.
	Dir string

	t          testing.TB
	argv, env  []string
	ownNetwork bool
	networkOf  *Daemon // shares its network namespace with this one
	ready      func(context.Context) error

	signals io.WriteCloser
	process *os.Process
	exited  chan struct{}
}

func newDaemon(t testing.TB) *Daemon {
	t.Helper()
	testbox.Long(t)
	require.Zero(t, os.Geteuid(), "private daemons need root")
	d := &Daemon{t: t, Dir: PublicDir(t)}
	t.Cleanup(func() {
		d.stop("TERM")
		if t.Failed() {
			t.Logf("the end of the log in %s:\n%s", d.Dir, d.logTail())
		}
	})
	return d
}

// PublicDir is like t.TempDir, but any user can enter it, and its name is short
// enough to hold sockets.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "bb")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func (d *Daemon) path(name string) string { return filepath.Join(d.Dir, name) }

// Kill ends the daemon and all that it started with SIGKILL, as a crash of its
// machine would. Any goroutine may call it, one at a time.
func (d *Daemon) Kill() { d.stop("KILL") }

// Start starts the daemon again after [Daemon.Kill], on the same data and at
// the same address, and waits until it answers.
func (d *Daemon) Start() {
	d.t.Helper()
	// A reboot empties /run. Process ids repeat in a new namespace, so a stale
	// pid file would look alive.
	require.NoError(d.t, os.RemoveAll(d.path("run")))
	require.NoError(d.t, os.Mkdir(d.path("run"), 0o755))

	log, err := os.OpenFile(d.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	require.NoError(d.t, err)
	defer func() { _ = log.Close() }()

	flags := []string{"--pid", "--fork", "--kill-child", "--mount-proc", "--propagation", "slave"}
	if d.ownNetwork {
		flags = append(flags, "--net")
	}
	argv := slices.Concat([]string{"unshare"}, flags, []string{"sh", "-c", supervisor, "supervisor"}, d.argv)
	cmd := exec.Command(argv[0], argv[1:]...)
	if d.networkOf != nil {
		cmd = d.networkOf.inNetwork(argv...)
	}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.Dir, slices.Concat(os.Environ(), d.env, []string{"TMPDIR=" + d.path("run")}), log, log
	d.signals, err = cmd.StdinPipe()
	require.NoError(d.t, err)
	require.NoError(d.t, cmd.Start())
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(d.t.Context(), startTimeout)
	defer cancel()
	for {
		if err = d.ready(ctx); err == nil {
			return
		}
		select {
		case <-exited:
			d.t.Fatalf("%v exited at its start", d.argv)
		case <-ctx.Done():
			d.t.Fatalf("%v did not answer: %v", d.argv, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (d *Daemon) stop(signal string) {
	if d.process == nil {
		return
	}
	// The write fails only if the daemon is gone already.
	_, _ = io.WriteString(d.signals, signal+"\n")
	select {
	case <-d.exited:
	case <-time.After(stopTimeout):
		_ = d.process.Kill()
		<-d.exited
	}
	d.process = nil
}

// Log is everything that the daemon has printed.
func (d *Daemon) Log() string {
	data, _ := os.ReadFile(d.path("log"))
	return string(data)
}

func (d *Daemon) logTail() string {
	log := d.Log()
	return log[max(0, len(log)-3000):]
}

// Tool finds a program where `make test` puts it, or else in PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(testbox.Root(t), ".tools", "bin", name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	require.NoError(t, err, "'make test' installs %s", name)
	return path
}

// FreeAddress returns a loopback address that nothing listens on. Its port is below those that
// the kernel hands out, since another test's connection could take one of them at any moment.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 15000, 15000
	for range 100 {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+mathrand.IntN(count))); err == nil {
			require.NoError(t, l.Close())
			return l.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
