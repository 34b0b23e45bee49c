package terminal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// restored is what Restore adds after output that arrives in pieces of this size.
func restored(t *testing.T, output string, piece int) string {
	var terminal strings.Builder
	screen := NewScreen(&terminal)
	for rest := output; rest != ""; rest = rest[min(piece, len(rest)):] {
		_, err := screen.Write([]byte(rest[:min(piece, len(rest))]))
		require.NoError(t, err)
	}
	require.Equal(t, output, terminal.String())
	screen.Restore()
	return terminal.String()[len(output):]
}

func TestRestoreUndoesOnlyWhatWasLeft(t *testing.T) {
	for output, want := range map[string]string{
		"plain \x1b[31mred\x1b[0m":                        "",
		"\x1b[?1049h\x1b[?25l\x1b[?25h\x1b[?1049l":        "",
		"\x1b[>1u\x1b[>4;2m\x1b[>4;0m\x1b[<u":             "",
		"\x1b[?1049h\x1b[?25l\x1b[?1000;1006hkilled here": "\x1b[?1000l\x1b[?1006l\x1b[?1049l\x1b[?25h\x1b[0m",
		"\x1b[>5u\x1b[>4;1m":                              "\x1b[<u\x1b[>4;0m\x1b[0m",
	} {
		assert.Equal(t, want, restored(t, output, 1), "%q", output)
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("\x1b[?1049h\x1b[?25l\x1b[>1u")
	f.Add("\x1b[?99999999999999999999h\x1b\x1b[\x1b]0;title\a")
	f.Fuzz(func(t *testing.T, output string) {
		reset := restored(t, output, 1)
		require.Equal(t, reset, restored(t, output, 4096), "how the output is cut must not matter")
		require.Empty(t, restored(t, output+reset, 4096), "nothing is left to restore")
	})
}
