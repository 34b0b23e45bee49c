package mockmodel

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlaysTheScriptAndRefusesAsTheProviderDoes(t *testing.T) {
	s := Start(t, Options{Key: "right", MinVersion: "1.18.0", Script: []Step{Bash("ls"), Say("finished")}})
	const (
		user   = `{"role":"user","content":[{"type":"text","text":"go on"}]}`
		call   = `,{"role":"assistant","tool_calls":[{"id":"c"}]}`
		result = `,{"role":"tool","tool_call_id":"c","content":""}`
		plain  = `"model":"m1","messages":[`
		tools  = `"stream":true,"tools":[{"type":"function","function":{"name":"bash"}}],` + plain
		client = "opencode/1.18.34 ai-sdk"
	)
	for _, c := range []struct {
		key, client, body string
		status            int
		want              string
	}{
		{"wrong", client, tools + `{"role":"user","content":"let me in"}`, 401, "Invalid API key"},
		{"public", client, tools + user, 401, "Missing API key"},
		{"right", client, `"model":"other","messages":[` + user, 401, "ModelError"},
		{"right", "curl/8", tools + user, 403, "FreeTierError"},
		{"right", "opencode/1.9.0", tools + user, 426, "UpgradeRequired"},
		{"right", client, tools + "{", 500, "Internal"},
		{"right", client, tools, 400, "messages is empty"},
		{"right", client, tools + user + call, 400, "has no result"},
		{"right", client, tools + user + result, 400, "answers no tool call"},
		{"right", client, `"tools":[{}],` + plain + user, 400, "not a function"},
		{"right", client, plain + user, 200, `"message":{"content":"` + Title},
		{"right", client, tools + user, 200, `"name":"bash"`},
		{"right", client, tools + user + call + result, 200, "finished"},
		{"right", client, tools + user + call + result + call + result, 400, "the script has ended"},
		{"right", client, tools + user + call + result + "," + user, 200, `"name":"bash"`},
	} {
		req, err := http.NewRequest(http.MethodPost, s.URL+"/chat/completions", strings.NewReader("{"+c.body+"]}"))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+c.key)
		req.Header.Set("User-Agent", c.client)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		got, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, c.status, resp.StatusCode, c.body)
		assert.Contains(t, string(got), c.want, c.body)
	}
	assert.True(t, s.Heard("user", "go on"))
	assert.False(t, s.Heard("user", "let me in"))
}
