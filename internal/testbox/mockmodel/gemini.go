package mockmodel

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var geminiPath = regexp.MustCompile(`^/v1(?:beta)?/models/([\w.-]+):(generateContent|streamGenerateContent)$`)

// thoughtSignature comes with each function call, and must come back with it.
// A client that has none sends noSignature.
const thoughtSignature, noSignature = "c2lnbmVk", "skip_thought_signature_validator"

// gemini is Google's Gemini API. It answers a wrong key with 400.
var gemini = protocol{
	read: readGemini, reply: replyGemini,
	admit: func(r *http.Request, key string) *refusal {
		switch given := cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key")); {
		case key != "" && given == "":
			return &refusal{http.StatusForbidden, "", "Method doesn't allow unregistered callers."}
		case key != "" && given != key:
			return invalid("API key not valid. Please pass a valid API key.")
		}
		return nil
	},
	errorBody: func(r *refusal) object {
		status := "INVALID_ARGUMENT"
		if r.status == http.StatusForbidden {
			status = "PERMISSION_DENIED"
		}
		return object{"error": object{"code": r.status, "message": r.message, "status": status}}
	},
}

// The Gemini API has no member "type" in these, and refuses any name that it does not know.
var geminiForm = form{
	required: "contents",
	optional: "cacheControl cachedContent continuationToken generationConfig labels model safetySettings serviceTier store systemInstruction toolConfig tools",
	lists: map[string]union{
		"contents": {"": {required: "parts", optional: "role", lists: map[string]union{"parts": {"": {
			optional: `codeExecutionResult executableCode fileData functionCall functionResponse inlineData mediaResolution partMetadata text
				thought thoughtSignature toolCall toolResponse videoMetadata`,
		}}}}},
		"tools": {"": {optional: "*", lists: map[string]union{"functionDeclarations": {"": {
			required: "name", optional: "behavior description parameters parametersJsonSchema response responseJsonSchema",
		}}}}},
	},
}

func readGemini(r *http.Request, body []byte) (req Request, _ *refusal) {
	var in struct {
		SystemInstruction struct{ Parts texts }
		Contents          []struct {
			Role  string
			Parts []struct {
				Text, ThoughtSignature string
				FunctionCall           *struct{ Name string }
				FunctionResponse       *struct {
					Name     string
					Response object
				}
			}
		}
		Tools            []struct{ FunctionDeclarations []struct{ Name string } }
		GenerationConfig struct{ ResponseJSONSchema object }
	}
	if refused := decode(body, &in, geminiForm); refused != nil {
		return req, refused
	}
	path := geminiPath.FindStringSubmatch(r.URL.Path)
	req = Request{Model: path[1], Stream: strings.HasPrefix(path[2], "stream"), schema: in.GenerationConfig.ResponseJSONSchema}
	if req.Stream && r.URL.Query().Get("alt") != "sse" {
		return req, invalid("this server streams only with alt=sse")
	}
	for _, tool := range in.Tools {
		for _, declared := range tool.FunctionDeclarations {
			req.Tools = append(req.Tools, function("", declared.Name))
		}
	}
	if len(in.Contents) == 0 {
		return req, invalid("contents is not specified")
	}
	req.add("system", []string{join(in.SystemInstruction.Parts)}, nil, nil)
	pendingCalls := 0
	for _, content := range in.Contents {
		role, known := map[string]string{"": "user", "user": "user", "model": "assistant"}[content.Role]
		if !known || len(content.Parts) == 0 {
			return req, invalid("each of contents needs parts, and a valid role: user, model.")
		}
		var text []string
		var calls []Tool
		var results []Message
		for _, part := range content.Parts {
			switch call, result := part.FunctionCall, part.FunctionResponse; {
			case call != nil && len(calls) == 0 && part.ThoughtSignature == "":
				return req, invalid("Function call is missing a thought_signature in functionCall parts.")
			case call != nil && part.ThoughtSignature != "" && part.ThoughtSignature != thoughtSignature && part.ThoughtSignature != noSignature:
				return req, invalid("Corrupted thought signature.")
			case call != nil && role != "assistant", result != nil && role != "user":
				return req, invalid("A function call belongs to a model turn, and its response to a user turn.")
			case result != nil && result.Response == nil:
				return req, invalid("function_response.response: Field required")
			case call != nil:
				calls = append(calls, function(call.Name, call.Name))
			case result != nil:
				results = append(results, Message{Role: "tool", ToolCallID: result.Name, Content: fmt.Sprint(result.Response)})
			default:
				text = append(text, part.Text)
			}
		}
		if len(results) > 0 && pendingCalls > 0 && len(results) != pendingCalls {
			return req, invalid("Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.")
		}
		pendingCalls = len(calls)
		req.add(role, text, calls, results)
	}
	return req, nil
}

func replyGemini(ctx context.Context, w http.ResponseWriter, s Step, req Request, id int) {
	// Every chunk counts the prompt again, and the last has the totals.
	chunk := func(last bool, parts ...object) object {
		candidate := object{"index": 0, "content": object{"role": "model", "parts": parts}}
		usage := object{"promptTokenCount": InputTokens, "totalTokenCount": InputTokens}
		if last {
			candidate["finishReason"] = "STOP"
			usage["candidatesTokenCount"], usage["totalTokenCount"] = OutputTokens, InputTokens+OutputTokens
		}
		return object{"candidates": []object{candidate}, "usageMetadata": usage, "modelVersion": req.Model, "responseId": fmt.Sprint("reply-", id)}
	}
	var calls []object
	if s.Tool != "" {
		calls = []object{{"functionCall": object{"name": s.Tool, "args": s.Args}, "thoughtSignature": thoughtSignature}}
	}
	if !req.Stream {
		writeJSON(w, http.StatusOK, chunk(true, append([]object{{"text": s.Text}}, calls...)...))
		return
	}
	out := startEvents(w, "\r\n")
	for _, piece := range pieces(s.Text) {
		out.data(chunk(false, object{"text": piece}))
	}
	if !s.released(ctx) {
		return
	}
	if calls != nil {
		out.data(chunk(false, calls...))
	}
	out.data(chunk(true, object{"text": ""}))
}
