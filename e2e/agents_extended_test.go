//go:build extended

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/check"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

// An agentUse is what a user and a model know of an agent.
type agentUse struct {
	name, provider, keyVariable, prompt string
	// task and resume are followed by what to do.
	task, resume []string
	shell        func(command string) mockmodel.Step
	// write uses the agent's own tool for files.
	write func(path, line string) mockmodel.Step
	// checked is how criteria 1, 2, 3 and 7 come out.
	checked string
}

func toolCall(name string, pairs ...string) mockmodel.Step {
	step := mockmodel.Step{Tool: name, Args: map[string]any{}}
	for pair := range slices.Chunk(pairs, 2) {
		step.Args[pair[0]] = pair[1]
	}
	return step
}

func TestExtendedAgentClaude(t *testing.T) {
	agentUse{
		name: "claude", provider: "anthropic", keyVariable: "ANTHROPIC_API_KEY", prompt: "bypass permissions on",
		task: []string{"--", "-p"}, resume: []string{"claude", "--continue", "-p"},
		shell: func(command string) mockmodel.Step { return toolCall("Bash", "command", command) },
		write: func(path, line string) mockmodel.Step {
			return toolCall("Write", "file_path", path, "content", line+"\n")
		},
		checked: "passed skipped skipped passed",
	}.test(t)
}

func TestExtendedAgentCodex(t *testing.T) {
	// Its models call their tools from JavaScript.
	run := func(format string, args ...any) mockmodel.Step {
		return mockmodel.Step{Tool: "exec", Input: "text(await tools." + fmt.Sprintf(format, args...) + ")"}
	}
	agentUse{
		name: "codex", provider: "openai", keyVariable: "OPENAI_API_KEY", prompt: "Ask Codex to do anything",
		task: []string{"codex", "exec"}, resume: []string{"codex", "exec", "resume", "--last"},
		shell: func(command string) mockmodel.Step {
			return run("exec_command({cmd: %q, yield_time_ms: 30000})", command)
		},
		write: func(path, line string) mockmodel.Step {
			return run("apply_patch(%q)", "*** Begin Patch\n*** Add File: "+path+"\n+"+line+"\n*** End Patch")
		},
		checked: "passed skipped skipped passed",
	}.test(t)
}

func TestExtendedAgentGemini(t *testing.T) {
	agentUse{
		name: "gemini", provider: "google", keyVariable: "GEMINI_API_KEY", prompt: "Type your message",
		task: []string{"--", "-p"}, resume: []string{"gemini", "--resume", "latest", "-p"},
		shell: func(command string) mockmodel.Step { return toolCall("run_shell_command", "command", command) },
		write: func(path, line string) mockmodel.Step {
			return toolCall("write_file", "file_path", path, "content", line+"\n")
		},
		checked: "passed skipped skipped passed",
	}.test(t)
}

func TestExtendedAgentOpencode2(t *testing.T) {
	agentUse{
		name: "opencode2", provider: "anthropic", keyVariable: "ANTHROPIC_API_KEY", prompt: "Ask anything",
		task: []string{"opencode", "run"}, resume: []string{"opencode", "run", "--continue"},
		shell:   func(command string) mockmodel.Step { return toolCall("shell", "command", command) },
		write:   func(path, line string) mockmodel.Step { return toolCall("write", "path", path, "content", line+"\n") },
		checked: "passed skipped passed passed",
	}.test(t)
}

func TestExtendedOpencode2CallsOnlyTheChosenProvider(t *testing.T) {
	t.Parallel()
	// In opencode 2, a harness's list of providers wins over a project's and over the environment's.
	harness := filledWorkspace(t, map[string]string{"install.sh": `mkdir -p ~/.config/opencode
		echo '{"model": "opencode/big-pickle", "enabled_providers": ["opencode"]}' >~/.config/opencode/opencode.json`})
	opencodeBox{buildVariant(t, "--harness", harness, "--agent", "opencode2").Ref, func(path, content string) mockmodel.Step {
		return toolCall("write", "path", path, "content", content)
	}}.test(t)
}

func (a agentUse) test(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	image := strings.TrimSpace(testbox.Must(t, testbox.Command(t, "image", "--harness", "starter", "--agent", a.name)))
	engine := runEngine(t)
	defer func() {
		_, err := engine.ImageRemove(t.Context(), image, client.ImageRemoveOptions{})
		assert.NoError(t, err)
	}()
	t.Run("task", func(t *testing.T) { a.doesATask(t, image) })
	assert.Regexp(t, `agent:`+a.name+`@\d`, testbox.Must(t, testbox.Command(t, "history", "--all", "--with", "agent:"+a.name)))
	t.Run("root", func(t *testing.T) { a.worksAsRootUntilTheBudgetIsSpent(t, image) })
	t.Run("attach", func(t *testing.T) { a.outlivesItsTerminal(t, image) })
	t.Run("session", func(t *testing.T) { a.isRefusedNothing(t, image) })
	t.Run("personal", func(t *testing.T) { a.isThePersonsOwn(t, image) })
	t.Run("check", func(t *testing.T) {
		out := testbox.Run(t, testbox.Command(t, "check", "--image", image, "--offline", "--only", "1,2,3,7", "--json"))
		var report check.Report
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report), out.Stderr)
		var statuses []string
		for _, c := range report.Criteria {
			statuses = append(statuses, string(c.Status))
		}
		assert.Equal(t, a.checked, strings.Join(statuses, " "), out.Stdout)
	})
}

