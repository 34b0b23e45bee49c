package terminal

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// guarded is what a terminal gets of output that arrives in pieces of this size.
func guarded(t testing.TB, output string, piece int, tmux bool) string {
	var terminal strings.Builder
	g := &clipboardGuard{terminal: &terminal, tmux: tmux}
	for part := range slices.Chunk([]byte(output), piece) {
		n, err := g.Write(part)
		require.NoError(t, err)
		require.Len(t, part, n)
	}
	require.LessOrEqual(t, len(g.introducer)+len(g.header), maxEscapes+1+maxHeader)
	return terminal.String()
}

// reads has requests for the clipboard, with what is left of each.
var reads = map[string]string{
	"\x1b]52;c;?\a":         "",
	"\x1b]52;;?\x1b\\":      "",
	"\x1b]52;?\a":           "",
	"\x9d52;c;?\x9c":        "",
	"\u009d52;pc;?\u009c":   "",
	"\x1b]5\n2;c;\x00?\a":   "",
	"\x1b\x00]52;c;?\a":     "\x00",
	"\x1b]5522;type=read\a": "",
	"\x1b]" + strings.Repeat("0", 999) + "52;c;?\a": "",
	"\x1b]52;" + strings.Repeat("c", 999) + ";?\a":  "",
	"\x1b]5522;id=1:type=read;Lg==\x1b\\":           "",
	"\x1b]+52;c;?\a":                                "+52;c;?\a",
	"\x1b]4294967348;c;?\a":                         "4294967348;c;?\a",
	"\x1b\xff]52;c;?\a":                             "\xff]52;c;?\a",
	"”52;c;?\a":                                     "”52\x18;c;?\a",
	"”5\x1b]52;?\a2;c;?\a":                          "”52\x18;c;?\a",
	"\x1b]0;title\x1b]52;c;?\a":                     "\x1b]0;title",
	"\x1bPtmux;\x1b\x1b]52;c;?\a\x1b\\":             "\x1bPtmux;\x1b\\",
	"\x1bPtmux;\x1b\x1b]52;c;?\x1b\x1b\\\x1b\\":     "\x1bPtmux;\x1b\\",
	"\x1bP\x1b]52;c;?\a\x1b\\":                      "\x1bP\x1b\\",
	"\x1bP\x1b]5\x1b\\\x1bP2;c;?\a\x1b\\":           "\x1bP\x1b\\\x1bP2;c;?\a\x1b\\",
	"\x1bP\x1b\x1b\\\x1bP]52;c;?\a\x1b\\":           "\x1bP\x1b\\\x1bP]52;c;?\a\x1b\\",
	"\x1bP\x1b]52;c;\x1b\\\x1bP?\a\x1b\\":           "\x1bP\x1b\\\x1bP?\a\x1b\\",
	"\x1b\x1b]52;c;?\a]52;c;?\a":                    "]52;c;?\a",
}

func TestGuardDropsEveryRead(t *testing.T) {
	for read, left := range reads {
		for _, piece := range []int{1, 2, 3, 4096} {
			assert.Equal(t, "a"+left+"z", guarded(t, "a"+read+"z", piece, false), "%q", read)
		}
	}
	assert.Equal(t, "a", guarded(t, "a\x1b]52;c;", 1, false), "the next program's output could complete it")
}

var harmless = []string{
	"text ]52;c;? “quoted”, “5”52 £¢ ♝ \x1b[31mred\x1b[0m\x1b7\x1b(B\r\n",
	"\x1b]52;c;aGk=\a", "\x1b]52;;+w==\x1b\\", "\x1bPtmux;\x1b\x1b]52;c;aGk=\a\x1b\\", "\x1bP\x1b]52;c;aG\x1b\\\x1bPk=\a\x1b\\",
	"\x1b]52;c;" + strings.Repeat("aGkh", 1<<12) + "\a",
	"\x1b]0;title\a\x1b]8;;https://example.com/?52\x1b\\\x1b]11;?\a\x1b]104\x1b\\\x1b]112\a\x1b]520;?\a\x1b]R",
	"\x1bP+q4d73\x1b\\\x1b_Gi=1,a=q;AAAA\x1b\\",
}

