package solve

import (
	"sync"
	"sync/atomic"
	"time"
)

// lull is longer than the pause between two of BuildKit's requests for files.
const lull = 50 * time.Millisecond

// precedence has the files that every step waits for downloaded first. BuildKit asks for all
// inputs at once, and on a slow line no step could start until nearly all had arrived.
type precedence struct {
	// urgent counts those downloads until a lull after their end.
	urgent  atomic.Int32
	opening sync.Once
}

// take waits for a download's turn, and returns the function that ends it.
func (p *precedence) take(urgent bool) (end func()) {
	if urgent {
		p.urgent.Add(1)
		return func() { time.AfterFunc(lull, func() { p.urgent.Add(-1) }) }
	}
	p.opening.Do(func() { time.Sleep(lull) })
	for p.urgent.Load() > 0 {
		time.Sleep(lull)
	}
	return func() {}
}
