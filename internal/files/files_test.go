package files

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestText(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":         "é=1\n",
		"Notepad":       "\ufeffé=1\r\n",
		"PowerShell":    "\xff\xfe\xe9\x00=\x001\x00\r\x00\n\x00",
		"big-endian":    "\xfe\xff\x00\xe9\x00=\x001\x00\n",
		"classic macOS": "é=1\r",
	} {
		text, err := Text([]byte(saved))
		require.NoError(t, err, name)
		assert.Equal(t, "é=1\n", text, name)
	}
	for name, saved := range map[string]string{
		"UTF-16 with no mark": "A\x00=\x001\x00",
		"UTF-32":              "\xff\xfe\x00\x00A\x00\x00\x00",
		"UTF-16 appended":     "A=1\nB\x00=\x002\x00",
	} {
		_, err := Text([]byte(saved))
		assert.ErrorIs(t, err, ErrNotText, name)
	}
}

func TestReadStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big")
	require.NoError(t, Write(path, []byte(strings.Repeat("x", 1025)), 0o600))
	data, err := Read(path, 1025)
	require.NoError(t, err)
	assert.Len(t, data, 1025)
	_, err = Read(path, 1024)
	assert.EqualError(t, err, path+" is over the limit of 1 KiB")
	_, err = Read("/dev/zero", 1024)
	assert.ErrorIs(t, err, ErrTooLarge)
}

func TestAnAbandonedFileLeavesTheOldOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, Write(path, []byte("old"), 0o644))
	pending, err := Create(path, 0o644)
	require.NoError(t, err)
	_, err = pending.WriteString("new")
	require.NoError(t, err)
	require.NoError(t, pending.Cleanup())

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func FuzzEveryEncodingGivesTheSameText(f *testing.F) {
	f.Add("a = \"é\"\n\n😀")
	f.Fuzz(func(t *testing.T, want string) {
		if !utf8.ValidString(want) || strings.ContainsAny(want, "\x00\r") {
			return
		}
		saved := "\ufeff" + strings.ReplaceAll(want, "\n", "\r\n")
		wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(saved)))
		require.NoError(t, err)
		for _, data := range [][]byte{[]byte(saved), wide} {
			got, err := Text(data)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
