package files

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mholt/archives"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func decompressed(r io.Reader) (string, error) {
	plain, err := Decompress(r)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(plain)
	return string(data), errors.Join(err, plain.Close())
}

func TestDecompress(t *testing.T) {
	text := strings.Repeat("Package: hello\n", 100)
	for _, format := range []archives.Compression{archives.Gz{}, archives.Xz{}, archives.Bz2{}, archives.Zstd{}} {
		var packed bytes.Buffer
		w, err := format.OpenWriter(&packed)
		require.NoError(t, err)
		_, err = io.WriteString(w, text)
		require.NoError(t, errors.Join(err, w.Close()))

		got, err := decompressed(iotest.OneByteReader(bytes.NewReader(packed.Bytes())))
		require.NoError(t, err, format.Extension())
		assert.Equal(t, text, got, format.Extension())

		_, err = decompressed(io.LimitReader(&packed, int64(packed.Len()-5)))
		assert.Error(t, err, "%s, cut short", format.Extension())
	}
	for _, plain := range []string{"", "x", text} {
		got, err := decompressed(strings.NewReader(plain))
		require.NoError(t, err)
		assert.Equal(t, plain, got)
	}
	_, err := decompressed(iotest.TimeoutReader(strings.NewReader("short")))
	assert.ErrorIs(t, err, iotest.ErrTimeout)
}
