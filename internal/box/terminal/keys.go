package terminal

import (
	"bytes"
	"context"
	"io"
)

// Each key in its plain encoding, in the kitty protocol, and in xterm's.
var (
	suspendKey   = []string{"\x1a", "\x1b[122;", "\x1b[27;5;122~"}
	interruptKey = []string{"\x03", "\x1b[99;5u", "\x1b[99;5:1u", "\x1b[99;69u", "\x1b[99;133u", "\x1b[27;5;99~"}
)

// Keys has callbacks for the keys that a terminal in raw mode no longer acts on.
type Keys struct {
	// Suspend is called for what may be Ctrl-Z, and Interrupt for each Ctrl-C.
	Suspend, Interrupt func()
}

// Input is buffered, up to backlog reads of readSize bytes, so that keys are still seen when the
// other side stops reading. A moving mouse fills a socket's buffer in seconds.
const (
	readSize = 1024
	backlog  = 16 << 10
)

// Copy copies input to w until it or ctx ends, or w fails. It relies on a
// terminal's sending each key in one piece.
func (k Keys) Copy(ctx context.Context, w io.Writer, input io.Reader) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pending := make(chan []byte, backlog)
	go func() {
		defer close(pending)
		buffer := make([]byte, readSize)
		for err := error(nil); err == nil && ctx.Err() == nil; {
			var n int
			n, err = input.Read(buffer)
			k.notice(buffer[:n])
			select {
			case pending <- bytes.Clone(buffer[:n]):
			case <-ctx.Done():
			}
		}
	}()
	for keys := range pending {
		if _, err := w.Write(keys); err != nil {
			return
		}
	}
}

func (k Keys) notice(input []byte) {
	if presses(input, suspendKey) > 0 {
		k.Suspend()
	}
	for range presses(input, interruptKey) {
		k.Interrupt()
	}
}

func presses(input []byte, key []string) (n int) {
	for _, spelling := range key {
		n += bytes.Count(input, []byte(spelling))
	}
	return n
}
