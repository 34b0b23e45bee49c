package runtime

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/testbox/fakeengine"
)

func connectFake(t *testing.T, opts fakeengine.Options) (e *Engine, fake *fakeengine.Engine, warnings *[]string) {
	fake, warnings = fakeengine.Start(t, opts), new([]string)
	e, err := Connect(t.Context(), Options{Host: fake.Host, StateDir: t.TempDir(), Warn: func(w string) { *warnings = append(*warnings, w) }})
	require.NoError(t, err)
	t.Cleanup(func() { _ = e.Close() })
	return e, fake, warnings
}

// fakeEngine shows each call to see before a fake Docker answers it.
func fakeEngine(t *testing.T, see func(call string, r *http.Request)) *Engine {
	e, _, _ := connectFake(t, fakeengine.Options{Before: func(call string, _ http.ResponseWriter, r *http.Request) bool {
		see(call, r)
		return false
	}})
	return e
}

func fakeRun(t *testing.T) RunOptions {
	return RunOptions{Spec: Spec{Image: fakeengine.Image, User: "box"}, Workspace: t.TempDir()}
}

func TestInterruptsEndARunWhoseCallHangs(t *testing.T) {
	for _, stuck := range []string{"info", "attach", "start"} {
		signals := make(chan os.Signal, 1)
		e, fake, _ := connectFake(t, fakeengine.Options{Before: func(call string, _ http.ResponseWriter, r *http.Request) bool {
			if call == stuck {
				signals <- os.Interrupt
				fakeengine.Hang(r)
			}
			return call == stuck
		}})
		opts := fakeRun(t)
		opts.Signals = signals
		result, err := e.Run(t.Context(), opts)
		require.NoError(t, err, stuck)
		assert.Equal(t, 130, result.ExitCode, stuck)
		assert.Empty(t, fake.Created(), stuck)
	}
}

func TestAnEngineThatFreezesAtAnyCallIsGivenUp(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup // They only wait, so there is no need to take turns.
	defer cases.Wait()
	for _, stuck := range []string{"create", "attach", "start", "wait", "json", "delete"} {
		for _, how := range []string{"SIGTERM", "cancel"} {
			cases.Go(func() { t.Run(stuck+"/"+how, func(t *testing.T) { freezeAt(t, stuck, how == "cancel") }) })
		}
	}
}

func freezeAt(t *testing.T, stuck string, cancelling bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	signals := make(chan os.Signal, 1)
	var frozen, thawed atomic.Bool
	e, fake, warnings := connectFake(t, fakeengine.Options{Before: func(call string, _ http.ResponseWriter, r *http.Request) bool {
		if call == stuck && !frozen.Swap(true) {
			if cancelling {
				cancel()
			} else {
				signals <- syscall.SIGTERM
			}
		}
		if !frozen.Load() || thawed.Load() {
			return false
		}
		fakeengine.Hang(r)
		return true
	}})
	opts := fakeRun(t)
	opts.Signals = signals
	_, err := e.Run(ctx, opts)
	require.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, "Docker at "+fake.Host+" does not answer")
	assert.Empty(t, *warnings)

	thawed.Store(true)
	_, err = e.Run(t.Context(), fakeRun(t))
	require.NoError(t, err)
	assert.Empty(t, fake.Created())
}

func TestDockerDesktopsFailedMountsAreTriedAgain(t *testing.T) {
	run := func(failing ...string) (string, error) {
		e, _, _ := connectFake(t, fakeengine.Options{
			Info: func(info *system.Info) { info.OperatingSystem = "Docker Desktop" },
			StartError: func() (message string) {
				if len(failing) > 0 {
					message = `create mountpoint: mountpoint "/run/host_virtiofs/` + failing[0] + `" is outside of rootfs "/var/lib/docker/x"`
					failing = failing[1:]
				}
				return message
			},
		})
		var output strings.Builder
		opts := fakeRun(t)
		opts.Streams.Stdout = &output
		_, err := e.Run(t.Context(), opts)
		return output.String(), err
	}
	output, err := run(".env", ".git/config")
	require.NoError(t, err)
	assert.Equal(t, "hello\n", output)
	_, err = run(".env", ".env")
	assert.ErrorContains(t, err, "gRPC FUSE")
}

func TestPodmanOnCgroupV2GetsEveryLimit(t *testing.T) {
	e, fake, warnings := connectFake(t, fakeengine.Options{Podman: true, Controllers: []string{"cpu", "memory", "pids"}})
	facts, err := e.boxes.Facts(t.Context(), "")
	require.NoError(t, err)
	confinement, unenforced := plan.Confine(plan.Limits{CPUs: 1}, "", facts)
	request := container.Request{Name: "name", Container: plan.Container{Image: fakeengine.Image, Confinement: confinement}}
	_, err = e.boxes.Create(t.Context(), request)
	require.NoError(t, err)
	assert.Empty(t, append(unenforced, *warnings...))
	assert.Equal(t, isolation(Limits{CPUs: 1}).Resources, fake.Created()[0].HostConfig.Resources)

	_, err = e.boxes.Create(t.Context(), request)
	assert.ErrorIs(t, err, ErrConflict)
}

func TestAnOrdinaryHostIsAskedNothingMore(t *testing.T) {
	var calls []string
	// Each of these two waits for the other, so neither adds to a run's time.
	meet := make(chan struct{})
	closed := fakeRun(t)
	closed.Spec.Network.Mode = NetworkNone
	_, err := fakeEngine(t, func(call string, _ *http.Request) {
		switch call {
		case "image":
			meet <- struct{}{}
			return
		case "info":
			<-meet
		}
		calls = append(calls, call)
	}).Run(t.Context(), closed)
	require.NoError(t, err)
	assert.Equal(t, []string{"_ping", "info", "create", "attach", "start", "wait", "json", "delete"}, calls)
}

func TestAnImageOfANewerContractIsRefused(t *testing.T) {
	for label, served := range map[string]bool{"": true, "1": true, strconv.Itoa(contract.Version + 1): false, "soon": false} {
		e, fake, _ := connectFake(t, fakeengine.Options{Labels: map[string]string{contract.LabelVersion: label}})
		plain := fakeRun(t)
		plain.Spec.Network.Mode = NetworkNone
		_, err := e.Run(t.Context(), plain)
		if served {
			require.NoError(t, err, label)
			continue
		}
		require.ErrorIs(t, err, ErrInvalid, label)
		assert.ErrorContains(t, err, "upgrade boxbuild")
		_, err = e.Sandboxes().Create(t.Context(), "w", CreateOptions{Spec: fakeRun(t).Spec})
		require.ErrorIs(t, err, ErrInvalid, label)
		assert.Empty(t, fake.Created())
	}
}
