package mockmodel

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// The model of Flags, and the provider's default one, which needs no key.
const (
	model     = "m1"
	freeModel = "big-pickle"
)

// A refusal is an error in the format of opencode's provider.
type refusal struct {
	status        int
	kind, message string
}

var clientVersion = regexp.MustCompile(`^opencode/(\S+)`)

// refuse applies the provider's checks, in its order.
func (o Options) refuse(r Request) *refusal {
	_, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	anonymous := key == "" || key == "public"
	client := clientVersion.FindStringSubmatch(r.Header.Get("User-Agent"))
	switch {
	case r.Model != model && r.Model != freeModel && !slices.Contains(o.Models, r.Model):
		return &refusal{http.StatusUnauthorized, "ModelError", "Model " + r.Model + " is not supported"}
	case o.Key != "" && anonymous && r.Model != freeModel:
		return &refusal{http.StatusUnauthorized, "AuthError", "Missing API key."}
	case o.Key != "" && !anonymous && key != o.Key:
		return &refusal{http.StatusUnauthorized, "AuthError", "Invalid API key."}
	case client == nil:
		return &refusal{http.StatusForbidden, "FreeTierError", "only opencode is served"}
	case semver.Compare("v"+client[1], "v"+o.MinVersion) < 0:
		return &refusal{http.StatusUpgradeRequired, "UpgradeRequired", "OpenCode " + o.MinVersion + " or newer is required"}
	}
	if fault := r.fault(); fault != "" {
		return invalid(fault)
	}
	return nil
}

func invalid(message string) *refusal {
	return &refusal{http.StatusBadRequest, "invalid_request_error", message}
}

var toolName = regexp.MustCompile(`^[\w-]{1,64}$`)

// fault applies the rules of chat completions, as the models behind the provider do.
func (r Request) fault() string {
	if len(r.Messages) == 0 {
		return "messages is empty"
	}
	if slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Type != "function" || !toolName.MatchString(t.Function.Name) }) {
		return "a tool is not a function with a plain name"
	}
	var unanswered []Tool
	for i, m := range r.Messages {
		call := slices.IndexFunc(unanswered, func(t Tool) bool { return t.ID == m.ToolCallID })
		switch {
		case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role):
			return fmt.Sprintf("messages[%d] has an unknown role", i)
		case m.Content == nil && len(m.ToolCalls) == 0:
			return fmt.Sprintf("messages[%d] has no content", i)
		case m.Role == "tool" && call < 0:
			return fmt.Sprintf("messages[%d] answers no tool call", i)
		case m.Role == "tool":
			unanswered = slices.Delete(unanswered, call, call+1)
		case len(unanswered) > 0:
			return "a tool call has no result"
		default:
			unanswered = slices.Clone(m.ToolCalls)
		}
	}
	if len(unanswered) > 0 {
		return "a tool call has no result"
	}
	return ""
}
