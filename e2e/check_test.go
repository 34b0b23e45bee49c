package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/check"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
	"boxbuild/runtime"
)

func checkReport(t *testing.T, wantCode int, key string, args ...string) check.Report {
	t.Helper()
	cmd := testbox.Command(t, append([]string{"check", "--json"}, args...)...)
	cmd.Env = append(cmd.Env, "OPENCODE_API_KEY="+key)
	out := testbox.Run(t, cmd)
	require.Equal(t, wantCode, out.Code, out)
	assert.NotContains(t, out.Stdout+out.Stderr, key)
	var report check.Report
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report), out)
	return report
}

func TestCheckPassesAllTenCriteria(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	report := checkReport(t, 0, rand.Text())
	assert.Equal(t, image, report.Image)
	assert.Equal(t, pins.HarnessStarter, report.Harness)
	require.Len(t, report.Criteria, 10)
	for _, c := range report.Criteria {
		assert.Equal(t, check.Passed, c.Status, "%d. %s: %s", c.Number, c.Title, c.Detail)
	}
}

func TestCheckLeavesNoRecordOfItsScratchFolders(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	state := "XDG_STATE_HOME=" + t.TempDir()
	boxbuild := func(args ...string) string {
		cmd := testbox.Command(t, args...)
		cmd.Env = append(cmd.Env, state)
		return testbox.Must(t, cmd)
	}
	assert.Contains(t, boxbuild("check", "--only", "2,3"), "2 passed")
	assert.NotRegexp(t, `(?m)^(history|checkpoints) `, boxbuild("cache", "list"))
}

// spoiledBox returns the real image after root has run a script in it, and
// Dockerfile instructions have changed its config.
func spoiledBox(t *testing.T, script string, changes ...string) string {
	return spoiledFrom(t, testbox.Image(t), script, changes...)
}

func spoiledFrom(t *testing.T, image, script string, changes ...string) string {
	ctx, c := context.Background(), runEngine(t)
	made, err := c.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config:     &container.Config{Image: image, User: "0", Entrypoint: []string{"sh", "-ec", script}},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	require.NoError(t, err)
	defer func() {
		_, _ = c.ContainerRemove(ctx, made.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	}()
	_, err = c.ContainerStart(ctx, made.ID, client.ContainerStartOptions{})
	require.NoError(t, err)
	wait := c.ContainerWait(ctx, made.ID, client.ContainerWaitOptions{})
	select {
	case result := <-wait.Result:
		require.Zero(t, result.StatusCode, script)
	case err := <-wait.Error:
		require.NoError(t, err)
	}

	ref := "spoiled-box:" + strings.ToLower(rand.Text())
	restore := []string{`ENTRYPOINT ["/usr/local/libexec/boxbuild/entrypoint"]`, `CMD ["opencode"]`, "USER 1000:1000"}
	_, err = c.ContainerCommit(ctx, made.ID, client.ContainerCommitOptions{Reference: ref, Changes: append(restore, changes...)})
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := c.ImageRemove(ctx, ref, client.ImageRemoveOptions{})
		assert.NoError(t, err)
	})
	return ref
}

func assertOutcomes(t *testing.T, report check.Report, status check.Status, reasons map[int]string) {
	t.Helper()
	require.Len(t, report.Criteria, len(reasons))
	for _, c := range report.Criteria {
		assert.Equal(t, status, c.Status, "criterion %d: %s", c.Number, c.Detail)
		assert.Contains(t, c.Detail, reasons[c.Number], "criterion %d", c.Number)
	}
}

func TestCheckFailsASpoiledImage(t *testing.T) {
	t.Parallel()
	key := rand.Text()
	image := spoiledBox(t, `
		rm -r /home/box/.config/opencode/skills/python-debugging
		echo 'exit 3' >/opt/opencode-harness/tests/run.sh
		echo `+key[:5]+`''`+key[5:]+` >/etc/forgotten # in parts, or the history would hold it too
		rm /home/box/.local/share; mkdir /home/box/.local/share; ln -s /tmp /home/box/.local/share/opencode
		rm -r /usr/lib/python3*/ensurepip
		sed -i 's/^Version: .*/Version: 0.1/' /opt/devtools/lib/*/site-packages/ruff-*/METADATA
		sed -i 's/^exec .*/& || true/; s/^exec //' /usr/local/bin/setup.sh`,
		`CMD ["true"]`)

	report := checkReport(t, 1, key, "--image", image, "--only", "1,2,3,5,7,8,9,10")
	assert.False(t, report.OK)
	assertOutcomes(t, report, check.Failed, map[int]string{
		1:  "before opencode's prompt",
		2:  "no skill 'python-debugging'",
		3:  "exited with 3",
		5:  "key is in /etc/forgotten",
		7:  "session of the previous run is gone",
		8:  "python3 -m venv",
		9:  "ruff==0.1",
		10: "'setup.sh no-such-stack' succeeded",
	})

	other := testbox.Command(t, "check", "--image", image, "--only", "5")
	other.Env = append(other.Env, "GEMINI_API_KEY="+key)
	assert.Contains(t, testbox.Run(t, other).Stdout, "key is in /etc/forgotten", "any provider's key is searched for")
}

