package mockmodel

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
)

// responses is OpenAI's Responses API, over HTTP and with nothing stored.
var responses = protocol{
	read: readResponses, reply: replyResponses,
	admit: func(r *http.Request, key string) *refusal {
		switch given := r.Header.Get("Authorization"); {
		case key != "" && given == "":
			return &refusal{http.StatusUnauthorized, "", "Missing bearer or basic authentication in header"}
		case key != "" && given != "Bearer "+key:
			return &refusal{http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided."}
		}
		return nil
	},
	errorBody: func(r *refusal) object {
		var code any
		if r.kind == "invalid_api_key" {
			code = r.kind
		}
		return object{"error": object{"message": r.message, "type": "invalid_request_error", "param": nil, "code": code}}
	},
}

var (
	responsesMessage = form{required: "role content", optional: "*", lists: map[string]union{"content": {
		"input_text": {required: "type text", optional: "*"}, "output_text": {required: "type text", optional: "*"},
		"input_image": anything, "input_file": anything, "input_audio": anything, "refusal": anything,
	}}}
	responsesOutput = form{required: "call_id output", optional: "*"}
	responsesForm   = form{
		required: "model input",
		// The SDK lacks client_metadata, which OpenAI's own Codex sends with every request.
		optional: `client_metadata access_programs background background_options context_management conversation image include instructions max_output_tokens
			max_tool_calls metadata moderation parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_options
			prompt_cache_retention reasoning safety_identifier service_tier storage_routing store stream stream_options temperature text
			tool_choice tools top_logprobs top_p truncation user`,
		lists: map[string]union{
			"tools": {
				"function": {required: "type name", optional: "allowed_callers defer_loading description output_schema parameters strict"},
				"custom":   {required: "type name", optional: "allowed_callers defer_loading description format"},
				"*":        anything,
			},
			"input": {
				"": responsesMessage, "message": responsesMessage,
				"function_call":        {required: "call_id name arguments", optional: "*"},
				"custom_tool_call":     {required: "call_id name input", optional: "*"},
				"function_call_output": responsesOutput, "custom_tool_call_output": responsesOutput,
				"additional_tools": {required: "role tools", optional: "*"},
				"reasoning":        {required: "summary", optional: "*"},
			},
		},
	}
)

// A responsesTool is a function, a custom tool, one that is built in, or a namespace of others.
type responsesTool struct {
	Type, Name string
	Tools      []responsesTool
}

func (r *Request) addTools(tools []responsesTool) {
	for _, tool := range tools {
		r.addTools(tool.Tools)
		if tool.Type == "function" || tool.Type == "custom" {
			r.Tools = append(r.Tools, function("", tool.Name))
		}
	}
}

func readResponses(_ *http.Request, body []byte) (req Request, _ *refusal) {
	var in struct {
		Model, Instructions string
		Stream              bool
		Previous            string `json:"previous_response_id"`
		Tools               []responsesTool
		Text                struct{ Format struct{ Schema object } }
		Input               list[struct {
			Type, Role, Name, Text string
			CallID                 string `json:"call_id"`
			Content, Output        texts
			Tools                  []responsesTool
		}]
	}
	if refused := decode(body, &in, responsesForm); refused != nil {
		return req, refused
	}
	req = Request{Model: in.Model, Stream: in.Stream, schema: in.Text.Format.Schema}
	if in.Previous != "" {
		return req, invalid("Previous response with id '" + in.Previous + "' not found.")
	}
	req.addTools(in.Tools)
	if in.Instructions != "" {
		req.add("system", []string{in.Instructions}, nil, nil)
	}
	for _, item := range in.Input {
		switch cmp.Or(item.Type, "message") {
		case "text":
			req.add("user", []string{item.Text}, nil, nil)
		case "message":
			req.add(item.Role, []string{join(item.Content)}, nil, nil)
		case "function_call", "custom_tool_call":
			// The items of one reply are one turn.
			if last := len(req.Messages) - 1; last < 0 || req.Messages[last].Role != "assistant" {
				req.Messages = append(req.Messages, Message{Role: "assistant"})
			}
			turn := &req.Messages[len(req.Messages)-1]
			turn.ToolCalls = append(turn.ToolCalls, function(item.CallID, item.Name))
		case "function_call_output", "custom_tool_call_output":
			req.add("", nil, nil, []Message{{Role: "tool", ToolCallID: item.CallID, Content: join(item.Output)}})
		case "additional_tools":
			req.addTools(item.Tools)
		}
	}
	return req, nil
}

func replyResponses(ctx context.Context, w http.ResponseWriter, s Step, req Request, id int) {
	part := func(text string) object { return object{"type": "output_text", "text": text, "annotations": []any{}} }
	text := object{"id": fmt.Sprint("msg_", id), "type": "message", "role": "assistant", "status": "completed", "content": []object{part(s.Text)}}
	kind, field, input := "function_call", "arguments", encode(s.Args)
	if s.Input != "" {
		kind, field, input = "custom_tool_call", "input", s.Input
	}
	call := object{"id": fmt.Sprint("fc_", id), "type": kind, "status": "completed", "call_id": fmt.Sprint("call_", id), "name": s.Tool, field: input}
	output := []object{}
	if s.Text != "" {
		output = append(output, text)
	}
	if s.Tool != "" {
		output = append(output, call)
	}
	whole := object{
		"id": fmt.Sprint("resp_", id), "object": "response", "created_at": 1, "model": req.Model, "status": "completed", "output": output,
		"parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
		"error": nil, "incomplete_details": nil, "usage": object{
			"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": 0, "cache_write_tokens": 0},
			"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": InputTokens + OutputTokens,
		},
	}
	if !req.Stream {
		writeJSON(w, http.StatusOK, whole)
		return
	}

	out, sequence, index := startEvents(w, "\n"), 0, 0
	send := func(event string, fields object) {
		out.named("response."+event, with(fields, object{"sequence_number": sequence}))
		sequence++
	}
	item := func(done, empty object, content func(at object)) {
		send("output_item.added", object{"output_index": index, "item": with(with(done, empty), object{"status": "in_progress"})})
		content(object{"item_id": done["id"], "output_index": index})
		send("output_item.done", object{"output_index": index, "item": done})
		index++
	}
	deltas := func(event string, at object, field, value string) {
		for _, piece := range pieces(value) {
			send(event+".delta", with(at, object{"delta": piece}))
		}
		send(event+".done", with(at, object{field: value}))
	}
	begun := object{"response": with(whole, object{"status": "in_progress", "output": []any{}, "usage": nil})}
	send("created", begun)
	send("in_progress", begun)
	if s.Text != "" {
		item(text, object{"content": []any{}}, func(at object) {
			at["content_index"] = 0
			send("content_part.added", with(at, object{"part": part("")}))
			deltas("output_text", with(at, object{"logprobs": []any{}}), "text", s.Text)
			send("content_part.done", with(at, object{"part": part(s.Text)}))
		})
	}
	if !s.released(ctx) {
		return
	}
	if s.Tool != "" {
		item(call, object{field: ""}, func(at object) { deltas(kind+"_"+field, at, field, input) })
	}
	send("completed", object{"response": whole})
}

func with(base, changes object) object {
	changed := maps.Clone(base)
	maps.Copy(changed, changes)
	return changed
}
