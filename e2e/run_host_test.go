package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/doctor"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/mockmodel"
)

func TestRunHasTheHostsTimeZoneAndColours(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	// Not every host has the old name, so the test makes one that has.
	testbox.Must(t, runIn(t, dir, "sh", "-c", "mkdir Europe && cp /usr/share/zoneinfo/Europe/Kyiv Europe/Kiev"))
	for _, zone := range []string{"Europe/Kiev", ":" + dir + "/Europe/Kiev"} {
		cmd := runIn(t, dir)
		cmd.Env = append(cmd.Env, "TZDIR="+dir, "TZ="+zone, "COLORTERM=truecolor")
		assert.Equal(t, map[string]string{"summer": "+0300", "python": "2:00:00", "utc": "+0000", "colours": "truecolor"}, runReport(t, cmd, `
			echo summer=$(date -d 2020-07-01 +%z); echo utc=$(TZ=UTC date +%z); echo colours=$COLORTERM
			python3 -c 'import datetime as d, os, zoneinfo as z; print("python=%s" % z.ZoneInfo(os.environ["TZ"]).utcoffset(d.datetime(2020, 1, 1)))'`), zone)
	}

	// This is how a Pod has the zone.
	cmd := runIn(t, dir, "sh", "-c", "for zone in Europe/Kiev Asia/Tokyo; do TZ=$zone "+contract.Entrypoint+" date -d 2020-07-01 +%z; done | xargs")
	cmd.Env = append(cmd.Env, "TZDIR="+dir, "TZ=:"+dir+"/Europe/Kiev")
	assert.Equal(t, "+0300 +0900", testbox.Must(t, cmd))
}

func TestRunSaysWhatTheBoxDoesNotSee(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	said := func(flags ...string) string {
		out := testbox.Run(t, runIn(t, dir, append(flags, "true")...))
		require.Zero(t, out.Code, out.Stderr)
		return out.Stderr
	}
	testbox.Must(t, runIn(t, dir, "sh", "-c", "echo DATABASE_URL=x >.env; mkdir workspace"))
	first := said()
	assert.Contains(t, first, "sees only ./workspace")
	assert.NotContains(t, first, ".env", "it is outside the workspace")
	assert.NotContains(t, said("--workspace", "."), "sees only")
}

func TestOpencodeRunExplainsItsWaitForInput(t *testing.T) {
	t.Parallel()
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{mockmodel.Say("done")}})
	cmd := newDevProject(t).command(append(model.Flags(), "opencode", "run", "go")...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer time.AfterFunc(3*time.Minute, func() { _ = stdin.Close() }).Stop()

	hint, _ := bufio.NewReader(stderr).ReadString('\n')
	assert.Contains(t, hint, "</dev/null")
	_, err = io.WriteString(stdin, "late words")
	require.NoError(t, err)
	require.NoError(t, stdin.Close())
	_, _ = io.Copy(io.Discard, stderr)
	require.NoError(t, cmd.Wait())
	assert.True(t, model.Heard("user", "late words"))
}

// installedTool is the real path of a program that scripts/setup.sh installs.
func installedTool(t *testing.T, name string) string {
	testbox.Long(t)
	program, err := filepath.EvalSymlinks(daemons.Tool(t, name))
	require.NoError(t, err)
	return program
}

func TestNodesFetchUsesTheGateway(t *testing.T) {
	t.Parallel()
	name := egressName(egressServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }).Listener)
	// Node needs its libraries, so its whole prefix is the workspace.
	prefix := filepath.Dir(filepath.Dir(installedTool(t, "node22")))
	testbox.CleanState(t, prefix)
	cmd := egressRun(t, prefix, "--allow", name, "--user", "0", "bin/node", "-e", `fetch("http://`+name+`").then(r => r.text()).then(console.log)`)
	out := testbox.Run(t, cmd)
	assert.Equal(t, "reached\n", out.Stdout, out.Stderr)
}

func TestUVUsesPipsIndex(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 100)
	index := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		asked <- req.URL.Path
		http.NotFound(w, req)
	})
	cmd := egressRun(t, testbox.Workspace(t), "uv", "pip", "install", "--dry-run", "--python", "/usr/bin/python3", "--target", "/tmp/t", "company-only")
	cmd.Env = append(cmd.Env, "PIP_INDEX_URL="+index.URL+"/simple")
	out := testbox.Run(t, cmd)
	var paths []string
	for len(asked) > 0 {
		paths = append(paths, <-asked)
	}
	assert.Contains(t, paths, "/simple/company-only/", out.Stderr)
}

func TestAVersionThatTheProviderDroppedIsExplained(t *testing.T) {
	t.Parallel()
	strict := mockmodel.Start(t, mockmodel.Options{MinVersion: "99.0.0"})
	const config = `OPENCODE_CONFIG_CONTENT={"model": "opencode/big-pickle", "small_model": "opencode/big-pickle"}`
	out := testbox.Run(t, egressRun(t, testbox.Workspace(t), "--provider-url", strict.URL, "-e", config, "opencode", "run", "hello"))
	assert.Regexp(t, `no longer serves this version of opencode.*OPENCODE_VERSION`, out.Stderr)

	examine := func(provider *mockmodel.Server) doctor.Finding {
		cmd := testbox.Command(t, "doctor", "--json")
		cmd.Env = append(cmd.Env, "BOXBUILD_PROVIDER_URL="+provider.URL, "OPENCODE_API_KEY=unsent")
		var report doctor.Report
		require.NoError(t, json.Unmarshal([]byte(testbox.Run(t, cmd).Stdout), &report))
		i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.Name == "provider" })
		require.GreaterOrEqual(t, i, 0)
		return report.Findings[i]
	}
	refused := examine(strict)
	assert.Equal(t, doctor.Warning, refused.Status)
	assert.Contains(t, refused.Detail, "no longer serves opencode 1.")
	assert.Contains(t, refused.Fix, "OPENCODE_VERSION")
	assert.Equal(t, doctor.OK, examine(mockmodel.Start(t, mockmodel.Options{Key: "other", MinVersion: "1.0.0"})).Status)
}