func TestCheckExpectsWhatTheLabelSaysOfTheHarness(t *testing.T) {
	t.Parallel()
	const empty = `rm -r /opt/opencode-harness/* /home/box/.config/opencode/*`
	for _, c := range []struct {
		kind, script, only string
		code               int
		status             check.Status
		reasons            map[int]string
	}{
		{"pinned", "true", "2", 1, check.Failed, map[int]string{2: "no agent 'implementer'"}},
		{"none", "true", "2,3", 1, check.Failed, map[int]string{2: "--harness none", 3: "--harness none"}},
		{"custom", empty, "2,3", 1, check.Failed, map[int]string{2: "no default agent and no skill", 3: "no tests/run.sh"}},
		{"custom", `sed -i 's/$/\r/' /opt/opencode-harness/tests/run.sh`, "3", 1, check.Failed, map[int]string{3: "tests/run.sh has Windows (CRLF) line ends"}},
		{"custom", "rm -r /opt/opencode-harness/tests", "3", 0, check.Skipped, map[int]string{3: "no tests/run.sh"}},
	} {
		image := spoiledBox(t, c.script, "LABEL boxbuild.harness="+c.kind)
		assertOutcomes(t, checkReport(t, c.code, rand.Text(), "--image", image, "--only", c.only), c.status, c.reasons)
	}
}

// faultyRunner stands for a runtime with a bug, which no image can show.
type faultyRunner struct {
	*runtime.Engine
	fault func(*runtime.RunOptions)
}

func (r faultyRunner) Run(ctx context.Context, opts runtime.RunOptions) (runtime.Result, error) {
	r.fault(&opts)
	defer func() { _ = r.RemoveState(ctx, opts.Workspace) }()
	return r.Engine.Run(ctx, opts)
}

func TestCheckFailsAFaultyRuntime(t *testing.T) {
	t.Parallel()
	image, c := testbox.Image(t), runEngine(t)
	real, err := runtime.Connect(t.Context(), runtime.Options{})
	require.NoError(t, err)
	defer func() { _ = real.Close() }()

	leakContainer := func(o *runtime.RunOptions) {
		o.Command = []string{"true"}
		made, err := c.ContainerCreate(t.Context(), client.ContainerCreateOptions{
			Config:     &container.Config{Image: image},
			HostConfig: &container.HostConfig{Mounts: []mount.Mount{{Type: mount.TypeBind, Source: o.Workspace, Target: "/workspace"}}},
		})
		assert.NoError(t, err)
		t.Cleanup(func() {
			_, _ = c.ContainerRemove(context.Background(), made.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
		})
	}
	mountAbove := func(o *runtime.RunOptions) {
		o.Workspace = filepath.Dir(o.Workspace)
		if os.Geteuid() == 0 {
			assert.NoError(t, os.Chown(o.Workspace, 1000, 1000))
		}
	}
	for _, fault := range []struct {
		number int
		apply  func(*runtime.RunOptions)
		status check.Status
		reason string
	}{
		{4, mountAbove, check.Failed, "above the workspace is visible"},
		{4, func(o *runtime.RunOptions) { o.Workspace = testbox.Workspace(t) }, check.Failed, "did not appear on the host"},
		{5, func(o *runtime.RunOptions) { o.Spec.Env["OPENCODE_API_KEY"] = "" }, check.Failed, "did not arrive"},
		{5, func(o *runtime.RunOptions) { o.Spec.Env["GIT_USER_NAME"] = "Other" }, check.Failed, "identity is 'Other"},
		{6, func(o *runtime.RunOptions) { o.Spec.User = "0" }, check.Failed, "runs as root"},
		{6, func(o *runtime.RunOptions) { o.Spec.Env["HOME"] = "/tmp" }, check.Failed, "succeeded, and should not have"},
		{7, leakContainer, check.Failed, "stayed after its run"},
		{10, func(o *runtime.RunOptions) {
			o.Spec.Network.Mode, o.Spec.Env["PIP_RETRIES"] = runtime.NetworkNone, "1"
		}, check.Skipped, "cannot reach the Python index"},
	} {
		scratch := t.TempDir()
		report, err := check.Run(t.Context(), check.Options{
			Runner: faultyRunner{real, fault.apply}, Engine: c,
			Spec: runtime.Spec{Image: image}, Scratch: scratch, Only: []int{fault.number},
		})
		require.NoError(t, err)
		assertOutcomes(t, report, fault.status, map[int]string{fault.number: fault.reason})
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}
