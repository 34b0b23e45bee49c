package conda

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mholt/archives"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

const builtAt = "/opt/anaconda1anaconda2anaconda3"

type member struct {
	name, content string
	// mode is the file_mode of a file that has the placeholder.
	mode string
	kind byte
}

// pack makes a package in the format that its file's name says.
func pack(t testing.TB, file string, members ...member) []byte {
	var paths []placeholder
	for _, m := range members {
		paths = append(paths, placeholder{Path: m.name, Mode: m.mode})
		if m.mode != "" {
			paths[len(paths)-1].Text = builtAt
		}
	}
	index, err := json.Marshal(map[string]any{"paths": paths})
	require.NoError(t, err)
	info := []member{{name: "info/paths.json", content: string(index)}}
	write := func(to io.Writer, format archives.Compressor, members []member) {
		packed, err := format.OpenWriter(to)
		require.NoError(t, err)
		w := tar.NewWriter(packed)
		for _, m := range members {
			h := &tar.Header{Name: m.name, Typeflag: m.kind, Mode: 0o664, Size: int64(len(m.content))}
			if strings.HasPrefix(m.name, "bin/") {
				h.Mode = 0o4775
			}
			if m.kind != 0 {
				h.Size, h.Linkname = 0, m.content
			}
			require.NoError(t, w.WriteHeader(h))
			_, err := io.WriteString(w, m.content[:h.Size])
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		require.NoError(t, packed.Close())
	}
	var out bytes.Buffer
	if !strings.HasSuffix(file, ".conda") {
		write(&out, archives.Bz2{}, append(members, info...))
		return out.Bytes()
	}
	outer := zip.NewWriter(&out)
	for part, members := range map[string][]member{"info": info, "pkg": members} {
		w, err := outer.Create(part + "-tool-1-0.tar.zst")
		require.NoError(t, err)
		write(w, archives.Zstd{}, members)
	}
	require.NoError(t, outer.Close())
	return out.Bytes()
}

// install runs the build step's script on a chosen package, and returns the root that it wrote.
func install(t *testing.T, file string, data []byte) (root, output string, err error) {
	root, err = filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	input := filepath.Join(t.TempDir(), "tool.hash"+filepath.Ext(file))
	require.NoError(t, os.WriteFile(input, data, 0o644))
	cmd := exec.Command("python3", "../../../llb/steps/install_conda.py", "--chosen", "tool", root, input)
	cmd.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", contract.Epoch))
	out, err := cmd.CombinedOutput()
	return root, string(out), err
}

func listOf(file string, data []byte) ([]listing.Entry, error) {
	a := pins.Artifact{File: file, Dest: contract.Conda, Group: pins.CondaChosen}
	return list(a, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestTheListIsWhatTheStepInstalls(t *testing.T) {
	members := []member{
		{name: "bin/tool", content: "a\x00" + builtAt + "/a:" + builtAt + "/b\x00z", mode: "binary"},
		{name: "bin/script", content: "#!" + builtAt + "/bin/tool\n", mode: "text"},
		{name: "bin/soft", content: "tool", kind: tar.TypeSymlink},
		{name: "bin/hard", content: "bin/tool", kind: tar.TypeLink},
		{name: "share/untouched", content: builtAt},
		{name: "lib/a.pyc", content: "\xa7\r\r\n\x00\x00\x00\x00timesizecode"},
		{name: "lib/hashed.pyc", content: "\xa7\r\r\n\x01\x00\x00\x00hashhashcode"},
		{name: "lib/jvm/lib/security/cacerts"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		m := member{name: fmt.Sprint("share/", i), mode: []string{"text", "binary"}[i%2]}
		for range random.IntN(9) {
			m.content += []string{builtAt, builtAt[:9], "\x00", "\n", "x"}[random.IntN(5)]
		}
		members = append(members, m)
	}
	for _, file := range []string{"tool-1-0.conda", "tool-1-0.tar.bz2"} {
		data := pack(t, file, members...)
		root, output, err := install(t, file, data)
		require.NoError(t, err, output)
		contents := map[string]string{}
		var installed []listing.Entry
		require.NoError(t, filepath.Walk(root, func(name string, stat fs.FileInfo, err error) error {
			if err != nil || stat.IsDir() {
				return err
			}
			e := listing.Entry{Path: strings.TrimPrefix(name, root), Type: tar.TypeSymlink}
			if e.Link, err = os.Readlink(name); err != nil {
				var content []byte
				content, err = os.ReadFile(name)
				e.Type, e.Mode, e.SHA256 = tar.TypeReg, int64(stat.Mode()), fmt.Sprintf("%x", sha256.Sum256(content))
				contents[e.Path] = string(content)
			}
			installed = append(installed, e)
			return err
		}))
		listed, err := listOf(file, data)
		require.NoError(t, err)
		assert.ElementsMatch(t, installed, listed)
		assert.Equal(t, "a\x00/opt/conda/a:/opt/conda/b"+strings.Repeat("\x00", 45)+"z", contents["/opt/conda/bin/tool"])
		assert.Equal(t, "#!/opt/conda/bin/tool\n", contents["/opt/conda/bin/script"])
		assert.Equal(t, builtAt, contents["/opt/conda/share/untouched"])
	}
}

func TestTheStepRefusesByName(t *testing.T) {
	for want, members := range map[string][]member{
		"script bin/.tool-post-link.sh": {{name: "bin/.tool-post-link.sh"}},
		"up lies outside":               {{name: "../up"}},
		"through lies outside":          {{name: "lib", content: "..", kind: tar.TypeSymlink}, {name: "lib/through"}},
	} {
		_, output, err := install(t, "a.conda", pack(t, "a.conda", members...))
		require.Error(t, err, want)
		assert.Contains(t, output, "cannot install the conda package tool: ")
		assert.Contains(t, output, want)
	}
}

func FuzzAListStaysInThePrefix(f *testing.F) {
	f.Add(pack(f, "a.conda", member{name: "bin/a", content: builtAt, mode: "binary"}), true)
	f.Add(pack(f, "a.tar.bz2", member{name: "../a"}), false)
	f.Fuzz(func(t *testing.T, data []byte, zipped bool) {
		entries, _ := listOf(map[bool]string{true: "a.conda", false: "a.tar.bz2"}[zipped], data)
		for _, e := range entries {
			assert.True(t, strings.HasPrefix(e.Path+"/", contract.Conda+"/"), e.Path)
		}
	})
}
