package provider

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The ends of the paths that take a POST. The reply to any other, such as a batch, does not say what it cost.
var (
	modelPaths = []string{
		"/messages", "/completions", "/responses", "/responses/compact", "/embeddings",
		":generateContent", ":streamGenerateContent", ":embedContent", ":batchEmbedContents",
	}
	freePaths = []string{"/messages/count_tokens", "/responses/input_tokens", ":countTokens"}
)

func endsInAny(path string, ends []string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(path, end) })
}

// IsModelCall reports whether a POST to path runs a model while its client waits.
func IsModelCall(path string) bool { return endsInAny(path, modelPaths) }

// IsFree reports whether a POST to path only counts a prompt's tokens.
func IsFree(path string) bool { return endsInAny(path, freePaths) }

// CheckCountable reports why the reply to a model call with this body would not say what it cost.
func CheckCountable(body []byte) error {
	// A struct would also match names in another case, which a provider does not.
	var members map[string]isSet
	if json.Unmarshal(body, &members) != nil {
		return errors.New("a call whose body is not a plain JSON object")
	}
	if members["background"] {
		return errors.New("a call that runs in the background")
	}
	return nil
}

// isSet is true for any value but false and null, since some servers take 1 or "true".
type isSet bool

func (s *isSet) UnmarshalJSON(value []byte) error {
	*s = string(value) != "false" && string(value) != "null"
	return nil
}

const (
	bytesPerToken = 4
	// A model may reason without showing it, and goes on for a while after its client has left.
	minOutput       = 1000
	outputPerSecond = 100
)

// Estimate returns the tokens of a model call whose count is incomplete, beyond those that reply
// has reported. It is meant to be too high rather than too low.
func Estimate(requestBytes int64, reply *Counter, lasted time.Duration) int64 {
	output := max(minOutput, reply.textBytes/bytesPerToken, int64(lasted/time.Second)*outputPerSecond)
	missing := max(0, output-reply.tokens.Output)
	if reply.tokens.Total() == reply.tokens.Output {
		missing += requestBytes / bytesPerToken
	}
	return missing
}

// HasLoginToken reports whether a request is paid for by a subscription to Claude or ChatGPT.
func HasLoginToken(header http.Header) bool {
	return strings.HasPrefix(header.Get("Authorization"), "Bearer sk-ant-oat") || header.Get("Chatgpt-Account-Id") != ""
}
