package terminal

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"strings"
)

// Guard keeps a box that writes to a terminal from reading the user's clipboard. A
// writer that is not a terminal is returned unchanged.
//
// A write to the clipboard by OSC 52 is allowed: it tells the box nothing, and it is the
// only way for a program there to copy. kitty's OSC 5522 is dropped entirely, since the
// keyword that makes it a read can appear anywhere in it.
func Guard(stdout, stderr io.Writer) (guardedOut, guardedErr io.Writer) {
	guard := func(w io.Writer) io.Writer {
		if !Is(w) {
			return w
		}
		return &clipboardGuard{terminal: w, tmux: os.Getenv("TMUX") != "" && os.Getenv("STY") == ""}
	}
	guardedOut = guard(stdout)
	if sameTerminal(stdout, stderr) {
		// The terminal reads the two as one stream.
		return guardedOut, guardedOut
	}
	return guardedOut, guard(stderr)
}

func sameTerminal(a, b io.Writer) bool {
	if !Is(a) || !Is(b) {
		return false
	}
	first, errA := a.(*os.File).Stat()
	second, errB := b.(*os.File).Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
	// These are the 8-bit forms of ESC \ and ESC ]. In UTF-8, c1Lead comes before them.
	c1ST   = 0x9c
	c1OSC  = 0x9d
	c1Lead = 0xc2

	// maxEscapes is enough for four levels of tmux, each of which doubles an ESC.
	maxEscapes = 16
	// maxHeader is far above "52;", all the names of selections, and ";".
	maxHeader = 32
	// maxCommand is the largest number that no terminal wraps around to a smaller one.
	maxCommand = 1<<16 - 1
)

type guardState int

const (
	inText      guardState = iota
	afterLead              // c1Lead is held
	afterEscape            // ESCs are held
	inCommand              // an OSC is held, up to a part of its number
	inSelection            // an OSC 52 is held, up to a part of what precedes its data
	inRead                 // the rest of a dropped OSC
)

// A clipboardGuard buffers the start of each OSC until it knows its purpose, and passes only
// forms that no terminal can interpret as a read. It looks for them inside other sequences too,
// which tmux and screen pass on to the outer terminal. What is still buffered when the output
// ends is never written, so no later output can complete it.
type clipboardGuard struct {
	terminal io.Writer
	// tmux says that the terminal is tmux, in whose passthrough ESC ESC \ is usual.
	tmux bool

	state guardState
	// out is what this Write passes on, and last is the byte that was passed on last.
	out  []byte
	last byte
	// escapes counts the ESCs that are held.
	escapes int
	// introducer and header are the OSC that is held.
	introducer, header []byte
	// dropped says that the held ESCs or c1Lead may end an OSC that was dropped.
	dropped bool
	inDCS   bool
	// quoted says that what was passed on ends in a character whose last byte is
	// c1OSC, such as ”, and then the digits of quotedNumber.
	quoted       bool
	quotedNumber int
}

// special marks the bytes that can start an OSC.
var special = [256]bool{esc: true, c1OSC: true, c1Lead: true}

