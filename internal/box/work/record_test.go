package work

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sample = "testdata/format-1.json"

func readContent(t *testing.T, content []byte) (*record, error) {
	file := filepath.Join(t.TempDir(), "record.json")
	require.NoError(t, os.WriteFile(file, content, 0o600))
	return read(file)
}

func TestEachFormatOpensWhole(t *testing.T) {
	for _, file := range []string{sample, "testdata/format-2.json", "testdata/format-3.json"} {
		r, err := read(file)
		require.NoError(t, err)
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		written, err := json.Marshal(r)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(written))
		assert.Equal(t, "boxbuild-clone-v1-k7f3q2m5x4c6z2ab", r.volume())
	}

	_, err := readContent(t, []byte(`{"version": 4, "id": []}`))
	assert.ErrorContains(t, err, "newer boxbuild")
	_, err = readContent(t, []byte(`{"version": 1, "id": "k7f3`))
	assert.ErrorContains(t, err, "is damaged")
}

func FuzzARecordNamesOnlyItsOwnVolume(f *testing.F) {
	stored, err := os.ReadFile(sample)
	require.NoError(f, err)
	f.Add(stored)
	f.Fuzz(func(t *testing.T, content []byte) {
		if r, err := readContent(t, content); err == nil {
			require.Regexp(t, `^boxbuild-clone-v1-\w{16}$`, r.volume())
			require.NoError(t, checkName(r.Name))
		}
	})
}
