package sandbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"

	"boxbuild/internal/box/plan"
)

func TestMissedEvents(t *testing.T) {
	start := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	stamp := func(d time.Duration) string {
		return start.Add(d).In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
	}
	ended := func(code int) *api.State {
		return &api.State{Status: api.StateExited, ExitCode: code, StartedAt: stamp(0), FinishedAt: stamp(time.Hour)}
	}
	oom := func(code int) *api.State { s := ended(code); s.OOMKilled = true; return s }
	running := Sandbox{ContainerID: "c", Running: true, StartedAt: &start, Limits: SandboxLimits{Limits: plan.Limits{Memory: 1 << 30}}}
	fresh, stopped := Sandbox{ContainerID: "c"}, Sandbox{ContainerID: "c", StartedAt: &start}

	for name, c := range map[string]struct {
		box       Sandbox
		state     *api.State
		begun     intent
		restarted bool
		want      string
	}{
		"never started":         {box: fresh, state: &api.State{Status: api.StateCreated, StartedAt: "0001-01-01T00:00:00Z"}, want: "^$"},
		"still running":         {box: running, state: &api.State{Status: api.StateRunning, StartedAt: stamp(0)}, want: "^$"},
		"paused":                {box: running, state: &api.State{Status: api.StatePaused, StartedAt: stamp(0)}, want: "^$"},
		"stopping, on Podman":   {box: running, state: &api.State{Status: "stopping", StartedAt: stamp(0)}, want: "^$"},
		"still stopped":         {box: stopped, state: ended(143), want: "^$"},
		"known to be gone":      {want: "^$"},
		"removed":               {box: stopped, want: "^error .*removed outside"},
		"restarted by hand":     {box: running, state: &api.State{Status: api.StateRunning, StartedAt: stamp(time.Minute)}, want: "^stopped restarted outside.*;started $"},
		"came and went unseen":  {box: fresh, state: ended(3), want: "^started ;error .*exit code 3"},
		"finished":              {box: running, state: ended(0), want: "^stopped its command ended"},
		"out of memory":         {box: running, state: oom(137), want: "^error out of memory.*1GiB"},
		"outlived an OOM kill":  {box: running, state: oom(143), want: "^stopped stopped outside"},
		"killed by hand":        {box: running, state: ended(137), want: "^error .*SIGKILL"},
		"engine crashed":        {box: running, state: ended(255), restarted: true, want: "^error the engine has restarted"},
		"engine shut down":      {box: running, state: ended(143), restarted: true, want: "^error the engine has restarted"},
		"failed, then a reboot": {box: running, state: ended(1), restarted: true, want: "^error its command failed"},
		"Podman's reboot":       {box: running, state: ended(-1), want: "^error the engine lost track"},
		"a killed stop":         {box: running, state: ended(137), begun: intent{EventStopped, "why", start.Add(2 * time.Hour)}, want: "^stopped why$"},
		"a stop never sent":     {box: running, state: oom(137), begun: intent{EventStopped, "why", start.Add(time.Minute)}, want: "^error out of memory"},
		"over its disk limit":   {box: running, state: ended(137), begun: intent{Event: EventError, Reason: "disk"}, want: "^error disk$"},
	} {
		engineStart := start.Add(-time.Hour)
		if c.restarted {
			engineStart = start.Add(time.Hour)
		}
		var got []string
		for _, e := range missedEvents(&c.box, c.state, c.begun, func() time.Time { return engineStart }, nil) {
			got = append(got, fmt.Sprintf("%s %s", strings.TrimPrefix(string(e.Type), "sandbox_"), e.Reason+e.Error))
		}
		assert.Regexp(t, c.want, strings.Join(got, ";"), name)
	}
}