func (g *clipboardGuard) Write(p []byte) (int, error) {
	g.out = g.out[:0]
	for i := 0; i < len(p); i++ {
		if g.state == inText {
			start := i
			for i < len(p) && !special[p[i]] {
				i++
			}
			g.pass(p[start:i]...)
			if i == len(p) {
				break
			}
		}
		g.take(p[i])
	}
	if len(g.out) > 0 {
		if _, err := g.terminal.Write(g.out); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (g *clipboardGuard) pass(text ...byte) {
	if len(text) == 0 {
		return
	}
	g.last = text[len(text)-1]
	for ; g.quoted && len(text) > 0; text = text[1:] {
		g.followQuote(text[0])
		g.out = append(g.out, text[0])
	}
	g.out = append(g.out, text...)
}

// followQuote protects a terminal that does not decode UTF-8, for which an OSC has just
// begun. CAN cancels that OSC, and displays nothing on other terminals.
func (g *clipboardGuard) followQuote(b byte) {
	switch {
	case isDigit(b):
		g.quotedNumber = min(10*g.quotedNumber+int(b-'0'), maxCommand)
	case b == ';' && (g.quotedNumber == 52 || g.quotedNumber == 5522):
		g.out, g.quoted = append(g.out, can), false
	case !skipped(b):
		g.quoted = false
	}
}

func (g *clipboardGuard) take(b byte) {
	state := g.state
	g.state = inText
	switch state {
	case inText:
		g.text(b)
	case afterLead:
		g.lead(b)
	case afterEscape:
		g.escape(b)
	case inCommand:
		g.command(b)
	case inSelection:
		g.selection(b)
	case inRead:
		g.read(b)
	}
}

// skipped reports whether a terminal ignores this byte within a sequence.
func skipped(b byte) bool { return b < ' ' && b != esc && b != can && b != sub || b == del }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

func (g *clipboardGuard) text(b byte) {
	g.dropped = false
	switch {
	case b == esc:
		g.state, g.escapes = afterEscape, 1
	case b == c1Lead:
		g.state = afterLead
	case b == c1OSC && (g.last < 0x80 || g.last == c1Lead):
		g.begin(c1OSC)
	case b == c1OSC:
		g.pass(b)
		g.quoted, g.quotedNumber = true, 0
	default:
		g.pass(b)
	}
}

func (g *clipboardGuard) lead(b byte) {
	switch {
	case b == c1OSC:
		g.begin(c1Lead, c1OSC)
	case g.dropped:
		g.read(b)
	default:
		g.pass(c1Lead)
		g.text(b)
	}
}

var escapeRun = bytes.Repeat([]byte{esc}, maxEscapes)

func (g *clipboardGuard) escape(b byte) {
	switch {
	case b == esc:
		g.state, g.escapes = afterEscape, min(g.escapes+1, maxEscapes)
	case skipped(b):
		g.pass(b)
		g.state = afterEscape
	case b < ' ' || b > del:
		// No sequence starts like this, yet some terminals would keep waiting for one.
		g.text(b)
	case b == ']':
		g.begin(escapeRun[:g.escapes]...)
		g.introducer = append(g.introducer, b)
	case b == '\\':
		g.terminator()
	case b == 'P' && !g.tmux:
		// As before a terminator, a further ESC could be left over for the text that follows.
		g.inDCS = true
		g.pass(esc, b)
	default:
		g.inDCS = g.inDCS || b == 'P'
		g.pass(escapeRun[:g.escapes]...)
		g.pass(b)
	}
}

func (g *clipboardGuard) terminator() {
	inner := g.tmux && g.escapes%2 == 0
	switch {
	case g.dropped && (!g.inDCS || g.escapes%2 == 0):
	case inner:
		g.pass(escapeRun[:g.escapes]...)
		g.pass('\\')
	default:
		// An extra ESC before this one would come out of a passthrough on its own, and the text
		// after it could continue it with "]52".
		g.pass(esc, '\\')
		g.inDCS = false
	}
}

func (g *clipboardGuard) begin(introducer ...byte) {
	g.state, g.introducer, g.header = inCommand, append(g.introducer[:0], introducer...), g.header[:0]
}

// release writes the buffered OSC, and continues with b.
func (g *clipboardGuard) release(b byte) {
	g.pass(g.introducer...)
	g.pass(g.header...)
	g.text(b)
}

// addDigit drops leading zeros, and reports whether the number can still be a command's.
func (g *clipboardGuard) addDigit(b byte) bool {
	if string(g.header) == "0" {
		g.header = g.header[:0]
	}
	g.header = append(g.header, b)
	number, _ := strconv.Atoi(string(g.header)) // It has six digits at most.
	return number <= maxCommand
}

func (g *clipboardGuard) command(b byte) {
	ends := b == bel || b == esc || b == can || b == sub || b == c1ST || b == c1Lead
	switch number := string(g.header); {
	case ends && (number == "0" || strings.HasPrefix("52", number) || strings.HasPrefix("5522", number)):
		// screen's passthrough can come in pieces, and the next would complete this one.
		g.read(b)
	case ends:
		g.release(b)
	case skipped(b):
		g.state = inCommand
	case b == ';' && number == "52":
		g.state, g.header = inSelection, append(g.header, b)
	case b == ';' && number == "5522":
		g.state = inRead
	case b == ';', number == "" && isLetter(b):
		g.release(b)
	case !isDigit(b):
		// Terminals interpret it differently. Without its introducer it is text.
		g.pass(g.header...)
		g.text(b)
	case g.addDigit(b):
		g.state = inCommand
	default:
		g.pass(g.header...)
	}
}

func (g *clipboardGuard) selection(b byte) {
	inData := bytes.Count(g.header, []byte{';'}) == 2
	switch alphanumeric := isLetter(b) || isDigit(b); {
	case inData && (alphanumeric || b == '+' || b == '/'):
		// Base64 has begun, where a read has "?".
		g.release(b)
	case !inData && (alphanumeric || b == ';') && len(g.header) < maxHeader:
		g.state, g.header = inSelection, append(g.header, b)
	default:
		g.read(b)
	}
}

func (g *clipboardGuard) read(b byte) {
	switch b {
	case esc, c1Lead:
		g.text(b)
		g.dropped = true
	case bel, can, sub, c1ST:
	default:
		g.state = inRead
	}
}
