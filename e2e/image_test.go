package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
)

type builtImage struct {
	Ref, ConfigDigest string
	DiffIDs, Drift    []string
	Built             bool
	progress          string
}

func imageCommand(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := testbox.Command(t, append([]string{"image", "--json", "--progress", "plain"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

func buildImage(t *testing.T, cmd *exec.Cmd) (image builtImage) {
	t.Helper()
	out := testbox.Run(t, cmd)
	require.Zero(t, out.Code, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &image))
	image.progress = out.Stderr
	return image
}

// buildVariant builds on the machine's daemons, and removes the image afterwards.
func buildVariant(t *testing.T, args ...string) builtImage {
	t.Helper()
	testbox.Image(t)
	store := &images.Store{Engine: runEngine(t)}
	image := buildImage(t, imageCommand(t, nil, args...))
	if image.Built {
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), image.Ref)) })
	}
	return image
}

func TestImageDoesNothingWhenItIsThere(t *testing.T) {
	t.Parallel()
	ref := testbox.Image(t)
	out := testbox.Run(t, testbox.Command(t, "image", "--addr", "unix://"+t.TempDir()+"/no-builder.sock"))
	assert.Equal(t, testbox.Outcome{Stdout: ref + "\n"}, out)

	image := buildImage(t, imageCommand(t, nil))
	assert.False(t, image.Built)
	assert.NoError(t, digest.Digest(image.ConfigDigest).Validate())
	assert.Empty(t, image.Drift)
}

func TestImageIsWhole(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	report := runReport(t, runIn(t, testbox.Workspace(t)), `
		echo "audit=$(dpkg --audit)"
		echo "unconfigured=$(dpkg-query -Wf '${db:Status-Status}\n' | sort -u)"
		echo "scripts=$(readlink /etc/alternatives/cc) $(ls /usr/lib/python3.13/__pycache__/os.*)"
		echo "times=$(find /usr /opt /home /var/lib/dpkg -xdev -type f ! -name docker-init ! -name boxbuild-host.crt -printf '%T@\n' | sort -u)"
		echo "pip=$(/opt/devtools/bin/pip check 2>&1)"
		echo "bytecode=$(ls /opt/devtools/lib/*/site-packages/_pytest/__pycache__/main.*.pyc | wc -l)"
		echo "changed=$(dpkg --verify 2>/dev/null | grep -v '^missing')"
		echo "uncompiled=$(/opt/devtools/bin/python -c 'import IPython.terminal.ipapp, ipython_pygments_lexers, mypy.main, os, pytest, sys, xdist.plugin
print(*[m.__name__ for m in sys.modules.values() if getattr(m, "__cached__", None) and not os.path.exists(m.__cached__)])')"
		cd /tmp
		echo '#include <Python.h>
			static struct PyModuleDef m = {PyModuleDef_HEAD_INIT, "ext"};
			PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&m); }' >ext.c
		cc -shared -fPIC -flto $(python3-config --includes) -o ext.so ext.c
		echo "extension=$(python3 -c 'import ext; print(ext.__name__)')"
		echo '#include <iostream>
			int main() { std::cout << "sane"; }' >main.cc
		c++ -fsanitize=undefined -o main main.cc
		echo "program=$(./main)"`)
	assert.Equal(t, map[string]string{
		"audit":        "",
		"unconfigured": "installed",
		"scripts":      "/usr/bin/gcc /usr/lib/python3.13/__pycache__/os.cpython-313.pyc",
		"times":        "1767225600.0000000000",
		"pip":          "No broken requirements found.",
		"bytecode":     "1",
		"changed":      "",
		"uncompiled":   "",
		"extension":    "ext",
		"program":      "sane",
	}, report)
}

