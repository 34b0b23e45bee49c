package testbox

import (
	"strings"
	"sync"
)

// A Buffer collects output that a test reads while it is still being written.
type Buffer struct {
	mu      sync.Mutex
	written strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written.String()
}
