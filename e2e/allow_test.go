package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
	"boxbuild/runtime"
)

// closedServer returns the name in a box of a server that says "welcome", and that nothing admits yet.
func closedServer(t *testing.T) string {
	return egressName(egressServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "welcome\n") }).Listener)
}

// shellBox starts a run that executes one line at a time, and returns what each prints.
func shellBox(t *testing.T, l laptop, flags ...string) (sh func(line string) string, end func()) {
	testbox.Image(t)
	cmd := l.command(append(append([]string{"run", "--image", testbox.Image(t)}, flags...), "sh", "-c",
		`echo ready; while read -r line; do sh -c "$line" 2>&1 </dev/null | tr '\n' ' '; echo; done`)...)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out := startRun(t, cmd)
	return func(line string) string {
			_, err := io.WriteString(in, line+"\n")
			require.NoError(t, err)
			printed, err := out.ReadString('\n')
			require.NoError(t, err)
			return strings.TrimSpace(printed)
		}, func() {
			require.NoError(t, in.Close())
			require.NoError(t, cmd.Wait())
		}
}

func refusalsOf(t *testing.T, cmd *exec.Cmd) []runtime.Refusal {
	var listed struct{ Refusals []runtime.Refusal }
	require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, cmd)), &listed))
	return listed.Refusals
}

func TestAnAgentThatWasRefusedGoesOnAfterAllow(t *testing.T) {
	t.Parallel()
	dir, server, allowed := testbox.Workspace(t), closedServer(t), make(chan struct{})
	retry := mockmodel.Bash("curl -sS http://" + server + "/ | tee fetched.txt")
	retry.Text, retry.Hold = "Please run that command.", allowed
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{
		mockmodel.Bash("curl -sS http://" + server + "/"), retry, mockmodel.Say(taskFinished),
	}})
	const config = `{"model": "opencode/m1", "small_model": "opencode/m1", "provider": {"opencode": {"models": {"m1": {"provider": {"npm": "@ai-sdk/openai-compatible"}}}}}}`
	cmd := runIn(t, dir, "--provider-url", model.URL, "-e", "OPENCODE_API_KEY="+egressKey, "-e", "OPENCODE_CONFIG_CONTENT="+config, "opencode", "run", "fetch it")
	var output testbox.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	require.NoError(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	var refusal string
	await(t, "the refusal to reach the model", func() bool {
		require.Empty(t, ended, output.String())
		for _, request := range model.Requests() {
			refusal += request.Text("tool")
		}
		return refusal != ""
	})
	command := regexp.MustCompile(`boxbuild (allow [\w.:-]*\w)`).FindStringSubmatch(refusal)
	require.NotNil(t, command, refusal)
	assert.Equal(t, "allow "+server, command[1])
	allow := testbox.Command(t, strings.Fields(command[1])...)
	allow.Dir = dir
	assert.Regexp(t, `^run \w+: allowed `+server+"$", testbox.Must(t, allow))
	close(allowed)

	require.NoError(t, <-ended, output.String())
	assert.Contains(t, output.String(), taskFinished)
	assert.True(t, model.Heard("tool", "welcome"))
	assert.Equal(t, "welcome\n", laptop{t, dir}.read("fetched.txt"))
}

func TestAllowReachesOnlyThisProjectsRunsAndLastsForThem(t *testing.T) {
	t.Parallel()
	server := closedServer(t)
	get := "curl -sS http://" + server + "/"
	l, other := newLaptop(t, "src/a", ""), newLaptop(t)
	l.git("init", "-q")
	l.git("add", ".")
	l.git("commit", "-qm", "first")
	l.refuses("boxbuild allow --save "+server, "allow", server)
	l.refuses("boxbuild init", "allow", "--save", server)
	l.refuses("takes a host, not a URL", "allow", "https://example.com/")
	l.refuses("in place of PORT", "allow", "db.example:PORT")

	sh, end := shellBox(t, l)
	inClone, endClone := shellBox(t, l, "--clone", "c")
	elsewhere, endElsewhere := shellBox(t, other)
	assert.Contains(t, sh(get), "boxbuild allow "+server)
	assert.NotContains(t, inClone(get), "welcome")
	await(t, "both refusals", func() bool {
		listed := refusalsOf(t, l.command("allow", "--json"))
		return len(listed) == 1 && listed[0].Count == 2 && listed[0].Allow[0] == server
	})

	assert.Regexp(t, `^(run \w+( \(clone c\))?: allowed \S+\n?){2}$`, l.in("src").must("allow", server))
	assert.Equal(t, "welcome", sh(get))
	assert.Equal(t, "welcome", inClone(get))
	assert.NotContains(t, elsewhere(get), "welcome")
	assert.Empty(t, refusalsOf(t, l.command("allow", "--json")))
	end()
	endClone()
	endElsewhere()
	l.must("work", "discard", "c", "--yes")
	assert.Regexp(t, `1 +1 +`+server, other.must("allow"), "the last run is listed")

	sh, end = shellBox(t, l)
	assert.NotContains(t, sh(get), "welcome")
	end()
	for mode, why := range map[string]string{"open": "has an open network", "none": "has no network"} {
		_, end := shellBox(t, l, "--network", mode)
		l.refuses(why, "allow", server)
		end()
	}
}

