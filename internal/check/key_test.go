package check

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
)

const (
	usersKey  = "the-users-own-key"
	othersKey = "sk-0123456789abcdefghijklmn"
)

func tarOf(t *testing.T, name, content string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
	_, err := w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

func TestKeyIsFoundWhereverAnEngineSavesIt(t *testing.T) {
	layer := tarOf(t, "etc/leak", strings.Repeat("x", 1<<20)+usersKey)
	var gzipped bytes.Buffer
	gz := gzip.NewWriter(&gzipped)
	_, err := gz.Write([]byte(layer))
	require.NoError(t, err)
	require.NoError(t, gz.Close())
	zst, err := zstd.NewWriter(nil)
	require.NoError(t, err)

	const inLayer, inConfig = "/etc/leak of a layer", "the image's config or history"
	for name, c := range map[string]struct{ blob, want string }{
		"plain":           {layer, inLayer},
		"gzip":            {gzipped.String(), inLayer},
		"zstd":            {string(zst.EncodeAll([]byte(layer), nil)), inLayer},
		"history":         {`{"history":[{"created_by":"OPENCODE_API_KEY=\"` + othersKey + `\" make"}]}`, inConfig},
		"another's key":   {tarOf(t, "etc/leak", "export OPENCODE_API_KEY='"+othersKey+"'"), inLayer},
		"placeholder":     {tarOf(t, "README", "OPENCODE_API_KEY=sk-your-key-goes-right-here"), ""},
		"Anthropic's":     {tarOf(t, "etc/leak", "ANTHROPIC_API_KEY=sk-ant-api03-"+strings.Repeat("a1_B-", 19)), inLayer},
		"Google's":        {tarOf(t, "etc/leak", `{"GEMINI_API_KEY": "AIza`+strings.Repeat("a1_B-", 7)+`"}`), inLayer},
		"after a mention": {tarOf(t, "etc/leak", "# Set OPENAI_API_KEY.\nOPENAI_API_KEY="+othersKey), inLayer},
		"empty":           {"", ""},
	} {
		where, err := (&keySearch{keys: [][]byte{[]byte("a-key-that-is-nowhere"), []byte(usersKey)}}).image(strings.NewReader(tarOf(t, "blob", c.blob)))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, where, name)
	}

	_, err = (&keySearch{}).image(strings.NewReader(tarOf(t, "blob", layer)[:4096]))
	assert.Error(t, err, "an image that was cut short is not a clean one")
}

func TestAnImageIsCleanOnlyIfEachLayerWasSaved(t *testing.T) {
	padded, other := tarOf(t, "a", "saved")+strings.Repeat("\x00", 1<<16), tarOf(t, "b", "left out")
	for layer, want := range map[string]error{padded: nil, other: engine.ErrPartialExport} {
		_, err := (&keySearch{unread: []string{digest.FromString(layer).String()}}).image(strings.NewReader(tarOf(t, "blob", padded)))
		assert.Equal(t, want, err)
	}
}

func FuzzKeyIsFoundAcrossReads(f *testing.F) {
	f.Add("", "")
	f.Add(strings.Repeat("OPENCODE_API_KEY", 20), "\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, leak := range []string{usersKey, "OPENCODE_API_KEY=" + othersKey, `OPENROUTER_API_KEY\" : \"sk-or-v1-` + strings.Repeat("0f", 32)} {
			found, err := (&keySearch{keys: [][]byte{[]byte("a-key-that-is-nowhere"), []byte(usersKey)}}).in(iotest.OneByteReader(strings.NewReader(before + leak + after)))
			require.NoError(t, err)
			assert.True(t, found)
		}
	})
}
