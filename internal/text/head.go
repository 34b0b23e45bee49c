package text

import "strings"

// A Head keeps the first Limit bytes that are written to it.
type Head struct {
	Limit int
	// Full is the error for a write beyond that. If it is nil, the rest is dropped.
	Full error
	kept []byte
}

func (h *Head) Write(p []byte) (int, error) {
	n := min(len(p), h.Limit-len(h.kept))
	h.kept = append(h.kept, p[:n]...)
	if n < len(p) && h.Full != nil {
		return n, h.Full
	}
	return len(p), nil
}

// Bytes returns what was kept.
func (h *Head) Bytes() []byte { return h.kept }

// Trimmed returns what was kept, without the space around it. It is not safe to print.
func (h *Head) Trimmed() string { return strings.TrimSpace(string(h.kept)) }
