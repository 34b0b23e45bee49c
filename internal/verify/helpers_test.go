package verify

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

func TestMain(m *testing.M) { testbox.Main(m) }

// A member is one entry of a layer that a test writes.
type member struct {
	tar.Header
	content string
}

func file(p, content string) member {
	return member{tar.Header{Name: p, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(content))}, content}
}

func program(p, content string) member { return file(p, content).mode(0o755) }

func folder(p string) member {
	return member{Header: tar.Header{Name: p, Typeflag: tar.TypeDir, Mode: 0o755}}
}

func symlink(p, target string) member {
	return member{Header: tar.Header{Name: p, Typeflag: tar.TypeSymlink, Mode: 0o777, Linkname: target}}
}

// hardlink also gives an existing file a new mode or owner, without its content.
func hardlink(p, target string) member {
	return member{Header: tar.Header{Name: p, Typeflag: tar.TypeLink, Mode: 0o755, Linkname: target}}
}

func whiteout(p string) member {
	i := strings.LastIndex(p, "/") + 1
	return file(p[:i]+whiteoutPrefix+p[i:], "")
}

func (m member) mode(mode int64) member {
	m.Mode = mode
	return m
}

func (m member) ownedBy(uid int) member {
	m.Uid = uid
	return m
}

func (m member) xattr(name string) member {
	m.PAXRecords = map[string]string{"SCHILY.xattr." + name: "y"}
	return m
}

func tarOf(t testing.TB, members ...member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		m.Name = strings.TrimPrefix(m.Name, "/")
		require.NoError(t, w.WriteHeader(&m.Header))
		_, err := io.WriteString(w, m.content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

func layerOf(t testing.TB, members ...member) *layer {
	l, err := listLayer(bytes.NewReader(tarOf(t, members...)))
	require.NoError(t, err)
	return l
}

// named gives each difference as "kind pin path".
func named(differences []Difference) []string {
	var all []string
	for _, d := range differences {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s", d.Kind, d.Pin, d.Path)))
	}
	return all
}

func inputsOf(box pins.Box) (inputs []fetch.Input) {
	for _, a := range box.Artifacts() {
		inputs = append(inputs, all.Of(a).Input(a))
	}
	return inputs
}
