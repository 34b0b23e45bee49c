package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type object = map[string]any

// Step is one reply of the model: text, a tool call, or both.
type Step struct {
	Text string
	Tool string
	Args map[string]any
	// Input takes the place of Args for a custom tool of the Responses API.
	Input string
	// Hold, if set, keeps the reply open after its text until the channel is
	// closed. It shows whether something on the way buffers the stream.
	Hold <-chan struct{}
}

// Say ends the model's turn with text.
func Say(text string) Step { return Step{Text: text} }

// Write calls opencode's write tool.
func Write(path, content string) Step {
	return Step{Tool: "write", Args: object{"filePath": path, "content": content}}
}

// Bash calls opencode's bash tool.
func Bash(command string) Step {
	return Step{Tool: "bash", Args: object{"command": command, "description": "Run the scripted command"}}
}

func (s Step) reply(ctx context.Context, w http.ResponseWriter, req Request, id int) {
	args, _ := json.Marshal(s.Args)
	call := func(arguments string) []object {
		return []object{{"index": 0, "id": fmt.Sprint("call-", id), "type": "function", "function": object{"name": s.Tool, "arguments": arguments}}}
	}
	finish := "stop"
	if s.Tool != "" {
		finish = "tool_calls"
	}
	envelope := func(kind string, choices ...object) object {
		return object{"id": fmt.Sprint("reply-", id), "object": kind, "created": 1, "model": req.Model, "choices": append([]object{}, choices...)}
	}
	usage := object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}

	// A client that has hung up is its test's concern, so write errors are dropped.
	if !req.Stream {
		message := object{"role": "assistant", "content": s.Text}
		if s.Tool != "" {
			message["tool_calls"] = call(string(args))
		}
		whole := envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": finish})
		whole["usage"] = usage
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(whole)
		return
	}

	out := startEvents(w, "\n")
	const kind = "chat.completion.chunk"
	chunk := func(delta object, finish any) {
		out.data(envelope(kind, object{"index": 0, "delta": delta, "finish_reason": finish}))
	}

	out.write(": keep-alive")
	chunk(object{"role": "assistant", "content": ""}, nil)
	for word := range strings.SplitAfterSeq(s.Text, " ") {
		chunk(object{"content": word}, nil)
	}
	if !s.released(ctx) {
		return
	}
	if s.Tool != "" {
		chunk(object{"tool_calls": call("")}, nil)
		for piece := range slices.Chunk([]rune(string(args)), 16) {
			chunk(object{"tool_calls": []object{{"index": 0, "function": object{"arguments": string(piece)}}}}, nil)
		}
	}
	chunk(object{}, finish)
	last := envelope(kind)
	last["usage"] = usage
	out.data(last)
	out.write("data: [DONE]")
	out.data(object{"choices": []object{}, "cost": "0"}) // The provider adds this after the end.
}

// Request is what a client asked for.
type Request struct {
	Header http.Header `json:"-"`
	// Refused is set if the request's key, client or form was not accepted.
	Refused  bool      `json:"-"`
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools"`
	// Body is the request as it came, in the protocols other than chat completions.
	Body string `json:"-"`

	// schema is the form that the reply must have, if any.
	schema object
}

// Tool is a tool on offer or, with an ID, a call of one.
type Tool struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name string `json:"name"`
	} `json:"function"`
}

// Message is one message of a conversation.
type Message struct {
	Role string `json:"role"`
	// Content is a string, a list of parts, or nil.
	Content    any    `json:"content"`
	ToolCalls  []Tool `json:"tool_calls"`
	ToolCallID string `json:"tool_call_id"`
}

// Text joins the text of the messages that have the given role.
func (r Request) Text(role string) string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role != role {
			continue
		}
		switch content := m.Content.(type) {
		case string:
			texts = append(texts, content)
		case []any:
			for _, part := range content {
				fields, _ := part.(object)
				text, _ := fields["text"].(string)
				texts = append(texts, text)
			}
		}
	}
	return strings.Join(texts, "\n")
}

// turn counts the model's replies since the user last spoke. Reading the place
// in the script from the conversation keeps retries and parallel sessions right.
func (r Request) turn() int {
	n := 0
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == "user" {
			break
		}
		if m.Role == "assistant" {
			n++
		}
	}
	return n
}
