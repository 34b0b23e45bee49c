package mockmodel

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// messages is Anthropic's Messages API.
var messages = protocol{
	read: readMessages, reply: replyMessages,
	admit: func(r *http.Request, key string) *refusal {
		switch given := cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); {
		case key != "" && given == "":
			return &refusal{http.StatusUnauthorized, "authentication_error", "x-api-key header is required"}
		case key != "" && given != key:
			return &refusal{http.StatusUnauthorized, "authentication_error", "invalid x-api-key"}
		case r.Header.Get("Anthropic-Version") != "2023-06-01":
			return invalid("anthropic-version: header is required")
		}
		return nil
	},
	errorBody: func(r *refusal) object {
		return object{"type": "error", "error": object{"type": r.kind, "message": r.message}, "request_id": "req_1"}
	},
}

var (
	messagesText = form{required: "type text", optional: "cache_control citations"}
	messagesTool = form{required: "name input_schema", optional: "type allowed_callers cache_control defer_loading description eager_input_streaming input_examples strict"}
	messagesForm = form{
		required: "model max_tokens messages",
		// The last three are in earlier SDKs.
		optional: `billing_policy cache_control compaction container context_management diagnostics fallback_credit_token fallbacks inference_geo
			mcp_servers metadata output_config resumption server_timeout_minutes service_tier speed stop_sequences stream system thinking thread
			tool_choice tools temperature top_k top_p`,
		lists: map[string]union{
			"system": {"text": messagesText},
			"tools":  {"": messagesTool, "custom": messagesTool, "*": anything},
			"messages": {"": {required: "role content", optional: "*", lists: map[string]union{"content": {
				"text":        messagesText,
				"tool_use":    {required: "type id name input", optional: "cache_control caller toolset_name"},
				"tool_result": {required: "type tool_use_id", optional: "cache_control content is_error status toolset_name"},
				"*":           anything,
			}}}},
		},
	}
)

const maxCacheMarks, minThinking = 4, 1024

func readMessages(_ *http.Request, body []byte) (req Request, _ *refusal) {
	var in struct {
		Model    string
		Stream   bool
		Max      int `json:"max_tokens"`
		Thinking struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		System   texts
		Messages []struct {
			Role    string
			Content list[struct {
				Type, Text, ID, Name string
				ToolUseID            string `json:"tool_use_id"`
				Content              texts
			}]
		}
		Tools []struct {
			Type, Name string
			Schema     object `json:"input_schema"`
		}
		Output struct{ Format struct{ Schema object } } `json:"output_config"`
	}
	if refused := decode(body, &in, messagesForm); refused != nil {
		return req, refused
	}
	req = Request{Model: in.Model, Stream: in.Stream, schema: in.Output.Format.Schema}
	if t := in.Thinking; t.Type == "enabled" && (t.Budget < minThinking || t.Budget >= in.Max) {
		return req, invalid(fmt.Sprintf("thinking.budget_tokens must be at least %d, and less than max_tokens", minThinking))
	}
	// Inside a string of JSON, the quotes would be escaped.
	if marks := bytes.Count(body, []byte(`"cache_control":{`)); marks > maxCacheMarks {
		return req, invalid(fmt.Sprintf("A maximum of %d blocks with cache_control may be provided. Found %d.", maxCacheMarks, marks))
	}
	for i, tool := range in.Tools {
		if cmp.Or(tool.Type, "custom") == "custom" && tool.Schema["type"] != "object" {
			return req, invalid(fmt.Sprintf("tools.%d.custom.input_schema.type: Input should be 'object'", i))
		}
		req.Tools = append(req.Tools, function("", tool.Name))
	}
	if len(in.Messages) == 0 {
		return req, invalid("messages: at least one message is required")
	}
	req.add("system", []string{join(in.System)}, nil, nil)
	for _, m := range in.Messages {
		if !slices.Contains([]string{"user", "assistant", "system"}, m.Role) {
			return req, invalid(fmt.Sprintf("messages: Unexpected role %q", m.Role))
		}
		var text []string
		var calls []Tool
		var results []Message
		for _, block := range m.Content {
			switch {
			case block.Type == "text" && block.Text == "":
				return req, invalid("messages: text content blocks must be non-empty")
			case block.Type == "text":
				text = append(text, block.Text)
			case block.Type == "tool_use" && m.Role != "assistant", block.Type == "tool_result" && m.Role != "user":
				return req, invalid(fmt.Sprintf("messages: a %s message cannot hold a %s block", m.Role, block.Type))
			case block.Type == "tool_use":
				calls = append(calls, function(block.ID, block.Name))
			case block.Type == "tool_result" && len(text) > 0:
				return req, invalid("messages: tool_result blocks must come first")
			case block.Type == "tool_result":
				results = append(results, Message{Role: "tool", ToolCallID: block.ToolUseID, Content: join(block.Content)})
			}
		}
		req.add(m.Role, text, calls, results)
	}
	return req, nil
}

func replyMessages(ctx context.Context, w http.ResponseWriter, s Step, req Request, id int) {
	message := func(content []object, stop any, output int) object {
		return object{
			"id": fmt.Sprint("msg_", id), "type": "message", "role": "assistant", "model": req.Model, "content": content,
			"stop_reason": stop, "stop_sequence": nil,
			"usage": object{"input_tokens": InputTokens, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": output},
		}
	}
	call := func(input object) object {
		return object{"type": "tool_use", "id": fmt.Sprint("toolu_", id), "name": s.Tool, "input": input}
	}
	content, stop := []object{}, "end_turn"
	if s.Text != "" {
		content = append(content, object{"type": "text", "text": s.Text})
	}
	if s.Tool != "" {
		content, stop = append(content, call(s.Args)), "tool_use"
	}
	if !req.Stream {
		writeJSON(w, http.StatusOK, message(content, stop, OutputTokens))
		return
	}

	out, index := startEvents(w, "\n"), 0
	block := func(start object, kind, field, whole string) {
		out.named("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces(whole) {
			out.named("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
		out.named("content_block_stop", object{"index": index})
		index++
	}
	// The counts are cumulative: the last replaces this one.
	out.named("message_start", object{"message": message([]object{}, nil, 1)})
	out.named("ping", object{})
	if s.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", s.Text)
	}
	if !s.released(ctx) {
		return
	}
	if s.Tool != "" {
		block(call(object{}), "input_json_delta", "partial_json", encode(s.Args))
	}
	out.named("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": object{"output_tokens": OutputTokens}})
	out.named("message_stop", object{})
}
