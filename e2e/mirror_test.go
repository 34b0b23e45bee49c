package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// mirrorToken is in the path of the company's index, as some hosted ones have it.
const mirrorToken = "t0ken-of-the-host"

// wheelOf returns a package whose module and command print where it came from.
func wheelOf(t *testing.T, name, origin string) []byte {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for _, file := range [][2]string{
		{name + ".py", fmt.Sprintf("def main():\n    print(%q)\n", name+" from "+origin)},
		{name + "-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1\n"},
		{name + "-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
		{name + "-1.dist-info/entry_points.txt", "[console_scripts]\n" + name + " = " + name + ":main\n"},
		{name + "-1.dist-info/RECORD", ""},
	} {
		w, err := archive.Create(file[0])
		require.NoError(t, err)
		_, err = w.Write([]byte(file[1]))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return wheel.Bytes()
}

// pythonIndex serves a simple index (PEP 503) at /PREFIX/simple. With pypisPaths, its
// files lie as PyPI's do, except those of the package "private".
func pythonIndex(t *testing.T, mux *http.ServeMux, prefix, origin string, pypisPaths bool) {
	for _, name := range []string{"pip", "alpha", "beta", "private"} {
		wheel, folder := wheelOf(t, name, origin), "files/"+name
		sum := fmt.Sprintf("%x", sha256.Sum256(wheel))
		if pypisPaths && name != "private" {
			folder = "packages/" + sum[:2] + "/" + sum[2:4] + "/" + sum[4:]
		}
		file := name + "-1-py3-none-any.whl"
		mux.HandleFunc("/"+prefix+"/simple/"+name+"/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprintf(w, `<a href="../../%s/%s#sha256=%s">%[2]s</a>`, folder, file, sum)
		})
		mux.HandleFunc("/"+prefix+"/"+folder+"/"+file, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(wheel) })
	}
}

// Each box reaches the test's server and nothing else.
func TestUVKeepsTheHostsIndexOutOfTheProject(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	pythonIndex(t, mux, mirrorToken, "the mirror", true)
	pythonIndex(t, mux, mirrorToken+"/repacked", "the mirror", false)
	pythonIndex(t, mux, "own", "its own", false)
	server := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != "pa55word" && strings.Contains(req.URL.Path, mirrorToken) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, req)
	})
	address := strings.Replace(server.URL, "//", "//me:pa55word@", 1) + "/" + mirrorToken
	script, err := os.ReadFile("testdata/mirror/uv.sh")
	require.NoError(t, err)
	for function, index := range map[string]string{"mirror": address, "own_index": address, "named_mirror": address, "other_paths": address + "/repacked"} {
		t.Run(function, func(t *testing.T) {
			cmd := egressRun(t, testbox.Workspace(t), "-e", "UV_HTTP_RETRIES=0", "--allow", "GET "+egressName(server.Listener)+"/own/**",
				"bash", "-c", string(script), function, "http://"+egressName(server.Listener), mirrorToken)
			cmd.Env = append(cmd.Env, "PIP_INDEX_URL="+index+"/simple")
			assert.True(t, strings.HasSuffix(testbox.Must(t, cmd), "all is well"))
		})
	}
}

// tarballOf takes each file's name and then its content.
func tarballOf(t *testing.T, files ...string) []byte {
	var tarball bytes.Buffer
	packed := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(packed)
	for file := range slices.Chunk(files, 2) {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1]))}))
		_, err := archive.Write([]byte(file[1]))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, packed.Close())
	return tarball.Bytes()
}

// npmRegistry serves packages at /PREFIX, in the form of npm's package metadata.
func npmRegistry(t *testing.T, mux *http.ServeMux, prefix string, names ...string) {
	for _, name := range names {
		tarball := tarballOf(t, "package/package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0", "description": %q}`, name, prefix))
		sum, file := sha512.Sum512(tarball), "/"+prefix+"/"+name+"/-/"+path.Base(name)+"-1.0.0.tgz"
		metadata := func(w http.ResponseWriter, req *http.Request) {
			_, _ = fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0",
				"dist": {"tarball": "%s://%s%s", "integrity": "sha512-%s"}}}}`,
				name, scheme(req), req.Host, file, base64.StdEncoding.EncodeToString(sum[:]))
		}
		mux.HandleFunc("/"+prefix+"/"+url.PathEscape(name), metadata)
		mux.HandleFunc(file, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(tarball) })
	}
}

func scheme(req *http.Request) string {
	if req.TLS != nil {
		return "https"
	}
	return "http"
}

func npmKeepsTheHostsRegistryOutOfTheLock(t *testing.T, image string) {
	mux := http.NewServeMux()
	npmRegistry(t, mux, mirrorToken, "alpha", "beta")
	npmRegistry(t, mux, "own", "alpha")
	name := egressName(egressServer(t, mux.ServeHTTP).Listener)
	script, err := os.ReadFile("testdata/mirror/npm.sh")
	require.NoError(t, err)
	// An .npmrc that git does not track is hidden.
	dir := filledWorkspace(t, map[string]string{"own/.npmrc": "registry=http://" + name + "/own\n"})
	testbox.Must(t, exec.Command("sh", "-ec", `cd "$0"; git -c safe.directory='*' init -q; git -c safe.directory='*' add .; chown -R --reference=. .`, dir))
	cmd := egressRun(t, dir, "--image", image, "--allow", name, "bash", "-c", string(script), "-", "http://"+name, mirrorToken)
	cmd.Env = append(cmd.Env, "NPM_CONFIG_REGISTRY=http://"+name+"/"+mirrorToken)
	assert.True(t, strings.HasSuffix(testbox.Must(t, cmd), "all is well"))
}
