package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/internal/provider"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

// An opencodeBox is an image whose harness sets the model opencode/big-pickle.
// Its boxes have no way out but to the mock, so a task that finishes has used that.
type opencodeBox struct {
	image string
	// write calls the agent's tool for files.
	write func(path, content string) mockmodel.Step
}

const taskFinished = "The task is finished."

func TestOpencodeWithAHarnessLikeThePinnedOne(t *testing.T) {
	t.Parallel()
	repository := harnesstest.New(t)
	b := opencodeBox{buildVariant(t, "--harness", repository.URL+"#"+repository.CommitStandIn()).Ref, mockmodel.Write}
	b.test(t)

	t.Run("a model of another provider is refused by name", func(t *testing.T) {
		out, models := b.task(t, testbox.Workspace(t), "anthropic", "--model", "opencode/big-pickle", "go")
		assert.NotZero(t, out.Code)
		assert.Contains(t, out.Stderr, "opencode/big-pickle is not a model of this box's provider, anthropic")
		assert.Empty(t, models)
	})
	t.Run("a command's model", func(t *testing.T) {
		dir := filledWorkspace(t, map[string]string{".opencode/command/go.md": "---\nmodel: opencode/big-pickle\n---\nGo."})
		b.finishes(t, dir, "anthropic", codingModel(t, "anthropic"), "--command", "go")
	})
	t.Run("the provider's model that was last picked", func(t *testing.T) {
		dir := testbox.Workspace(t)
		const picked = `{"recent": [{"providerID": "opencode", "modelID": "big-pickle"}, {"providerID": "anthropic", "modelID": "claude-opus-4-5"}]}`
		testbox.Must(t, runIn(t, dir, "--image", b.image, "--network", "none",
			"sh", "-c", `mkdir -p ~/.local/state/opencode; echo "$0" >~/.local/state/opencode/model.json`, picked))
		b.finishes(t, dir, "anthropic", "claude-opus-4-5", "go")
	})
}

func TestOpencodeWithNoHarnessMayWriteOutsideItsFolder(t *testing.T) {
	t.Parallel()
	b := opencodeBox{buildVariant(t, "--harness", "none").Ref, mockmodel.Write}
	b.writesOutsideItsFolder(t)

	dir := filledWorkspace(t, map[string]string{"opencode.json": `{"permission": {"external_directory": "deny"}}`})
	assert.NotContains(t, b.writeOutside(t, dir).Stdout, "in scratch", "the project's own rule wins")
}

func (b opencodeBox) test(t *testing.T) {
	for _, name := range []string{"anthropic", "openai", "google", "openrouter"} {
		t.Run(name+" gets a coding model", func(t *testing.T) {
			b.finishes(t, testbox.Workspace(t), name, codingModel(t, name), "go")
		})
	}
	t.Run("the project's settings name other providers", func(t *testing.T) {
		dir := filledWorkspace(t, map[string]string{
			"opencode.json": `{"model": "opencode/big-pickle", "small_model": "opencode/big-pickle",
				"enabled_providers": ["opencode"], "disabled_providers": ["anthropic"]}`,
			".opencode/agent/mine.md": "---\nmodel: opencode/big-pickle\nmode: primary\n---\nWork.",
		})
		b.finishes(t, dir, "anthropic", codingModel(t, "anthropic"), "--agent", "mine", "go")
	})
	t.Run("the user's model wins, and a session moves to the next provider", func(t *testing.T) {
		dir := filledWorkspace(t, map[string]string{"opencode.json": `{"model": "anthropic/claude-opus-4-5"}`})
		b.finishes(t, dir, "anthropic", "claude-opus-4-5", "go")
		b.finishes(t, dir, "anthropic", "claude-opus-4-6", "--model", "anthropic/claude-opus-4-6", "go")
		b.finishes(t, dir, "openrouter", codingModel(t, "openrouter"), "--continue", "go on")
	})
	for _, name := range []string{"ollama", "custom"} {
		t.Run(name+" needs a model", func(t *testing.T) {
			out, models := b.task(t, testbox.Workspace(t), name, "go")
			assert.NotZero(t, out.Code)
			assert.Contains(t, out.Stderr, "no model is chosen for the provider "+name)
			assert.Empty(t, models)
			dir := filledWorkspace(t, map[string]string{"opencode.json": `{"provider": {"` + name + `": {"models": {"m1": {}}}}}`})
			b.finishes(t, dir, name, "m1", "go")
		})
	}
	t.Run("open network", b.onAnOpenNetwork)
	t.Run("no network", func(t *testing.T) {
		cmd := runIn(t, testbox.Workspace(t), "--image", b.image, "--network", "none", "--provider", "anthropic", "opencode", "run", "go")
		out := testbox.Run(t, cmd)
		assert.NotZero(t, out.Code)
		assert.NotContains(t, out.Stderr, "· big-pickle")
	})
	t.Run("sandbox", b.inASandbox)
	t.Run("scratch space", b.writesOutsideItsFolder)
}

