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

func (s Step) stream(ctx context.Context, w http.ResponseWriter, id int) {
	w.Header().Set("Content-Type", "text/event-stream")
	// A client that has hung up is its test's concern, so write errors are dropped.
	event := func(data []byte) {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	chunk := func(delta object, finish any) {
		data, _ := json.Marshal(object{
			"id": fmt.Sprint("reply-", id), "object": "chat.completion.chunk", "created": 1, "model": "m1",
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}},
		})
		event(data)
	}

	chunk(object{"role": "assistant", "content": s.Text}, nil)
	if s.Hold != nil {
		select {
		case <-s.Hold:
		case <-ctx.Done():
			return
		}
	}
	finish := "stop"
	if s.Tool != "" {
		args, _ := json.Marshal(s.Args)
		chunk(object{"tool_calls": []object{{
			"index": 0, "id": fmt.Sprint("call-", id), "type": "function",
			"function": object{"name": s.Tool, "arguments": string(args)},
		}}}, nil)
		finish = "tool_calls"
	}
	chunk(object{}, finish)
	event([]byte("[DONE]"))
}

// Request is what a client asked for.
type Request struct {
	Header http.Header `json:"-"`
	// Refused is set if the request lacked Options.Key.
	Refused  bool              `json:"-"`
	Messages []Message         `json:"messages"`
	Tools    []json.RawMessage `json:"tools"`
}

// Message is one message of a conversation.
type Message struct {
	Role string `json:"role"`
	// Content is a string, a list of parts, or nil.
	Content any `json:"content"`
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
