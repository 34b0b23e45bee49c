package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// compile builds a program that has only boxbuild's name, its stamp and perhaps the gateway's module.
func compile(t *testing.T, goos, goarch, release, ldflags string, gateway bool) []byte {
	t.Helper()
	dir, imports := t.TempDir(), ""
	if gateway {
		imports = `import _ "` + gatewayModule + `"`
	}
	for name, content := range map[string]string{
		"go.mod":               "module boxbuild\ngo 1.26\nrequire " + gatewayModule + " v0.0.0\nreplace " + gatewayModule + " => ./roots\n",
		"roots/go.mod":         "module " + gatewayModule + "\n",
		"roots/roots.go":       "package roots\n",
		"cmd/boxbuild/main.go": "package main\n" + imports + "\nvar stamp string\nfunc main() { println(stamp) }\n",
	} {
		put(t, filepath.Join(dir, name), []byte(content))
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w -X main.stamp=boxbuild-release("+release+") "+ldflags, "-o", "out", "./cmd/boxbuild")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))
	data, err := os.ReadFile(filepath.Join(dir, "out"))
	require.NoError(t, err)
	return data
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o755))
}

func TestLinuxFindsTheBinaryOfTheSameVersion(t *testing.T) {
	mac, amd, arm := compile(t, "darwin", "arm64", "v2", "", true), compile(t, "linux", "amd64", "v2", "", true), compile(t, "linux", "arm64", "v2", "", true)
	stale, old := compile(t, "linux", "amd64", "v1", "", true), compile(t, "linux", "amd64", "v0", "", false)
	dynamic := compile(t, "linux", "amd64", "v2", "-buildmode=pie", true)
	const command, beside, libexec = "bin/boxbuild", "bin/boxbuild-linux-amd64", "libexec/boxbuild/boxbuild-linux-amd64"

	for name, c := range map[string]struct {
		files   map[string][]byte
		refusal string
	}{
		"the command":            {files: map[string][]byte{command: amd, beside: stale}},
		"make dist":              {files: map[string][]byte{command: mac, beside: amd}},
		"make install":           {files: map[string][]byte{command: arm, libexec: amd}},
		"past a stale one":       {files: map[string][]byte{command: mac, beside: stale, libexec: amd}},
		"beside a dynamic one":   {files: map[string][]byte{command: dynamic, beside: amd}},
		"a Mac's alone":          {map[string][]byte{command: mac}, "is for darwin/arm64; install boxbuild with `make install`"},
		"only a stale one":       {map[string][]byte{command: mac, libexec: stale}, "has the version v1, not v2"},
		"under the wrong name":   {map[string][]byte{command: mac, beside: arm}, "boxbuild-linux-amd64 is for linux/arm64"},
		"a download cut short":   {map[string][]byte{command: mac, beside: amd[:len(amd)-len(amd)/100]}, "boxbuild-linux-amd64 is"},
		"linked with cgo":        {map[string][]byte{command: dynamic}, "CGO_ENABLED=0 go install"},
		"from before gateways":   {map[string][]byte{command: old}, "too old"},
		"a script of that name":  {map[string][]byte{command: []byte("#!/bin/sh\n")}, "is not a boxbuild binary"},
		"no command on the PATH": {nil, "Options.GatewayProgram"},
	} {
		t.Run(name, func(t *testing.T) {
			prefix, links := t.TempDir(), t.TempDir()
			for path, data := range c.files {
				put(t, filepath.Join(prefix, path), data)
			}
			require.NoError(t, os.Symlink(filepath.Join(prefix, command), filepath.Join(links, "boxbuild")))
			t.Setenv("PATH", links)
			for _, named := range []string{"", filepath.Join(prefix, command)} {
				found, err := Linux(named, "amd64")
				if c.refusal != "" {
					assert.ErrorContains(t, err, c.refusal)
				} else if assert.NoError(t, err) {
					assert.True(t, string(found) == string(amd), "it is another binary")
				}
			}
		})
	}
}