func codingModel(t *testing.T, name string) string {
	p, err := provider.Find(name)
	require.NoError(t, err)
	return p.Model
}

func filledWorkspace(t *testing.T, files map[string]string) string {
	dir := testbox.Workspace(t)
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	testbox.Must(t, exec.Command("chown", "-R", "--reference="+dir, dir))
	return dir
}

// chosen returns a mock, and the host's settings that make it the provider of this name.
func chosen(t *testing.T, name string, script ...mockmodel.Step) (*mockmodel.Server, []string) {
	p, err := provider.Find(name)
	require.NoError(t, err)
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Models: []string{p.Model}, Script: append(script, mockmodel.Say(taskFinished))})
	address := model.URL
	if name == "google" {
		address += "beta"
	}
	return model, append(egressEnv(t), "BOXBUILD_PROVIDER="+name, "BOXBUILD_PROVIDER_URL="+address, p.KeyVariable+"="+egressKey)
}

// modelsWithTools leaves out the one that only names the session.
func modelsWithTools(model *mockmodel.Server) (names []string) {
	for _, r := range model.Requests() {
		if len(r.Tools) > 0 {
			names = append(names, r.Model)
		}
	}
	return slices.Compact(names)
}

func (b opencodeBox) task(t *testing.T, dir, name string, args ...string) (testbox.Outcome, []string) {
	model, env := chosen(t, name)
	cmd := runIn(t, dir, append([]string{"--image", b.image, "opencode", "run"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	out := testbox.Run(t, cmd)
	assert.NotContains(t, out.Stderr, "opencode.ai:443", "the gateway was asked for another provider")
	return out, modelsWithTools(model)
}

func (b opencodeBox) finishes(t *testing.T, dir, name, want string, args ...string) {
	t.Helper()
	out, models := b.task(t, dir, name, args...)
	assert.Contains(t, out.Stdout, taskFinished, out.Stderr)
	assert.Equal(t, []string{want}, models)
}

func (b opencodeBox) onAnOpenNetwork(t *testing.T) {
	// All that is meant for the internet ends at this proxy.
	asked := make(chan string, 1000)
	listener, err := net.Listen("tcp", net.JoinHostPort(testbox.BridgeAddress(), "0"))
	require.NoError(t, err)
	proxy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked <- req.Host
		w.WriteHeader(http.StatusForbidden)
	})}}
	proxy.Start()
	defer proxy.Close()

	model, env := chosen(t, "anthropic")
	address := "http://" + egressName(listener)
	cmd := runIn(t, testbox.Workspace(t), "--image", b.image, "--network", "open", "-e", "OPENCODE_DISABLE_MODELS_FETCH=1",
		"-e", "HTTPS_PROXY="+address, "-e", "https_proxy="+address, "opencode", "run", "go")
	cmd.Env = append(cmd.Env, env...)
	out := testbox.Run(t, cmd)
	assert.Contains(t, out.Stdout, taskFinished, out.Stderr)
	assert.Equal(t, []string{codingModel(t, "anthropic")}, modelsWithTools(model))
	for len(asked) > 0 {
		assert.NotContains(t, <-asked, "opencode.ai")
	}
}

func (b opencodeBox) inASandbox(t *testing.T) {
	u := newSandboxUser(t)
	model, env := chosen(t, "anthropic")
	u.image, u.env = b.image, append(u.env, env...)
	u.up("w")
	assert.Contains(t, u.must("exec", "w", "opencode", "run", "go"), taskFinished)
	assert.Equal(t, []string{codingModel(t, "anthropic")}, modelsWithTools(model))

	// A command's own variable replaces the sandbox's.
	settings := u.sh("w", `printenv OPENCODE_CONFIG_CONTENT | jq -c '.enabled_providers = ["opencode"]'`)
	assert.Contains(t, u.must("exec", "-e", "OPENCODE_CONFIG_CONTENT="+settings, "w", "opencode", "run", "go"), taskFinished)
}

// writeOutside has a task in a subfolder write to $TMPDIR and to the folder above, and prints both files.
func (b opencodeBox) writeOutside(t *testing.T, dir string) testbox.Outcome {
	_, env := chosen(t, "anthropic", b.write("/var/tmp/a/note", "in scratch\n"), b.write("/workspace/note", "above\n"))
	cmd := runIn(t, dir, "--image", b.image, "sh", "-c", `mkdir sub; cd sub; opencode run go; cat "$TMPDIR/a/note" ../note`)
	cmd.Env = append(cmd.Env, env...)
	return testbox.Run(t, cmd)
}

func (b opencodeBox) writesOutsideItsFolder(t *testing.T) {
	out := b.writeOutside(t, testbox.Workspace(t))
	assert.Contains(t, out.Stdout, taskFinished+"\nin scratch\nabove\n", out.Stderr)
}
