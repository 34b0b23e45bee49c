package provider

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// replies have the shapes that the providers' references give.
var replies = map[string]struct {
	body string
	want Tokens
}{
	"a message whose tool call has a usage of its own": {`{"id":"msg_1","type":"message","content":[{"type":"tool_use","input":{"usage":{"output_tokens":999}}}],
		"usage":{"input_tokens":21,"cache_creation_input_tokens":30,"cache_read_input_tokens":400,"cache_creation":{"ephemeral_5m_input_tokens":30},"output_tokens":5}}`, Tokens{21, 5, 400, 30}},
	"a stream of a message": {`event: message_start
data: {"type":"message_start","message":{"id":"msg_1","content":[],"usage":{"input_tokens":25,"cache_read_input_tokens":7,"output_tokens":1}}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"}} \"usage\":{\"output_tokens\":999} \\"}}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":15}}

`, Tokens{25, 15, 7, 0}},
	"a stream of chat": {`: it is "busy

data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"Hi"}}],"usage":null}

data: {"object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":19,"completion_tokens":10,"total_tokens":29,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}}

data: [DONE]

`, Tokens{15, 10, 4, 0}},
	"a stream of a response": {"event: response.created\r\n" + `data: {"type":"response.created","response":{"status":"in_progress","usage":null}}` + "\r\n\r\n" +
		`data: {"type":"response.completed","response":{"instructions":"` + strings.Repeat("long ", maxUsage) +
		`","usage":{"input_tokens":37,"input_tokens_details":{"cached_tokens":30,"cache_write_tokens":4},"output_tokens":11,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":48}}}` + "\r\n\r\n", Tokens{3, 11, 30, 4}},
	"a list of Gemini's replies": {`[{"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":12,"totalTokenCount":12}},
{"candidates":[], "usageMetadata" : {
  "promptTokenCount": 12, "cachedContentTokenCount": 2, "candidatesTokenCount": 6, "thoughtsTokenCount": 20, "totalTokenCount": 38,
  "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 12}]}}]`, Tokens{10, 26, 2, 0}},
	"a message with a compaction and an advisor": {`{"usage":{"input_tokens":230,"output_tokens":10,"iterations":[{"type":"compaction","input_tokens":1800,"output_tokens":35},
		{"type":"advisor_message","input_tokens":50,"cache_read_input_tokens":7,"output_tokens":5},{"type":"message","input_tokens":230,"output_tokens":10}]}}`, Tokens{2080, 50, 7, 0}},
	"an event after a broken one": {"data: {\"a\":\"cut\n\ndata: {\"usage\":{\"prompt_tokens\":3}}\n\n", Tokens{Input: 3}},
	"a negative count":            {`{"usage":{"prompt_tokens":-3}}`, Tokens{}},
	"a report over the limit":     {`{"usage":{"prompt_tokens":3` + strings.Repeat(" ", maxUsage) + `}}`, Tokens{}},
}

func count(body string, piece int) *Counter {
	c := new(Counter)
	for p := range slices.Chunk([]byte(body), piece) {
		_, _ = c.Write(p)
	}
	return c
}

func TestEachProtocolsTokensAreCounted(t *testing.T) {
	for name, reply := range replies {
		got, reported := count(reply.body, 7).Tokens()
		assert.Equal(t, reply.want, got, name)
		assert.Equal(t, reply.want != Tokens{}, reported, name)
		assert.Equal(t, reported, count(reply.body, 7).Complete(true), name)
	}
}

func TestAnIncompleteCountIsEstimated(t *testing.T) {
	const start = `data: {"type":"message_start","message":{"usage":{"input_tokens":25,"output_tokens":1}}}` + "\n\n"
	long := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("word", 3000) + `"}}]}` + "\n\n"
	for _, c := range []struct {
		body   string
		lasted time.Duration
		want   int64
	}{
		{"", 0, 200 + 1000},
		{"", time.Minute, 200 + 6000},
		{start, 0, 999},
		{long, 0, 200 + 3000},
		{`{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, 0, 200 + 1000},
	} {
		reply := count(c.body, 7)
		assert.False(t, reply.Complete(true), c.body)
		assert.Equal(t, c.want, Estimate(800, reply, c.lasted), c.body)
	}
	assert.False(t, count(`[{"usageMetadata":{"promptTokenCount":12}},`, 7).Complete(false))
}

func FuzzCounter(f *testing.F) {
	for _, reply := range replies {
		f.Add(reply.body[:min(len(reply.body), 1000)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := count(text, 3)
		require.LessOrEqual(t, len(c.report)+len(c.name)+len(c.member), maxUsage+2*maxName)
		require.GreaterOrEqual(t, min(c.tokens.Input, c.tokens.Output, c.tokens.CacheRead, c.tokens.CacheWrite), int64(0))

		// Nothing that the model says changes the count.
		said, err := json.Marshal(text)
		require.NoError(t, err)
		require.Equal(t, Tokens{Input: 1, Output: 2}, count(`data: {"text":`+string(said)+`,"usage":{"input_tokens":1,"output_tokens":2}}`, 5).tokens)
	})
}
