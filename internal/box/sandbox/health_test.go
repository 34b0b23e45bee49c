package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/state"
)

// runningSandboxes records n sandboxes, w0 and on, that run on a fake engine.
// The test adds the route for stats. No exec starts, so the engine measures disks.
func runningSandboxes(t *testing.T, n int, routes *http.ServeMux, warn func(string)) (s *Sandboxes, removed *atomic.Bool) {
	started := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	removed = new(atomic.Bool)
	answer := func(pattern string, code int, body string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if removed.Load() {
				http.Error(w, "No such container", http.StatusNotFound)
				return
			}
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		})
	}
	var listed []string
	for i := range n {
		listed = append(listed, fmt.Sprintf(`{"Id":"w%d","State":"running"}`, i))
	}
	answer("GET /containers/json", http.StatusOK, "["+strings.Join(listed, ",")+"]")
	answer("GET /containers/{id}/json", http.StatusOK, `{"Config":{},"State":{"Status":"running","StartedAt":"`+started.Format(time.RFC3339)+`"}}`)
	answer("GET /system/df", http.StatusOK, "{}")
	answer("POST /containers/{id}/exec", http.StatusInternalServerError, `{"message":"no exec"}`)
	s = onFake(t, warn, func(_ string, w http.ResponseWriter, r *http.Request) bool {
		route, pattern := routes.Handler(r)
		if pattern != "" {
			route.ServeHTTP(w, r)
		}
		return pattern != ""
	})
	for i := range n {
		id := fmt.Sprint("w", i)
		box := &Sandbox{ID: id, WorkspaceID: id, ContainerID: id, Engine: s.engine.Client.Host(), Limits: SandboxLimits{plan.Limits{Memory: 1 << 30}, 1 << 30}}
		_, err := s.record(t.Context(), box, Event{Type: EventCreated, Sandbox: box}, Event{Type: EventStarted, StartedAt: started})
		require.NoError(t, err)
	}
	return s, removed
}

func TestTheMonitorSamplesAllSandboxesAtOnceAndSaysWhenItIsLate(t *testing.T) {
	t.Parallel()
	const n, interval = 75, time.Second
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var sampling atomic.Int32
	all := make(chan struct{})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containers/{id}/stats", func(w http.ResponseWriter, _ *http.Request) {
		if sampling.Add(1) == n {
			time.AfterFunc(2*interval, func() { close(all) })
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		_, _ = io.WriteString(w, "{}")
	})
	var warnings []string
	s, _ := runningSandboxes(t, n, routes, func(message string) { warnings = append(warnings, message); cancel() })

	require.ErrorIs(t, s.Monitor(ctx, MonitorOptions{Interval: interval}), context.Canceled, "%d were sampled at once", sampling.Load())
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "cannot keep the interval of 1s")
}

func TestAHealthCheckDuringADestroyRecordsNothing(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	s, removed := runningSandboxes(t, 1, routes, func(message string) { t.Error(message) })
	removing, checked := make(chan struct{}), make(chan struct{})
	var destroy sync.WaitGroup
	// Docker ends the answer with no sample when it removes the container.
	routes.HandleFunc("GET /containers/w0/stats", func(http.ResponseWriter, *http.Request) {
		destroy.Go(func() {
			_, err := s.Destroy(t.Context(), "w0", DestroyOptions{})
			assert.NoError(t, err)
		})
		<-removing
	})
	routes.HandleFunc("DELETE /containers/w0", func(w http.ResponseWriter, _ *http.Request) {
		close(removing)
		<-checked
		removed.Store(true)
		w.WriteHeader(http.StatusNoContent)
	})
	snapshot, err := s.Inspect(t.Context(), "w0")
	close(checked)
	destroy.Wait()
	require.NoError(t, err)
	assert.Contains(t, snapshot.Health.Problem, "destroyed during the check")

	var types []EventType
	for event, err := range s.Events(t.Context(), EventsOptions{}) {
		require.NoError(t, err)
		types = append(types, event.Type)
	}
	assert.Equal(t, []EventType{EventCreated, EventStarted, EventDestroyed}, types)
}

func TestACallerCannotChangeTheRememberedRecords(t *testing.T) {
	s := New(&container.Engine{State: state.Store(t.TempDir())})
	box := &Sandbox{ID: "a", WorkspaceID: "w", Repos: []Repo{{"api", "/api"}}}
	given, err := s.record(t.Context(), box, Event{Type: EventCreated, Sandbox: box})
	require.NoError(t, err)
	given.Status, given.Repos[0].Name = StatusError, "changed"
	now, err := s.recorded(t.Context(), "w")
	require.NoError(t, err)
	assert.Equal(t, StatusCreating, now.Status)
	assert.Equal(t, "api", now.Repos[0].Name)
}
