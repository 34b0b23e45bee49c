package main

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func write(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// channel has versions 1 and 2 of the package "tool", whose one file names its version and its prefix.
func channel(t *testing.T) string {
	dir, records := t.TempDir(), map[string]json.RawMessage{}
	write(t, filepath.Join(dir, map[string]string{"amd64": "linux-64", "arm64": "linux-aarch64"}[runtime.GOARCH], "repodata.json"), "{}")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "noarch"), 0o755))
	for _, version := range []string{"1", "2"} {
		tree, file := t.TempDir(), "tool-"+version+"-0.tar.bz2"
		fields := fmt.Sprintf(`"name": "tool", "version": %q, "build": "0", "build_number": 0, "subdir": "noarch", "noarch": "generic"`, version)
		write(t, tree+"/info/index.json", "{"+fields+"}")
		write(t, tree+"/info/paths.json", `{"paths_version": 1, "paths": [{"_path": "tool", "path_type": "hardlink", "file_mode": "text", "prefix_placeholder": "/PREFIX"}]}`)
		write(t, tree+"/tool", version+" in /PREFIX")
		pack := exec.Command("python3", "-m", "tarfile", "-c", filepath.Join(dir, "noarch", file), "info", "tool")
		pack.Dir = tree
		testbox.Must(t, pack)
		archive, err := os.ReadFile(filepath.Join(dir, "noarch", file))
		require.NoError(t, err)
		records[file] = fmt.Appendf(nil, `{%s, "sha256": "%x"}`, fields, sha256.Sum256(archive))
	}
	index, err := json.Marshal(map[string]any{"packages": records})
	require.NoError(t, err)
	write(t, dir+"/noarch/repodata.json", string(index))
	return dir
}

func TestAToolComesFromTheMachinesMirrorWholeOrNotAtAll(t *testing.T) {
	testbox.Long(t)
	packages, settings := channel(t), t.TempDir()
	mirror := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		assert.True(t, strings.HasPrefix(r.URL.Path, "/conda-forge/"), r.URL.Path)
		http.StripPrefix("/conda-forge", http.FileServer(http.Dir(packages))).ServeHTTP(w, r)
	}))
	certs := daemons.NewCerts(t)
	pair, err := tls.LoadX509KeyPair(certs.ServerCert, certs.ServerKey)
	require.NoError(t, err)
	mirror.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	mirror.StartTLS()
	defer mirror.Close()
	write(t, settings+"/condarc", fmt.Sprintf("channel_alias: https://me:s3cret@%s\nchannels: [other]\nssl_verify: %s\n", mirror.Listener.Addr(), certs.CA))

	prefix := filepath.Join(t.TempDir(), "tools")
	setUp := func(spec string) testbox.Outcome {
		cmd := exec.Command("sh", "-ec", `. scripts/lib.sh; from_conda_forge "$@"`, "sh", prefix, spec)
		cmd.Dir, cmd.Env = testbox.Root(t), append(os.Environ(), "CONDARC="+settings+"/condarc", "BOXBUILD_CONDA_MIRROR=")
		out := testbox.Run(t, cmd)
		assert.NotContains(t, out.Stderr, "s3cret")
		return out
	}
	requireInstalled := func(version string) {
		t.Helper()
		content, err := os.ReadFile(prefix + "/tool")
		require.NoError(t, err)
		require.Equal(t, version+" in "+prefix, string(content))
	}

	write(t, prefix+"/half-made", "")
	out := setUp("tool=1")
	require.Zero(t, out.Code, out.Stderr)
	requireInstalled("1")
	assert.NoFileExists(t, prefix+"/half-made")
	assert.Equal(t, testbox.Outcome{}, setUp("tool=1"), "nothing is missing")

	second := packages + "/noarch/tool-2-0.tar.bz2"
	require.NoError(t, os.Rename(second, second+".away"))
	out = setUp("tool=2")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "tool-2-0.tar.bz2")
	requireInstalled("1")

	require.NoError(t, os.Rename(second+".away", second))
	out = setUp("tool=2")
	require.Zero(t, out.Code, out.Stderr)
	requireInstalled("2")
	left, err := os.ReadDir(filepath.Dir(prefix))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
