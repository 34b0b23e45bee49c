package provider

import (
	"encoding/json"
	"net/http"
	"strings"
)

// RefusalStatus goes with [Refusal]. Agents retry a 429 or a 5xx, and treat a 401
// or a 403 as an expired login.
const RefusalStatus = http.StatusBadRequest

// Refusal formats an error in the protocol of a request's path, so that the agent shows it.
func Refusal(path, message string) []byte {
	type object = map[string]any
	body := object{"error": object{"message": message, "type": "invalid_request_error", "param": nil, "code": "boxbuild_refused"}}
	switch {
	case strings.Contains(path, "/messages"):
		body = object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}}
	case strings.Contains(path, ":"):
		body = object{"error": object{"code": RefusalStatus, "message": message, "status": "FAILED_PRECONDITION"}}
	}
	encoded, _ := json.Marshal(body) // Strings and numbers cannot fail.
	return encoded
}
