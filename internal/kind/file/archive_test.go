package file

import (
	"archive/tar"
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
)

func FuzzExtract(f *testing.F) {
	f.Add([]byte("PK\x03\x04"), "tool")
	f.Add([]byte("\x1f\x8b"), "../x")
	f.Fuzz(func(t *testing.T, data []byte, member string) {
		_, _ = extract(fetch.InMemory(data).SectionReader, member)

		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, name := range []string{"a/tool", "b/tool", "./tool", "c/tool"} {
			body := append([]byte(name), data...)
			require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(body))}))
			_, err := w.Write(body)
			require.NoError(t, err)
		}
		got, err := extract(fetch.InMemory(archive.Bytes()).SectionReader, "tool")
		require.NoError(t, err)
		require.Equal(t, append([]byte("./tool"), data...), got, "a whole path wins")
	})
}

func TestOnlyTextLosesItsCarriageReturns(t *testing.T) {
	for saved, want := range map[string]string{
		"a\r\nb\n": "a\nb\n", "caf\xe9\r\n": "caf\xe9\n", "\x00\r\n": "\x00\r\n", "a\rb\r\n": "a\rb\r\n", "\x89PNG\r\n\x1a\n": "\x89PNG\r\n\x1a\n",
	} {
		require.Equal(t, want, string(kind.Portable([]byte(saved))))
	}
}
