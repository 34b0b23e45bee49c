package terminal

import (
	"bytes"
	"io"
)

// suspendKeys is Ctrl-Z: plain, in the kitty protocol, and in xterm's.
var suspendKeys = [][]byte{{0x1a}, []byte("\x1b[122;"), []byte("\x1b[27;5;122~")}

// OnSuspendKey passes keys through, and calls pressed for what may be Ctrl-Z.
func OnSuspendKey(keys io.Reader, pressed func()) io.Reader { return suspendWatcher{keys, pressed} }

type suspendWatcher struct {
	keys    io.Reader
	pressed func()
}

// Read relies on a terminal's sending each key in one piece.
func (w suspendWatcher) Read(p []byte) (int, error) {
	n, err := w.keys.Read(p)
	for _, key := range suspendKeys {
		if bytes.Contains(p[:n], key) {
			w.pressed()
			break
		}
	}
	return n, err
}
