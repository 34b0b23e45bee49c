package container

import (
	"os"
	"strings"
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

func TestLimitsThatTheEngineCannotEnforceAreLeftOut(t *testing.T) {
	var isolation Isolation = func(l plan.Limits) *api.HostConfig {
		l = l.WithDefaults()
		return &api.HostConfig{SecurityOpt: []string{"no-new-privileges"}, Resources: api.Resources{
			Memory: l.Memory, MemorySwap: l.Memory, PidsLimit: &l.Pids, CPUShares: l.CPUShares, NanoCPUs: int64(l.CPUs * 1e9),
		}}
	}
	c, unenforced := plan.Confine(plan.Limits{CPUs: 1}, "", engine.Facts{})
	assert.Equal(t, []string{"the memory limit", "the pids limit", "CPU shares", "the CPU limit", "a seccomp profile"}, unenforced)
	assert.Zero(t, isolation.Confine(c).Resources)

	c, unenforced = plan.Confine(plan.Limits{}, "runsc", engine.Facts{
		Name: "Podman", Rootless: true, SELinux: true, Seccomp: true, Limits: engine.Limits{Memory: true, Pids: true, CPUShares: true},
	})
	assert.Equal(t, []string{"the swap limit"}, unenforced)
	assert.Equal(t, &api.HostConfig{
		SecurityOpt: []string{"no-new-privileges", "label=disable"}, UsernsMode: "keep-id", Runtime: "runsc",
		Resources: api.Resources{Memory: 4 << 30, MemorySwap: -1, PidsLimit: new(int64(1024)), CPUShares: 1024},
	}, isolation.Confine(c))
}

func TestPodmanIsNeverGivenACommaInMounts(t *testing.T) {
	e := &Engine{State: state.Store(t.TempDir())}
	host := &api.HostConfig{Mounts: engineMounts([]mounts.Mount{
		{Source: "/plain:one", Target: "/workspace/plain"},
		{Source: "/a,rw/config", Target: "/workspace/a,rw/config", ReadOnly: true},
		{Source: "/a, b:c", Target: "/workspace"},
	})}
	require.NoError(t, e.respellForPodman(host))

	require.Len(t, host.Mounts, 1)
	require.Len(t, host.Binds, 2)
	assert.Equal(t, "/a,rw/config:/workspace/a,rw/config:ro", host.Binds[0])
	target, err := os.Readlink(strings.TrimSuffix(host.Binds[1], ":/workspace:rw"))
	require.NoError(t, err)
	assert.Equal(t, "/a, b:c", target)

	host.Mounts = engineMounts([]mounts.Mount{{Source: "/w/a,b:c", Target: "/workspace/a,b:c"}})
	assert.ErrorIs(t, e.respellForPodman(host), fault.ErrInvalid)
}
