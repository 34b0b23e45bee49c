package provider

import (
	"encoding/json"
	"slices"
)

// Tokens are what a provider reports of one call. No token is in two fields.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead,omitempty"`
	CacheWrite int64 `json:"cacheWrite,omitempty"`
}

// Total is all of the tokens.
func (t Tokens) Total() int64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// Plus returns the sum.
func (t Tokens) Plus(o Tokens) Tokens {
	return Tokens{t.Input + o.Input, t.Output + o.Output, t.CacheRead + o.CacheRead, t.CacheWrite + o.CacheWrite}
}

// usage has the fields of all protocols' reports. A report with a count beyond uint32 is ignored.
type usage struct {
	// Messages and Responses.
	Input      uint32 `json:"input_tokens"`
	Output     uint32 `json:"output_tokens"`
	CacheRead  uint32 `json:"cache_read_input_tokens"`
	CacheWrite uint32 `json:"cache_creation_input_tokens"`
	InputParts cached `json:"input_tokens_details"`
	// Iterations include a compaction and an advisor's work, which the fields above leave out.
	Iterations []usage `json:"iterations"`
	// Chat.
	Prompt      uint32 `json:"prompt_tokens"`
	Completion  uint32 `json:"completion_tokens"`
	PromptParts cached `json:"prompt_tokens_details"`
	// Gemini.
	PromptCount     uint32 `json:"promptTokenCount"`
	ToolPromptCount uint32 `json:"toolUsePromptTokenCount"`
	CachedCount     uint32 `json:"cachedContentTokenCount"`
	CandidatesCount uint32 `json:"candidatesTokenCount"`
	ThoughtsCount   uint32 `json:"thoughtsTokenCount"`
}

type cached struct {
	Read    uint32 `json:"cached_tokens"`
	Written uint32 `json:"cache_write_tokens"`
}

func (u usage) tokens() Tokens {
	// All but Anthropic count the cache's tokens as input too.
	read, written := int64(max(u.InputParts.Read, u.PromptParts.Read, u.CachedCount)), int64(max(u.InputParts.Written, u.PromptParts.Written))
	top := Tokens{
		Input:      max(0, int64(max(u.Input, u.Prompt, u.PromptCount))+int64(u.ToolPromptCount)-read-written),
		Output:     int64(max(u.Output, u.Completion, u.CandidatesCount)) + int64(u.ThoughtsCount),
		CacheRead:  max(read, int64(u.CacheRead)),
		CacheWrite: max(written, int64(u.CacheWrite)),
	}
	var sum Tokens
	for _, iteration := range u.Iterations {
		sum = sum.Plus(iteration.tokens())
	}
	if sum.Total() > top.Total() {
		return sum
	}
	return top
}

const (
	// maxUsage bounds one report, which is all that a Counter keeps of a reply.
	maxUsage = 64 << 10
	maxName  = 24
)

// A usage report is the value of a key in usageNames, either at the top level or
// inside a key in envelopeNames. Deeper matches are model output, such as a
// tool's arguments.
var (
	usageNames    = []string{"usage", "usageMetadata"}
	envelopeNames = []string{"message", "response"}
)

// textNames are the keys under which a reply has what the model wrote.
var textNames = []string{"text", "content", "delta", "thinking", "reasoning", "reasoning_content", "arguments", "partial_json"}

// A Counter finds the token counts in a reply that is written to it in any
// pieces: JSON, or server-sent events of JSON. One event can be many megabytes,
// which a decoder would have to hold, so it only follows strings and braces.
type Counter struct {
	counts

	depth                     int
	inString, inText, escaped bool
	// name is the start of the last string, and member that of the value being read.
	name, member []byte
	// envelope is the key at the top level whose object is being read.
	envelope []byte
	// report is being read if reportDepth is not 0.
	report      []byte
	reportDepth int
}

// counts are what a Counter has found.
type counts struct {
	tokens   Tokens
	reported bool
	// opening means that the last report was the one with which a stream of Messages starts.
	opening   bool
	textBytes int64
}

// Complete reports whether the counts cover all that the model did. whole says that the reply was read
// to its end. That alone cannot tell, since a client may hang up as soon as it has the last event.
func (c *Counter) Complete(whole bool) bool {
	return !c.opening && (c.tokens.Output > 0 || whole && c.tokens.Total() > 0)
}

// Tokens returns the counts so far, and whether the reply has had any.
func (c *Counter) Tokens() (_ Tokens, reported bool) { return c.tokens, c.reported }

// Write never fails.
func (c *Counter) Write(p []byte) (int, error) {
	for _, b := range p {
		if c.reportDepth > 0 && len(c.report) < maxUsage {
			c.report = append(c.report, b)
		}
		if c.inString {
			c.readString(b)
			continue
		}
		switch b {
		case '"':
			// Outside an object are an event's comments and names, which are not JSON.
			c.inString, c.name = c.depth > 0, c.name[:0]
			c.inText = slices.Contains(textNames, string(c.member))
		case ':':
			c.member = append(c.member[:0], c.name...)
		case ',', '[':
			c.member = c.member[:0]
		case '{':
			c.open()
		case '}':
			c.close()
		}
	}
	return len(p), nil
}

func (c *Counter) readString(b byte) {
	if c.inText {
		c.textBytes++
	}
	switch {
	case b == '\n': // JSON strings have no newline, so this event is broken. Start over.
		*c = Counter{counts: c.counts}
	case b == '"' && !c.escaped:
		c.inString = false
	case len(c.name) < maxName:
		c.name = append(c.name, b)
	}
	c.escaped = b == '\\' && !c.escaped
}

func (c *Counter) open() {
	c.depth++
	if c.depth == 2 {
		c.envelope = append(c.envelope[:0], c.member...)
	}
	inEnvelope := c.depth == 3 && slices.Contains(envelopeNames, string(c.envelope))
	if (c.depth == 2 || inEnvelope) && slices.Contains(usageNames, string(c.member)) {
		c.report, c.reportDepth = append(c.report[:0], '{'), c.depth
	}
	c.member = c.member[:0]
}

func (c *Counter) close() {
	if c.depth == 0 {
		return
	}
	if c.depth == c.reportDepth {
		c.reportDepth = 0
		var u usage
		if json.Unmarshal(c.report, &u) == nil {
			c.take(u.tokens())
			c.opening = string(c.envelope) == "message"
		}
	}
	c.depth--
}

// take keeps the latest of each count. A stream reports running totals, and may
// leave out those that have not changed.
func (c *Counter) take(t Tokens) {
	c.reported = true
	if t.Input+t.CacheRead+t.CacheWrite > 0 {
		c.tokens.Input = t.Input
	}
	c.tokens.Output = max(c.tokens.Output, t.Output)
	c.tokens.CacheRead = max(c.tokens.CacheRead, t.CacheRead)
	c.tokens.CacheWrite = max(c.tokens.CacheWrite, t.CacheWrite)
}
