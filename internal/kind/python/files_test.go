package python

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

var devtool = pins.Box{Python: "3.13", Pip: pins.Wheel{Name: "a"}}.Artifacts()[0]

func wheelOf(t testing.TB, files map[string]string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, err := w.Create(name)
		require.NoError(t, err)
		_, err = f.Write([]byte(files[name]))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

var sampleWheel = map[string]string{
	"a/__init__.py": "a", "a-1.dist-info/RECORD": "never read",
	"a-1.dist-info/entry_points.txt": "[console_scripts]\r\nrun = a:main\r\n# old = a:old\n[pytest11]\nplugin = a\n",
	"a-1.data/scripts/tool":          "#!pythonw -x\nbody", "a-1.data/data/share/a.1": "man", "a-1.data/platlib/b.so": "b",
}

func TestListWheel(t *testing.T) {
	wheel := wheelOf(t, sampleWheel)
	l, err := listWheel(devtool, fetch.InMemory(wheel).SectionReader)
	require.NoError(t, err)
	got := map[string]string{}
	for _, e := range l {
		got[strings.TrimPrefix(e.Path, contract.Devtools)] = fmt.Sprintf("%o %s", e.Mode, e.SHA256)
	}
	sum := func(mode, s string) string { return fmt.Sprintf("%s %x", mode, sha256.Sum256([]byte(s))) }
	const site = "/lib/python3.13/site-packages"
	assert.Equal(t, map[string]string{
		site + "/a/__init__.py": sum("644", "a"), site + "/b.so": sum("644", "b"), "/share/a.1": sum("644", "man"),
		site + "/a-1.dist-info/entry_points.txt": sum("644", sampleWheel["a-1.dist-info/entry_points.txt"]),
		"/bin/tool":                              sum("755", "#!/opt/devtools/bin/python3\nbody"),
		"/bin/run":                               "0 ",
	}, got)
}

func FuzzWheel(f *testing.F) {
	f.Add(wheelOf(f, sampleWheel))
	f.Fuzz(func(t *testing.T, data []byte) {
		if l, err := listWheel(devtool, fetch.InMemory(data).SectionReader); err == nil {
			for _, e := range l {
				require.Equal(t, e.Generated, len(e.SHA256) != 64)
			}
		}
	})
}
