package mockmodel

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlaysTheScriptToWhoeverHasTheKey(t *testing.T) {
	s := Start(t, Options{Key: "right", Script: []Step{Bash("ls"), Say("finished")}})
	const user, reply = `{"role":"user","content":[{"type":"text","text":"go on"}]}`, `{"role":"assistant"}`
	for _, c := range []struct {
		key, tools string
		messages   []string
		status     int
		want       string
	}{
		{"wrong", "{}", []string{`{"role":"user","content":"let me in"}`}, 401, "wrong API key"},
		{"right", "", []string{user}, 200, Title},
		{"right", "{}", []string{user}, 200, `"name":"bash"`},
		{"right", "{}", []string{user, reply}, 200, "finished"},
		{"right", "{}", []string{user, reply, reply}, 400, "the script has ended"},
		{"right", "{}", []string{user, reply, reply, user}, 200, `"name":"bash"`},
	} {
		body := `{"tools":[` + c.tools + `],"messages":[` + strings.Join(c.messages, ",") + `]}`
		req, err := http.NewRequest(http.MethodPost, s.URL+"/chat/completions", strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+c.key)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		got, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, c.status, resp.StatusCode, body)
		assert.Contains(t, string(got), c.want, body)
	}
	assert.True(t, s.Heard("user", "go on"))
	assert.False(t, s.Heard("user", "let me in"))
}
