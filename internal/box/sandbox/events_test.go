package sandbox

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/eventlog"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/state"
	"boxbuild/internal/testbox/sandboxlog"
)

// The files in testdata are a released format. Never edit them: add a folder
// for the next format, and keep this test passing.
func TestSandboxRecordsOfFormat1StayReadable(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/sandboxes-format-1")))
	s := New(&container.Engine{State: state.Store(dir)})
	at := func(second int) time.Time { return time.Date(2026, 3, 1, 9, 0, second, 0, time.UTC) }

	recorded, err := s.log.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, snapshots{
		"shop": {&Sandbox{
			ID: "aa11", WorkspaceID: "shop", ContainerID: "c1", ContainerName: "boxbuild-shop-0123456789abcdef",
			Status: StatusStopped, StopReason: "end of day", Image: "box:1", Repos: []Repo{{"api", "/srv/api"}},
			Limits:  SandboxLimits{plan.Limits{Memory: 4 << 30, CPUs: 1.5, CPUShares: 1024, Pids: 512}, 5 << 30},
			Network: plan.Open, NATSURL: "nats://host.docker.internal:4222", Engine: "unix:///var/run/docker.sock",
			Volumes: []string{"v1", "v2", "v3"}, CreatedAt: at(0), UpdatedAt: at(4), StartedAt: new(at(1)), LastHealthCheck: new(at(3)),
		}, &Health{CheckedAt: at(3), Healthy: true, MemoryBytes: 1000, CPUPercent: 12.5, Pids: 3, DiskBytes: 4096, OOMKills: 1}},
		"job": {
			&Sandbox{ID: "cc33", WorkspaceID: "job", Status: StatusError, Error: "removed", UpdatedAt: at(9), LastHealthCheck: new(at(8))},
			&Health{CheckedAt: at(8), Problem: "over", DiskBytes: 7},
		},
	}, recorded)

	shop := recorded.get("shop")
	begun, err := s.readIntent(shop)
	require.NoError(t, err)
	assert.Equal(t, intent{EventStopped, "end of day", at(44)}, begun)

	// The torn last line gives way to the next event.
	_, err = s.record(t.Context(), shop, Event{Type: EventDestroyed})
	require.NoError(t, err)
	got := map[uint64]EventType{}
	for event, err := range s.Events(t.Context(), EventsOptions{WorkspaceID: "shop"}) {
		require.NoError(t, err)
		got[event.Seq] = event.Type
	}
	assert.Equal(t, map[uint64]EventType{1: EventCreated, 2: EventStarted, 4: EventStopped, 10: EventDestroyed}, got)

	require.NoError(t, os.WriteFile(s.intentPath("shop"), []byte(`{"format":2}`), 0o600))
	_, err = s.readIntent(shop)
	assert.ErrorIs(t, err, state.ErrNewer)
}

func TestAnEventOfAnEarlierSandboxLeavesItsSuccessorAlone(t *testing.T) {
	s := New(&container.Engine{State: state.Store(t.TempDir())})
	box := &Sandbox{ID: "new", WorkspaceID: "w"}
	_, err := s.record(t.Context(), box, Event{Type: EventCreated, Sandbox: box})
	require.NoError(t, err)
	now, err := s.record(t.Context(), &Sandbox{ID: "old", WorkspaceID: "w"}, Event{Type: EventDestroyed})
	require.NoError(t, err)
	require.NotNil(t, now)
	assert.Equal(t, StatusCreating, now.Status)
}

func FuzzApplyEvent(f *testing.F) {
	f.Add("sandbox_created", `{"workspaceId":"w","sandboxId":"a","sandbox":{"id":"b"}}`)
	f.Add("sandbox_created", `{"workspaceId":"x"}`)
	f.Add("sandbox_started", `{"workspaceId":"w","sandboxId":"a"}`)
	f.Add("sandbox_health_updated", `{"workspaceId":"w","sandboxId":"a","health":null}`)
	f.Add("sandbox_unheard_of", `null`)
	f.Fuzz(func(t *testing.T, kind, data string) {
		recorded := snapshots{"w": {Sandbox: &Sandbox{ID: "a"}}}
		_ = recorded.apply(eventlog.Entry{Type: kind, Data: []byte(data)})
		for _, snapshot := range recorded {
			require.NotNil(t, snapshot.Sandbox)
			require.False(t, snapshot.Sandbox.Running && snapshot.Sandbox.StartedAt == nil)
		}
	})
}

// This is the log's part of every sandbox command, list included.
func BenchmarkRecordsAfter100000Events(b *testing.B) {
	dir := b.TempDir()
	require.NoError(b, sandboxlog.Fill(b.Context(), dir, 100_000))
	s := New(&container.Engine{State: state.Store(dir)})
	for b.Loop() {
		recorded, err := s.log.State(b.Context())
		require.NoError(b, err)
		require.Empty(b, recorded)
	}
}
