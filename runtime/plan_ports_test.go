package runtime

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/plan"
)

func TestASandboxDoesNotPublishItsAgentsServer(t *testing.T) {
	require.Contains(t, agent.Default.Attach, fmt.Sprintf("\nport=%d\n", agent.Default.AttachPort))
	ports := []Port{{Host: 8000, Box: 8000}, {Host: 9000, Box: agent.Default.AttachPort}}
	for _, mode := range []NetworkMode{NetworkAllowlist, NetworkOpen} {
		in := newPlanInput(plan.Sandbox).withNetwork(mode)
		in.spec.Ports = ports
		_, _, err := makePlan(in.spec, in.req, in.facts)
		require.ErrorIs(t, err, ErrInvalid, mode)
		assert.Equal(t, "Spec.Ports", SettingOf(err))

		// A run has no such server.
		in = newPlanInput(plan.Run).withNetwork(mode)
		in.spec.Ports = ports
		in.plan(t)
	}
}