func TestAllowLetsTheUserPickOnATerminal(t *testing.T) {
	t.Parallel()
	l, server := newLaptop(t), closedServer(t)
	_, port, _ := strings.Cut(server, ":")
	sh, end := shellBox(t, l)
	defer end()
	pick := func(wanted string) *runTerminal {
		await(t, "the refusal", func() bool {
			listed := refusalsOf(t, l.command("allow", "--json"))
			return len(listed) > 0 && strings.Join(listed[0].Allow, " ") == wanted
		})
		term := startOnTerminal(t, l.command("allow"))
		assert.NotContains(t, term.until("Enter for none: "), "\x1b")
		term.press("1\n")
		return term
	}
	sh(`printf 'GET http://a\033[2Jb/ HTTP/1.1\r\nHost: a\r\n\r\n' | curl -s -m 2 telnet://${http_proxy#http://}`)
	sh("curl -sS http://" + server + "/")
	pick(server).until("allowed " + server)
	assert.Equal(t, "welcome", sh("curl -sS http://"+server+"/"))

	sh("getent hosts db.example")
	term := pick("db.example:PORT")
	term.until("Which port of db.example?")
	term.press(port + "\n")
	term.until("allowed db.example:" + port)
}

func TestAllowSaveKeepsTheApprovalAndReachesLaterBoxes(t *testing.T) {
	t.Parallel()
	const file = "\ufeff# ours\r\nrun.cpus = 1 # enough\r\n"
	l, first, second := newLaptop(t, "boxbuild.toml", file), closedServer(t), closedServer(t)
	l.refuses(namesTrust, "allow", "--save", first)
	assert.Equal(t, file, l.read("boxbuild.toml"))

	// A pipeline's edit approves nothing.
	l.pipeline("allow", "--save", first)
	l.refuses(namesTrust, "allow", "--save", second)
	assert.NoFileExists(t, filepath.Join(l.dir, "boxbuild.lock"))
	l.must("trust")

	sh, end := shellBox(t, l)
	assert.Contains(t, l.must("allow", "--save", "GET", second), "allowed 'GET "+second+"'")
	assert.Equal(t, "welcome", sh("curl -sS http://"+second+"/ | tee fetched"))
	end()
	l.must("undo", "--yes")
	assert.NoFileExists(t, filepath.Join(l.dir, "fetched"))
	saved := file + `run.allow = ["` + first + `", "GET ` + second + `"]` + "\r\n"
	assert.Equal(t, saved, l.read("boxbuild.toml"), "the edit was the user's")

	sh, end = shellBox(t, l)
	assert.Equal(t, "welcome welcome", sh("curl -sS http://"+first+"/ http://"+second+"/"))
	assert.NotContains(t, sh("curl -sS -d x http://"+second+"/"), "welcome")
	end()

	// The next review compares with what was saved.
	l.write("boxbuild.toml", file)
	review := testbox.Run(t, l.command("trust"))
	assert.Contains(t, review.Stdout+review.Stderr, "no longer: allow GET "+second)
}

func TestAnEntryLastsUntilItsSandboxIsDestroyed(t *testing.T) {
	t.Parallel()
	u, first, second := newSandboxUser(t), closedServer(t), closedServer(t)
	l := newLaptop(t, "boxbuild.toml", "")
	in := func(dir string, args ...string) *exec.Cmd {
		cmd := testbox.Command(t, args...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, u.env...)
		return cmd
	}
	get := func(id, server string) string { return u.sh(id, "curl -sS http://"+server+"/") }
	testbox.Must(t, in(l.dir, "sandbox", "create", "made", "--image", u.image))
	made := sandboxJSON[runtime.Sandbox](u, "start", "made")
	u.up("has", "--repo", "r="+l.dir)
	u.up("apart")

	assert.Contains(t, get("apart", first), "boxbuild allow --sandbox apart "+first)
	assert.Equal(t, "sandbox has: allowed "+first+"\nsandbox made: allowed "+first, testbox.Must(t, in(l.dir, "allow", first)))
	assert.Equal(t, "welcome", get("has", first))
	assert.NotContains(t, get("apart", first), "welcome")
	assert.Len(t, refusalsOf(t, in(t.TempDir(), "allow", "--sandbox", "apart", "--json")), 1)
	testbox.Must(t, in(t.TempDir(), "allow", "--sandbox", "apart", first))
	assert.Equal(t, "welcome", get("apart", first))
	assert.Contains(t, testbox.Run(t, in(l.dir, "allow", "--save", "--sandbox", "apart", second)).Stderr, "that sandbox's project")
	assert.Empty(t, l.read("boxbuild.toml"))
	other := newLaptop(t, "boxbuild.toml", "")
	assert.Contains(t, testbox.Run(t, in(l.dir, "allow", "--save", "--workspace", other.dir, "--sandbox", "made", second)).Stderr, "that sandbox's project")
	assert.Empty(t, other.read("boxbuild.toml"))

	u.killGateway(made)
	assert.Equal(t, "welcome", get("made", first))
	u.must("stop", "made")
	assert.Contains(t, testbox.Must(t, in(l.dir, "allow", "--sandbox", "made", second)), "from its next start")
	u.must("start", "made")
	assert.Equal(t, "welcomewelcome", get("made", first)+get("made", second))

	u.must("destroy", "made")
	assert.Contains(t, testbox.Run(t, in(l.dir, "allow", "--sandbox", "made", first)).Stderr, "has no sandbox")
	u.up("made")
	assert.NotContains(t, get("made", first), "welcome")
}
