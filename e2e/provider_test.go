package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

// providerModel adds the scripted model to a provider, and chooses it.
func providerModel(name string) string {
	return fmt.Sprintf(`OPENCODE_CONFIG_CONTENT={"model":"%s/m1","small_model":"%[1]s/m1","provider":{"%[1]s":{"models":{"m1":{}}}}}`, name)
}

func providerWorkspace(t *testing.T, dotenv string) string {
	dir := testbox.Workspace(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(dotenv), 0o644))
	return dir
}

func TestProviderKeyStaysOutsideAndTokensAreCounted(t *testing.T) {
	t.Parallel()
	dir, log := providerWorkspace(t, "OPENROUTER_API_KEY="+egressKey+"\nOPENCODE_API_KEY="+egressKey+"-unchosen\n"), filepath.Join(t.TempDir(), "log")
	search := `grep -rlas -e "$1" /proc/[0-9]*/environ /proc/[0-9]*/cmdline /workspace /tmp /var/tmp /var/lib/box /dev/shm /home /etc /run`
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{
		mockmodel.Write("/workspace/made.txt", "by the agent"),
		mockmodel.Bash(fmt.Sprintf(`find() { %s | wc -l; }; echo "key=$(find '[s]%s')"; [ "$(find "$OPENROUTER_API_KEY")" -gt 0 ] && echo search=works`, search, egressKey[1:])),
		mockmodel.Say("The task is finished."),
	}})
	out := testbox.Run(t, egressRun(t, dir, "--provider", "openrouter", "--provider-url", model.URL, "--egress-log", log,
		"-e", providerModel("openrouter"), "opencode", "run", "--title", "t", "make a file"))
	assert.Contains(t, out.Stdout, "The task is finished.", out.Stderr)
	assert.FileExists(t, filepath.Join(dir, "made.txt"))
	assert.True(t, model.Heard("tool", "key=0\nsearch=works"), out.Stderr)
	assert.True(t, strings.HasSuffix(out.Stderr, "45 tokens in 3 calls to openrouter: 30 input, 15 output\n"), out.Stderr)
	logged, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(logged), `"tokens":{"input":10,"output":5}`))
}

func TestProviderTokenLimitEndsATaskWithAMessage(t *testing.T) {
	t.Parallel()
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{mockmodel.Bash("true"), mockmodel.Say("The task is finished.")}})
	out := testbox.Run(t, egressRun(t, testbox.Workspace(t), "--provider", "ollama", "--provider-url", model.URL, "--max-tokens", "15",
		"-e", providerModel("ollama"), "opencode", "run", "--title", "t", "go"))
	shown, summary, _ := strings.Cut(out.Stderr, "the gateway refused:")
	assert.Contains(t, out.Stdout+shown, "boxbuild: this box has used up its budget (--max-tokens)")
	assert.Contains(t, summary, " 1x this box", "the agent does not try again")
	assert.Len(t, model.Requests(), 1)
}

func TestProviderIsAskedInItsOwnProtocolAndItsErrorIsShown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, variable, header, want string }{
		{"anthropic", "ANTHROPIC_API_KEY", "X-Api-Key", `^/v1/messages `},
		{"openai", "OPENAI_API_KEY", "Authorization", `^/responses Bearer `},
		{"google", "GEMINI_API_KEY", "X-Goog-Api-Key", `^/v1beta/models/[\w.-]+:streamGenerateContent `},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			asked := make(chan string, 100)
			server := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
				asked <- req.URL.Path + " " + req.Header.Get(c.header)
				w.WriteHeader(http.StatusUnauthorized)
				_, _ = io.WriteString(w, `{"type":"error","error":{"type":"authentication_error","code":401,"status":"UNAUTHENTICATED","message":"That key was revoked."}}`)
			})
			out := testbox.Run(t, egressRun(t, providerWorkspace(t, c.variable+"="+egressKey), "--provider", c.name, "--provider-url", server.URL,
				"opencode", "run", "--title", "t", "hello"))
			require.NotEmpty(t, asked, out.Stderr)
			assert.Regexp(t, c.want+egressKey+"$", <-asked)
			assert.Contains(t, out.Stdout+out.Stderr, "That key was revoked.")
		})
	}
}

func TestProviderOnTheHostsLoopbackIsReachedInOpenMode(t *testing.T) {
	t.Parallel()
	server := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.URL.Path, " ", req.Header.Get("Api-Key") == egressKey)
	})
	ask := func(name string) string {
		return `curl -sS -H "Authorization: Bearer $BOXBUILD_PROVIDER_KEY" "$(printenv OPENCODE_CONFIG_CONTENT | jq -r .provider.` + name + `.options.baseURL)/models"`
	}
	dir := providerWorkspace(t, "BOXBUILD_PROVIDER_KEY="+egressKey)
	out := testbox.Run(t, runIn(t, dir, "--provider", "ollama", "--provider-url", server.URL, "sh", "-c", ask("ollama")))
	assert.Equal(t, "/v1/models false", out.Stdout, out.Stderr)
	out = testbox.Run(t, runIn(t, dir, "--provider", "custom", "--provider-url", server.URL, "--provider-header", "api-key", "sh", "-c", ask("custom")))
	assert.Equal(t, "/models true", out.Stdout, out.Stderr)
}
