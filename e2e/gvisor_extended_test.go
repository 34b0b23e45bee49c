//go:build extended

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestExtendedTheBoxWorksUnderGVisor(t *testing.T) {
	engine := daemons.StartGVisor(t)
	c := newCloner(t).with("DOCKER_HOST="+engine.Host, "BOXBUILD_RUNTIME=runsc")
	assert.Contains(t, c.must("run", "dmesg"), "gVisor")
	assert.Regexp(t, `runtimes? .*runsc`, c.must("doctor", "--offline"))
	historyListsTheStockBox(t, "DOCKER_HOST="+engine.Host, "BOXBUILD_RUNTIME=runsc")
	t.Log(c.must("check", "--offline"))

	// The helper finds a sandbox's main process in /proc, which gVisor imitates.
	u := newSandboxUserAt(t, engine.Host)
	u.up("w", "--runtime", "runsc", "--repo", "r="+testbox.Workspace(t), "--", "sleep", "infinity")
	now, err := u.api.Inspect(t.Context(), "w")
	require.NoError(t, err)
	assert.Empty(t, now.Health.Problem)

	h := newGitHost(t)
	run, stderr := h.box("echo ready; sleep 600", "--network", "none"), &strings.Builder{}
	run.Env, run.Stderr = append(run.Env, "DOCKER_HOST="+engine.Host, "BOXBUILD_RUNTIME=runsc"), stderr
	startRun(t, run)
	h.sh("echo s3cret >.env")
	assert.EqualError(t, run.Wait(), "exit status 125")
	assert.Contains(t, stderr.String(), "the runtime runsc permits no new mount")

	// Each box has a kernel of its own, and so sees no lock of another.
	newTeam(t, setUpSlowly).assertTakeTurns("DOCKER_HOST="+engine.Host, "BOXBUILD_RUNTIME=runsc")

	testbox.Must(t, c.in("x", "echo work >a"))
	assert.Contains(t, c.must("work", "diff", "x"), "+work")
	assert.Equal(t, "403", testbox.Must(t, c.with(egressEnv(t)...).boxbuild("run", "curl", "-so", "/dev/null", "-w", "%{http_code}", "http://example.invalid")))
}
