package mockmodel

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachProtocolPlaysTheScriptAndRefusesAsItsMakerDoes(t *testing.T) {
	s := Start(t, Options{Key: "right", Script: []Step{Bash("ls"), Say("finished")}})
	for _, p := range []struct {
		path, header, scheme, start, call, result string
		wrongStatus                               int
		wrongKey, usage                           string
	}{{
		"/messages", "X-Api-Key", "",
		`"model":"m","max_tokens":9,"stream":true,"tools":[{"name":"bash","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"go"}`,
		`,{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"bash","input":{}}]}`,
		`,{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"listed"},{"type":"text","text":"a reminder"}]}`,
		401, `"type":"authentication_error"`, `"output_tokens":5`,
	}, {
		"/responses", "Authorization", "Bearer ",
		`"model":"m","stream":true,"tools":[{"type":"function","name":"bash"}],"input":[{"role":"user","content":"go"}`,
		`,{"type":"function_call","call_id":"c","name":"bash","arguments":"{}"}`,
		`,{"type":"function_call_output","call_id":"c","output":"listed"}`,
		401, `"code":"invalid_api_key"`, `"total_tokens":15`,
	}, {
		"beta/models/m:streamGenerateContent?alt=sse", "X-Goog-Api-Key", "",
		`"tools":[{"functionDeclarations":[{"name":"bash"}]}],"contents":[{"role":"user","parts":[{"text":"go"}]}`,
		`,{"role":"model","parts":[{"functionCall":{"name":"bash"},"thoughtSignature":"c2lnbmVk"}]}`,
		`,{"role":"user","parts":[{"functionResponse":{"name":"bash","response":{"output":"listed"}}}]}`,
		400, `"status":"INVALID_ARGUMENT"`, `"totalTokenCount":15`,
	}} {
		for _, c := range []struct {
			key, body string
			status    int
			want      string
		}{
			{"wrong", p.start, p.wrongStatus, p.wrongKey},
			{"right", p.start + "{", 400, "not valid"},
			{"right", `"other":[`, 400, "Field required"},
			{"right", `"other":1,` + p.start, 400, "other: Extra inputs"},
			{"right", strings.Replace(p.start, `"name"`, `"title"`, 1), 400, "name: Field required"},
			{"right", p.start + p.call, 400, "has no result"},
			{"right", p.start + p.result, 400, "answers no tool call"},
			{"right", strings.Replace(p.start, "bash", "other", 1), 400, "bash, which is not among"},
			{"right", p.start, 200, `"name":"bash"`},
			{"right", p.start, 200, p.usage},
			{"right", p.start + p.call + p.result, 200, "finished"},
		} {
			status, got := send(t, s.URL+p.path, p.header, p.scheme+c.key, "{"+c.body+"]}")
			assert.Equal(t, c.status, status, c.body)
			assert.Contains(t, got, c.want, c.body)
		}
		requests := s.Requests()
		assert.Contains(t, requests[len(requests)-1].Text("tool"), "listed")
	}
}

func TestEachProtocolsOwnRules(t *testing.T) {
	s := Start(t, Options{})
	const (
		messages, responses, gemini = "/messages", "/responses", "beta/models/m:generateContent"

		asked  = `{"model":"m","max_tokens":2000,"messages":[`
		marked = `{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}`
		call   = `{"functionCall":{"name":"a"},"thoughtSignature":"c2lnbmVk"}`
		result = `{"role":"user","parts":[{"functionResponse":{"name":"a","response":{}}}]}`
	)
	for want, c := range map[string]struct{ path, body string }{
		"Unexpected role":          {messages, asked + `{"role":"developer","content":"a"}]}`},
		"content.0.input: Field":   {messages, asked + `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"a"}]}]}`},
		"cannot hold a tool_use":   {messages, asked + `{"role":"user","content":[{"type":"tool_use","id":"c","name":"a","input":{}}]}]}`},
		"Found 5":                  {messages, asked + `{"role":"user","content":[` + strings.Repeat(marked+",", 4) + marked + `]}]}`},
		"less than max_tokens":     {messages, asked + `{"role":"user","content":"a"}],"thinking":{"type":"enabled","budget_tokens":2000}}`},
		"Invalid value: 'text'":    {responses, `{"model":"m","input":[{"role":"user","content":[{"type":"text","text":"a"}]}]}`},
		"input.0.arguments: Field": {responses, `{"model":"m","input":[{"type":"function_call","call_id":"c","name":"a"}]}`},
		"parts.0.type: Invalid":    {gemini, `{"contents":[{"parts":[{"type":"text","text":"a"}]}]}`},
		"Corrupted":                {gemini, `{"contents":[{"role":"model","parts":[` + strings.Replace(call, "c2", "c3", 1) + `]},` + result + `]}`},
		"belongs to a model turn":  {gemini, `{"contents":[{"parts":[` + call + `]},` + result + `]}`},
		"number of function":       {gemini, `{"contents":[{"role":"model","parts":[` + call + "," + call + `]},` + result + "," + result + `]}`},
	} {
		status, got := send(t, s.URL+c.path, "Authorization", "", c.body)
		assert.Equal(t, http.StatusBadRequest, status, want)
		assert.Contains(t, got, want)
	}
}

func send(t *testing.T, url, header, key, body string) (status int, reply string) {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set(header, key)
	req.Header.Set("Anthropic-Version", "2023-06-01")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	got, err := io.ReadAll(resp.Body)
	require.NoError(t, errors.Join(err, resp.Body.Close()))
	return resp.StatusCode, string(got)
}