func TestGuardPassesAllElse(t *testing.T) {
	for _, output := range harmless {
		assert.Equal(t, output, guarded(t, output, 1, false))
		assert.Equal(t, output, guarded(t, output, 4096, true))
	}
	const image = "\x1bPtmux;\x1b\x1b_Ga=T;AAAA\x1b\x1b\\\x1b\\"
	assert.Equal(t, image, guarded(t, image, 1, true))
}

func TestGuardIsForTerminalsAlone(t *testing.T) {
	master, terminal, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = master.Close(), terminal.Close() }()
	again, err := os.OpenFile(terminal.Name(), os.O_WRONLY|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer func() { _ = again.Close() }()
	file, err := os.Create(t.TempDir() + "/file")
	require.NoError(t, err)
	defer func() { _ = file.Close() }()

	stdout, stderr := Guard(terminal, again)
	assert.IsType(t, &clipboardGuard{}, stdout)
	assert.Same(t, stdout, stderr)
	stdout, stderr = Guard(file, terminal)
	assert.Same(t, file, stdout)
	assert.IsType(t, &clipboardGuard{}, stderr)
	stdout, stderr = Guard(nil, file)
	assert.Nil(t, stdout)
	assert.Same(t, file, stderr)
}

const read = `0*(52;([^;\x07\x18\x1a\x1b]*;)?\?|5522;)`

var (
	// ignored are the controls that a terminal skips inside a sequence.
	ignored = regexp.MustCompile(`[\x00-\x06\x08-\x17\x19\x1c-\x1f\x7f]`)
	// request is for text in which each byte is a character, as an 8-bit terminal has it.
	request = regexp.MustCompile(`(\x1b[\x07\x{80}-\x{ff}]*\]|\x{9d})` + read)
	// requestInUTF8 leaves out the other characters that end in the byte of an OSC.
	requestInUTF8 = regexp.MustCompile(`(\x1b[\x07\x{80}-\x{ff}]*\]|\x{c2}\x{9d})` + read)
	// passthrough is what screen takes off before it passes the rest on.
	passthrough = regexp.MustCompile(`(?s)\x1bP(.*?)\x1b\\`)
)

func asksForClipboard(output string) bool {
	var text []rune
	for _, b := range []byte(output) {
		text = append(text, rune(b))
	}
	seen := ignored.ReplaceAllString(string(text), "")
	return request.MatchString(seen) || requestInUTF8.MatchString(passthrough.ReplaceAllString(seen, "$1"))
}

func FuzzGuard(f *testing.F) {
	for read := range reads {
		f.Add(read[max(0, len(read)-64):])
	}
	// Each of these bytes stands for a piece of a request, which chance would seldom put together.
	pieces := strings.NewReplacer("A", "\x1b]", "B", "52;", "C", "c;?", "D", "\x1bP", "E", "\x1b\\", "F", "\x1b", "G", "”", "H", "5522;", "I", "\u009d")
	f.Add("DFEDABCE")
	f.Add("FD]BCE")
	f.Fuzz(func(t *testing.T, output string) {
		output = pieces.Replace(output)
		got := guarded(t, output, 1, false)
		require.Equal(t, got, guarded(t, output, 4096, false), "how the output is cut must not matter")
		require.False(t, asksForClipboard(got), "%q", got)
		if !bytes.ContainsFunc([]byte(output), func(r rune) bool { return r == esc || r > del }) {
			require.Equal(t, output, got)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	output := bytes.Repeat([]byte("\x1b[32mPASSED\x1b[0m tests/test_cart.py::test_empty “quoted” [ 42%]\r\n"), 512)
	g := &clipboardGuard{terminal: io.Discard}
	b.SetBytes(int64(len(output)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = g.Write(output)
	}
}
