// Package mockmodel is a scripted model provider for tests. It speaks OpenAI's
// chat completions as opencode's own provider does, with the same refusals and
// the same extras in the stream, and drives the real opencode through tool calls.
// At their own paths it also speaks Anthropic's Messages, OpenAI's Responses and Gemini.
//
//	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{
//		mockmodel.Write("/workspace/a.txt", "hello"),
//		mockmodel.Say("done"),
//	}})
//	// boxbuild run model.Flags()... opencode run "write a.txt"
package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Title is the answer to a request that offers no tools, which is how opencode
// asks for a session's title.
const Title = "Scripted session"

const maxRequest = 16 << 20

// Options configure a Server.
type Options struct {
	// Script is played from its start after each message of the user, one step
	// a request. It should end with Say.
	Script []Step
	// Key, if set, must arrive where the protocol has it. Other requests are refused.
	Key string
	// Models are served for chat completions, beside those of opencode's provider.
	Models []string
	// MinVersion, if set, is the oldest opencode that is served. Others get 426.
	MinVersion string
}

// Server is a running provider.
type Server struct {
	// URL is the base URL on the host. It ends in /v1.
	URL string

	opts     Options
	mu       sync.Mutex
	requests []Request
}

// Start starts a server that stops with the test.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	s := &Server{opts: opts}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Flags make opencode in a box use this server. With Options.Key, the host also needs OPENCODE_API_KEY.
func (s *Server) Flags() []string {
	return []string{
		"--provider-url", s.URL, "-e", "OPENCODE_DISABLE_MODELS_FETCH=1",
		"-e", `OPENCODE_CONFIG_CONTENT={"model":"opencode/m1","small_model":"opencode/m1","provider":{"opencode":{"models":{"m1":{}}}}}`,
	}
}

// Requests returns the completion requests so far, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Heard reports whether an accepted request held text in a message of the given
// role: "system", "user", "assistant", or "tool" for a tool's result.
func (s *Server) Heard(role, text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool {
		return !r.Refused && strings.Contains(r.Text(role), text)
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if p, ok := protocolOf(r.URL.Path); ok && r.Method == http.MethodPost {
		s.serveProtocol(p, w, r)
		return
	}
	if r.Method != http.MethodPost || r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	var req Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&req); err != nil {
		fail(w, &refusal{http.StatusInternalServerError, "error", "Internal server error"})
		return
	}
	req.Header = r.Header.Clone()
	step, id, refused := s.play(req, s.opts.refuse(req))
	if refused != nil {
		fail(w, refused)
		return
	}
	step.reply(r.Context(), w, req, id)
}

// play records a request, and returns the step that answers it and its number.
func (s *Server) play(req Request, refused *refusal) (Step, int, *refusal) {
	req.Refused = refused != nil
	s.mu.Lock()
	s.requests = append(s.requests, req)
	id := len(s.requests)
	s.mu.Unlock()

	switch {
	case req.Refused:
		return Step{}, id, refused
	case req.schema != nil:
		return Say(encode(example(req.schema))), id, nil
	case len(req.Tools) == 0:
		return Say(Title), id, nil
	case req.turn() >= len(s.opts.Script):
		return Step{}, id, invalid("the script has ended")
	}
	step := s.opts.Script[req.turn()]
	if step.Tool != "" && !slices.Contains(req.Tools, function("", step.Tool)) {
		return Step{}, id, invalid(fmt.Sprintf("the script calls %s, which is not among %v", step.Tool, req.Tools))
	}
	return step, id, nil
}

func fail(w http.ResponseWriter, r *refusal) {
	// The provider gives its own errors no JSON content type.
	w.Header().Set("Content-Type", "text/plain;charset=UTF-8")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": r.kind, "message": r.message}})
}