// env gives a box no route but to the model, whose key the host has.
func (a agentUse) env(t *testing.T, model *mockmodel.Server) []string {
	address := model.URL
	if a.provider == "google" {
		address += "beta"
	}
	deadEnd := egressServer(t, http.NotFound).URL // for what an agent may download
	return append(egressEnv(t), "HTTPS_PROXY="+deadEnd, "https_proxy="+deadEnd, "BOXBUILD_PROVIDER="+a.provider, "BOXBUILD_PROVIDER_URL="+address, a.keyVariable+"="+egressKey)
}

func (a agentUse) run(t *testing.T, model *mockmodel.Server, dir string, args ...[]string) testbox.Outcome {
	cmd := testbox.Command(t, append([]string{"run"}, slices.Concat(args...)...)...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, a.env(t, model)...)
	return testbox.Run(t, cmd)
}

func (a agentUse) doesATask(t *testing.T, image string) {
	dir, log := testbox.Workspace(t), filepath.Join(t.TempDir(), "log")
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, 4321, 4321)) // The image has no account for it.
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(a.keyVariable+"="+egressKey+"\n"), 0o644))
	// The pattern matches the key without being it. The placeholder shows that the search can find one.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "search.sh"), []byte(`
		holders() { grep -rlas -e "$1" /proc/[0-9]*/environ /proc/[0-9]*/cmdline /workspace /tmp /var/tmp /var/lib/box /dev/shm /home /etc /run; }
		[ -n "$(holders '_KEY=[b]oxbuild-placeholder')" ] && echo "keys=$(holders '[s]`+egressKey[1:]+`')."`), 0o644))
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{
		a.write("/workspace/made.txt", "by the agent"), a.shell("sh search.sh"), mockmodel.Say("The task is finished."),
	}})

	out := a.run(t, model, dir, []string{"--image", image, "--egress-log", log}, a.task, []string{"make a file"})
	require.Zero(t, out.Code, out.Stdout+out.Stderr)
	assert.Contains(t, out.Stdout, "The task is finished.")
	requests := model.Requests()
	made, err := os.ReadFile(filepath.Join(dir, "made.txt"))
	assert.NoError(t, err)
	assert.Equal(t, "by the agent\n", string(made), out.Stderr)
	assert.True(t, model.Heard("tool", "keys=."), requests[len(requests)-1].Text("tool"))
	for _, note := range []string{"This box in particular", "boxbuild allow"} {
		assert.True(t, slices.ContainsFunc(requests, func(r mockmodel.Request) bool { return strings.Contains(r.Body, note) }), "the model is told %q", note)
	}
	assert.False(t, slices.ContainsFunc(requests, func(r mockmodel.Request) bool { return r.Refused }))
	assert.Contains(t, out.Stderr, fmt.Sprintf("%d input, %d output", len(requests)*mockmodel.InputTokens, len(requests)*mockmodel.OutputTokens))
	logged, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.NotContains(t, string(logged), `"refused"`, "the agent itself wants no other host")
	assert.NotContains(t, string(logged)+out.Stdout+out.Stderr, egressKey)

	model = mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{mockmodel.Say("Once more.")}})
	out = a.run(t, model, dir, []string{"--image", image}, a.resume, []string{"go on"})
	assert.Zero(t, out.Code, out.Stdout+out.Stderr)
	assert.True(t, model.Heard("user", "make a file"), "the next box has the history")
}

func (a agentUse) worksAsRootUntilTheBudgetIsSpent(t *testing.T, image string) {
	dir := t.TempDir()
	testbox.CleanState(t, dir)
	require.NoError(t, os.Chmod(dir, 0o777))
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: slices.Repeat([]mockmodel.Step{a.shell("id -u | tee uid")}, 4)})
	// Two replies leave some of it, since the first may only name the session.
	budget := fmt.Sprint(2*(mockmodel.InputTokens+mockmodel.OutputTokens) + 1)
	out := a.run(t, model, dir, []string{"--image", image, "--user", "0", "--max-tokens", budget}, a.task, []string{"who are you"})
	assert.NotZero(t, out.Code)
	assert.Contains(t, out.Stdout+out.Stderr, "so it gets no more model calls")
	uid, _ := os.ReadFile(filepath.Join(dir, "uid"))
	assert.Equal(t, "0\n", string(uid), out.Stdout+out.Stderr)
}

func (a agentUse) outlivesItsTerminal(t *testing.T, image string) {
	u := newSandboxUser(t)
	repo, dropped := testbox.Workspace(t), make(chan struct{})
	work := a.shell("touch done.txt")
	work.Text, work.Hold = "BeforeTheDrop", dropped
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{work, mockmodel.Say("AfterTheDrop")}})
	u.image, u.env = image, append(u.env, a.env(t, model)...)
	u.up("w", "--repo", "r="+repo)

	screen := u.attach("w")
	screen.shows(a.prompt)
	screen.press("\x1b[200~typed-by-the-test\x1b[201~")
	screen.shows("typed-by-the-test")
	// Some take an Enter that follows a paste at once for a part of it.
	u.await("the question", func() bool { screen.press("\r"); return model.Heard("user", "typed-by-the-test") })
	screen.drop()
	close(dropped)
	u.await("the agent's work", func() bool { _, err := os.Stat(filepath.Join(repo, "done.txt")); return err == nil })

	screen = u.attach("w")
	screen.shows("AfterTheDrop")
	screen.press("\x1c")
	assert.NoError(t, screen.cmd.Wait())
	assert.Equal(t, screen.settings, screen.stty())
}
