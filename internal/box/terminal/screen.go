package terminal

import (
	"bytes"
	"io"
	"strconv"
	"sync"
)

// normalModes lists the private modes that make a shell unusable, each with the letter
// that resets it, in the order in which they are reset.
var normalModes = []struct {
	mode   int
	normal byte
}{
	{2026, 'l'},                                                     // synchronised output, which freezes the display
	{1000, 'l'}, {1002, 'l'}, {1003, 'l'}, {1006, 'l'}, {1016, 'l'}, // mouse reports
	{1004, 'l'}, {2031, 'l'}, // focus and colour scheme reports
	{2004, 'l'},                         // bracketed paste
	{1, 'l'},                            // application cursor keys
	{47, 'l'}, {1047, 'l'}, {1049, 'l'}, // the alternate screen
	{7, 'h'},  // wrapping
	{25, 'h'}, // the cursor
}

// maxSequence is far above any sequence that sets a mode.
const maxSequence = 64

// Screen passes a program's output to a terminal and notes the modes that it
// sets. A full-screen program that is killed cannot unset them. Resetting them
// all blindly would not work, since leaving the alternate screen moves the cursor.
type Screen struct {
	out io.Writer

	mu       sync.Mutex
	sequence []byte       // the escape sequence being read, from its ESC
	modes    map[int]byte // 'h' or 'l', as last set
	keyboard bool         // the kitty keyboard protocol is on
	modify   bool         // so is xterm's modifyOtherKeys
}

// NewScreen returns a Screen that writes to out.
func NewScreen(out io.Writer) *Screen { return &Screen{out: out, modes: map[int]byte{}} }

func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	for _, b := range p {
		switch {
		case b == '\x1b':
			s.sequence = append(s.sequence[:0], b)
		case len(s.sequence) == 0:
		case len(s.sequence) == 1 && b != '[', len(s.sequence) > maxSequence:
			s.sequence = s.sequence[:0]
		case len(s.sequence) > 1 && b >= '@':
			s.note(s.sequence[2:], b)
			s.sequence = s.sequence[:0]
		default:
			s.sequence = append(s.sequence, b)
		}
	}
	s.mu.Unlock()
	return s.out.Write(p)
}

func (s *Screen) note(parameters []byte, final byte) {
	if len(parameters) == 0 {
		return
	}
	switch kind, rest := parameters[0], parameters[1:]; {
	case kind == '?' && (final == 'h' || final == 'l'):
		for number := range bytes.SplitSeq(rest, []byte(";")) {
			if mode, err := strconv.Atoi(string(number)); err == nil && mode < 1<<12 {
				s.modes[mode] = final
			}
		}
	case final == 'u' && (kind == '>' || kind == '<'):
		s.keyboard = kind == '>'
	case final == 'm' && kind == '>' && bytes.HasPrefix(rest, []byte("4")):
		s.modify = string(rest) == "4;1" || string(rest) == "4;2"
	}
}

// Restore unsets the modes that are still set. After a program that cleaned up
// it writes nothing.
func (s *Screen) Restore() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var reset []byte
	if s.keyboard {
		reset = append(reset, "\x1b[<u"...)
	}
	if s.modify {
		reset = append(reset, "\x1b[>4;0m"...)
	}
	for _, u := range normalModes {
		if last, set := s.modes[u.mode]; set && last != u.normal {
			reset = append(append(reset, "\x1b[?"+strconv.Itoa(u.mode)...), u.normal)
		}
	}
	clear(s.modes)
	s.keyboard, s.modify = false, false
	if len(reset) > 0 {
		_, _ = s.out.Write(append(reset, "\x1b[0m"...))
	}
}
