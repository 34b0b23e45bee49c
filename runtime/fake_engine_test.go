package runtime

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeEngine shows each call to handle, by the last word of its path, and then
// gives it a bare answer.
func fakeEngine(t *testing.T, handle func(call string, r *http.Request)) *Engine {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		_, _ = io.Copy(io.Discard, r.Body)
		call := path.Base(r.URL.Path)
		if handle(call, r); call != "attach" {
			_, _ = io.WriteString(w, `{"Id":"c"}`)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}))
	t.Cleanup(server.Close)
	e, err := Connect(t.Context(), Options{Host: "tcp://" + server.Listener.Addr().String(), StateDir: t.TempDir(), Warn: func(string) {}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func TestInterruptsEndARunWhoseEngineHangs(t *testing.T) {
	for stuck, made := range map[string]bool{"info": false, "start": true} {
		signals := make(chan os.Signal, interruptsToKill)
		var removed atomic.Bool
		e := fakeEngine(t, func(call string, r *http.Request) {
			if r.Method == http.MethodDelete {
				removed.Store(true)
			} else if call == stuck {
				for range interruptsToKill {
					signals <- os.Interrupt
				}
				<-r.Context().Done()
			}
		})
		result, err := e.Run(t.Context(), RunOptions{Spec: Spec{Image: "box", User: "box"}, Workspace: t.TempDir(), Signals: signals})
		require.NoError(t, err, stuck)
		assert.Equal(t, 130, result.ExitCode, stuck)
		assert.Equal(t, made, removed.Load(), stuck)
	}
}

func TestAnInterruptEndsAnExecThatWaitsForItsTurn(t *testing.T) {
	s := fakeEngine(t, func(string, *http.Request) {}).Sandboxes()
	unlock, err := s.lock(t.Context(), "w", true)
	require.NoError(t, err)
	defer unlock()
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	result, err := s.Exec(t.Context(), "w", ExecOptions{Command: []string{"true"}, Signals: signals})
	require.NoError(t, err)
	assert.Equal(t, 130, result.ExitCode)
}

func TestACreateHasAGraceAndNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, giveUp := context.WithCancel(t.Context())
		ctx, cancel := outlast(caller, stopGrace)
		defer cancel()
		start := time.Now()
		time.AfterFunc(time.Hour, giveUp)
		<-ctx.Done()
		assert.Equal(t, time.Hour+stopGrace, time.Since(start))
	})
}

func TestASandboxDoesNotStartThroughAPlantedLink(t *testing.T) {
	repo := realPath(t.TempDir())
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(repo, "config")))
	s := fakeEngine(t, func(call string, _ *http.Request) { assert.NotEqual(t, "start", call) }).Sandboxes()
	_, err := s.start(t.Context(), &Sandbox{WorkspaceID: "w", ContainerID: "c", Repos: []Repo{{"api", repo}}}, &container.InspectResponse{
		Config: &container.Config{},
		Mounts: []container.MountPoint{{Source: repo}, {Source: filepath.Join(repo, "config")}},
	})
	require.ErrorIs(t, err, ErrInvalid)
	assert.ErrorContains(t, err, "config has become a symlink")
}
