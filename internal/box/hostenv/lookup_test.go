package hostenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func TestALaterLookupTrustsOnlyTheFilesThatWereJustNamed(t *testing.T) {
	dir := files.RealPath(t.TempDir())
	t.Chdir(dir)
	t.Setenv("OF_THE_HOST", "host")
	for name, content := range map[string]string{
		".env":      "A=here\nB=here\nC=here\nOF_THE_HOST=here",
		"created":   "A=created\nB=created\nC=\nLEAK=${OF_THE_HOST}\nBARE=$OF_THE_HOST",
		"named":     "A=named\nWANTED=${OF_THE_HOST}",
		"swapped":   "",
		"elsewhere": "OTHER=another project's",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	used := Options{Files: []string{"created", "swapped", os.DevNull}}.usedFiles()
	require.Equal(t, []string{filepath.Join(dir, "created"), filepath.Join(dir, "swapped")}, used)
	require.NoError(t, os.Remove("swapped"))
	require.NoError(t, os.Symlink("elsewhere", "swapped"))

	l, err := NewLookup(nil, used)
	require.NoError(t, err)
	for variable, want := range map[string]string{"A": "created", "C": "here", "OF_THE_HOST": "host", "LEAK": "", "BARE": "", "OTHER": ""} {
		assert.Equal(t, want, l.Key(variable), variable)
	}
	require.ErrorContains(t, l.Problem("LEAK"), "created, line 4")

	l, err = NewLookup([]string{"named"}, used)
	require.NoError(t, err)
	assert.Equal(t, []string{"named", "created", "", "host"}, []string{l.Key("A"), l.Key("B"), l.Key("C"), l.Key("WANTED")})
	_, err = NewLookup([]string{"missing"}, used)
	assert.ErrorContains(t, err, "missing")
}