// It runs alone, since BuildKit shows a build the log of each step that it shares with one in progress.
func TestImageWithAnotherHarnessSendsOnlyItsLayer(t *testing.T) {
	testbox.Image(t)
	pinned := buildImage(t, imageCommand(t, nil))
	harness, word := t.TempDir(), rand.Text()
	script := "mkdir -p ~/.config/opencode/backup-$(date +%s%N)\necho " + word + " >~/.config/opencode/AGENTS.md\n"
	require.NoError(t, os.WriteFile(filepath.Join(harness, "install.sh"), []byte(script), 0o644))

	image := buildVariant(t, "--harness", harness)
	assert.Regexp(t, `engine: load 1 of \d+ layers \([\d.]+kB\)`, image.progress)
	assert.NotContains(t, image.progress, "Unpacking")
	assert.Equal(t, pinned.DiffIDs[:len(pinned.DiffIDs)-1], image.DiffIDs[:len(image.DiffIDs)-1])
	assert.Equal(t, ".gitignore\nAGENTS.md\nconfig.json\n"+word,
		testbox.Must(t, runIn(t, testbox.Workspace(t), "--harness", harness, "sh", "-c", "cd ~/.config/opencode; ls -A; cat AGENTS.md")))
}

func TestImageOverride(t *testing.T) {
	t.Parallel()
	image := buildVariant(t, "--build-arg", "OPENCODE_VERSION=1.18.33")
	assert.Contains(t, image.Ref, "-drifted-")
	require.Len(t, image.Drift, 1)
	assert.Contains(t, image.Drift[0], "opencode 1.18.33 in place of")
	assert.Equal(t, "1.18.33",
		testbox.Must(t, runIn(t, testbox.Workspace(t), "--build-arg", "OPENCODE_VERSION=1.18.33", "opencode", "--version")))
}

func TestRunReusesAFallbackWithoutAsking(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	defer server.Close()
	harness := server.URL + "/harness.git#" + digest.FromString(rand.Text()).Encoded()[:40]

	refused := testbox.Run(t, imageCommand(t, nil, "--harness", harness))
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "--fallback")
	image := buildVariant(t, "--harness", harness, "--fallback")
	assert.Contains(t, image.progress, "Falling back: the starter harness")

	asked := requests.Load()
	run := testbox.Run(t, runIn(t, testbox.Workspace(t), "--harness", harness, "--fallback", "true"))
	assert.Zero(t, run.Code, run.Stderr)
	assert.Contains(t, run.Stderr, "using a drifted image")
	assert.Equal(t, asked, requests.Load())

	assert.False(t, buildImage(t, imageCommand(t, nil, "--harness", harness, "--fallback")).Built)
	assert.Greater(t, requests.Load(), asked, "image always tries the real pins")
}

func TestImageRefusesBadInput(t *testing.T) {
	t.Parallel()
	nowhere := "unix://" + t.TempDir() + "/none.sock"
	file := "--output=type=oci,dest=box.tar"
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--platform linux/riscv64", 2, "use --platform linux/amd64 or linux/arm64"},
		{"--platform linux/amd64,linux/arm64", 2, "needs --push or --output"},
		{"--box fedora", 2, "debian-13"},
		{"--push", 2, "add --tag"},
		{"--tag Not/A:Name:", 2, "is not an image's name"},
		{"--tag boxbuild:debian-13-0123456789abcdef", 2, "choose another"},
		{"--output type=local,dest=out", 2, "type=oci,dest=FILE"},
		{"--cache-to type=local,src=dir", 2, "type=local,dest=DIR"},
		{"--progress loud", 2, "auto, tty, plain, quiet"},
		{"--build-arg PYTHON=2", 2, "OPENCODE_VERSION"},
		{"--build-arg HARNESS_REF=" + strings.Repeat("a", 40), 2, "--harness pinned"},
		{"extra", 2, "boxbuild image --help"},
		{"--harness ./missing", 1, "missing"},
		{"--output type=oci,dest=no/folder/box.tar", 1, "cannot write the image to no/folder/box.tar"},
		{"", 1, "none.sock"},
		{file + " --addr " + nowhere, 1, "none.sock"},
	} {
		cmd := testbox.Command(t, append([]string{"image"}, strings.Fields(c.args)...)...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+nowhere)
		out := testbox.Run(t, cmd)
		assert.Equal(t, c.code, out.Code, c.args)
		assert.Contains(t, out.Stderr, c.says, c.args)
		assert.Empty(t, out.Stdout, c.args)
		left, err := os.ReadDir(cmd.Dir)
		require.NoError(t, err)
		assert.Empty(t, left, c.args)
	}
}
