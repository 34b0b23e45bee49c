package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// The tokens that every reply counts.
const (
	InputTokens  = 10
	OutputTokens = 5
)

// A protocol is one vendor's API, as that vendor serves it.
type protocol struct {
	// read converts a request to chat messages, so that one script and one set of rules serve every protocol.
	read func(r *http.Request, body []byte) (Request, *refusal)
	// admit checks the headers against the server's key, which may be empty.
	admit     func(r *http.Request, key string) *refusal
	errorBody func(*refusal) object
	reply     func(ctx context.Context, w http.ResponseWriter, s Step, req Request, id int)
}

func protocolOf(path string) (protocol, bool) {
	switch path {
	case "/v1/messages":
		return messages, true
	case "/v1/responses":
		return responses, true
	}
	return gemini, geminiPath.MatchString(path)
}

func (s *Server) serveProtocol(p protocol, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	req, refused := p.read(r, body)
	if denied := p.admit(r, s.opts.Key); denied != nil {
		refused = denied
	} else if err != nil {
		refused = invalid(err.Error())
	} else if fault := req.fault(); refused == nil && fault != "" {
		refused = invalid(fault)
	}
	req.Header, req.Body = r.Header.Clone(), string(body)
	step, id, refused := s.play(req, refused)
	if refused != nil {
		writeJSON(w, refused.status, p.errorBody(refused))
		return
	}
	p.reply(r.Context(), w, step, req, id)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// decode also refuses a body that does not match the form.
func decode(body []byte, into any, f form) *refusal {
	var fields object
	for _, target := range []any{&fields, into} {
		if err := json.Unmarshal(body, target); err != nil {
			return invalid("The request body is not valid: " + err.Error())
		}
	}
	if fault := f.fault("", fields); fault != "" {
		return invalid(fault)
	}
	return nil
}

// A list is a JSON array, or a string that stands for an array with one text part.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	return json.Unmarshal(data, (*[]T)(l))
}

type texts = list[struct{ Text string }]

func join(parts texts) string {
	var lines []string
	for _, part := range parts {
		lines = append(lines, part.Text)
	}
	return strings.Join(lines, "\n")
}

func function(id, name string) Tool {
	tool := Tool{ID: id, Type: "function"}
	tool.Function.Name = name
	return tool
}

// add appends a turn of a protocol in which tool results are parts of the user's.
// Text beside them comes from the agent, and must not start the script again.
func (r *Request) add(role string, text []string, calls []Tool, results []Message) {
	r.Messages = append(r.Messages, results...)
	if len(results) > 0 {
		role = "system"
	}
	if len(text)+len(calls) > 0 {
		r.Messages = append(r.Messages, Message{Role: role, Content: strings.Join(text, "\n"), ToolCalls: calls})
	}
}

// events writes server-sent events, each in pieces, as a network delivers them.
type events struct {
	w       http.ResponseWriter
	lineEnd string
}

func startEvents(w http.ResponseWriter, lineEnd string) events {
	w.Header().Set("Content-Type", "text/event-stream")
	return events{w, lineEnd}
}

// write drops errors: a client that has hung up is its test's concern.
func (e events) write(lines ...string) {
	for piece := range slices.Chunk([]byte(strings.Join(append(lines, "", ""), e.lineEnd)), 61) {
		_, _ = e.w.Write(piece)
		_ = http.NewResponseController(e.w).Flush()
	}
}

func (e events) data(o object) { e.write("data: " + encode(o)) }

func (e events) named(kind string, o object) {
	o["type"] = kind
	e.write("event: "+kind, "data: "+encode(o))
}

func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 16) {
		all = append(all, string(piece))
	}
	return all
}

// released waits for Hold, and reports whether the client is still there.
func (s Step) released(ctx context.Context) bool {
	if s.Hold != nil {
		select {
		case <-s.Hold:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// example returns the smallest value that fits a JSON schema.
func example(schema object) any {
	if choices, _ := schema["enum"].([]any); len(choices) > 0 {
		return choices[0]
	}
	switch kind, _ := schema["type"].(string); strings.ToLower(kind) {
	case "object":
		value := object{}
		properties, _ := schema["properties"].(object)
		for name, property := range properties {
			inner, _ := property.(object)
			value[name] = example(inner)
		}
		return value
	case "array":
		return []any{}
	case "integer", "number":
		return 1
	case "boolean":
		return false
	}
	return Title
}
