package e2e

import (
	"io"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/testbox"
)

const callModel = `curl -sS -d {} "$(printenv OPENCODE_CONFIG_CONTENT | jq -r .provider.opencode.options.baseURL)/chat/completions"`

func TestATokenLimitHoldsAgainstCutStreams(t *testing.T) {
	t.Parallel()
	var heard atomic.Int32
	model := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		heard.Add(1)
		_, _ = io.Copy(io.Discard, req.Body)
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hi"}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	})
	// With its output closed, curl hangs up at the first event.
	out := testbox.Run(t, egressRun(t, testbox.Workspace(t), "--provider-url", model.URL, "--max-tokens", "3000",
		"sh", "-c", "for i in $(seq 20); do "+callModel+" -N >/dev/full 2>&1 & done; wait"))
	assert.LessOrEqual(t, heard.Load(), int32(3))
	assert.Regexp(t, `(?s)\d\dx this box has used up its budget.* estimated for \d calls? with no final count; the limit is 3000`, out.Stderr)
}

func TestATokenLimitLastsForASandboxsStart(t *testing.T) {
	t.Parallel()
	var heard atomic.Int32
	model := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if heard.Add(1) == 2 {
			<-req.Context().Done()
		}
		_, _ = io.WriteString(w, `{"usage":{"prompt_tokens":500,"completion_tokens":100}}`)
	})
	u := newSandboxUser(t)
	box := u.up("w", "--provider-url", model.URL, "--max-tokens", "2000")
	assert.Contains(t, u.sh("w", callModel), "usage")
	u.sh("w", callModel+" >/dev/null 2>&1 &")
	u.await("the call in flight", func() bool { return heard.Load() == 2 })
	u.killGateway(box)

	assert.Contains(t, u.sh("w", callModel), "usage")
	assert.Contains(t, u.sh("w", callModel), "has used up its budget")
	assert.Contains(t, u.run("stop", "w").Stderr, "2200 tokens in 3 calls to opencode: 1000 input, 200 output, 1000 estimated for 1 call")
	u.must("start", "w")
	assert.Contains(t, u.sh("w", callModel), "usage")
	u.must("destroy", "w")
	assert.NoFileExists(t, filepath.Join(u.state, "boxbuild", "tokens-v1", box.ID+".json"))
}

func TestTheKeyIsInNoBoxOfAnyMode(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"open": "first", "allowlist": "first", "none": ""} {
		cmd := runIn(t, testbox.Workspace(t), "--network", mode, "--provider-url", whichKey(t), "-e", "COPY=Bearer "+firstKey,
			"sh", "-c", `cat /proc/[0-9]*/environ; [ "${BOXBUILD_NETWORK-}" = none ] || echo "heard=$(`+askWhichKey+`)"`)
		cmd.Env = append(cmd.Env, "OPENCODE_API_KEY="+firstKey)
		out := testbox.Run(t, cmd)
		assert.Contains(t, out.Stdout, "OPENCODE_API_KEY=boxbuild-placeholder", out.Stderr)
		assert.NotContains(t, out.Stdout, firstKey, mode)
		if want != "" {
			assert.Contains(t, out.Stdout, "heard="+want, mode)
		}
	}
}
