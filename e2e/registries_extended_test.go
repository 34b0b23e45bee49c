//go:build extended

package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
)

// imageWith builds a project's box, for as long as the test runs.
func imageWith(t *testing.T, packages string) string {
	image, store := buildImage(t, newTeam(t, "[packages]\n"+packages).command("image", "--json")), &images.Store{Engine: runEngine(t)}
	if image.Built {
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), image.Ref)) })
	}
	return image.Ref
}

// installs runs testdata/registries/install.sh with no flag about the network, and returns the workspace.
func installs(t *testing.T, image string, env []string, from string, tools ...string) string {
	script, err := os.ReadFile("testdata/registries/install.sh")
	require.NoError(t, err)
	dir := filledWorkspace(t, map[string]string{"install.sh": string(script), "boxbuild.toml": ""})
	cmd := runIn(t, dir, "--image", image, "sh", "-c", `bash install.sh "$@" && `+showSettings, "-", from)
	cmd.Args, cmd.Env = append(cmd.Args, tools...), append(cmd.Env, env...)
	out := testbox.Run(t, cmd)
	require.True(t, strings.HasPrefix(out.Stdout, strings.Join(tools, "\n")+"\n"), "%.100s\n%s", out.Stdout, out.Stderr)
	assert.Contains(t, out.Stdout, "BOXBUILD_NETWORK=allowlist")
	assert.NotContains(t, out.Stderr, "refused")
	assertNoLogin(t, out.Stdout)
	assert.NotContains(t, out.Stdout+out.Stderr, mirrorToken)
	return dir
}

func TestExtendedEveryToolchainInstallsWithNoFlag(t *testing.T) {
	image := imageWith(t, `conda = ["go", "rust", "nodejs=22", "pnpm", "yarn=4", "maven", "gradle", "ruby"]
npm = ["bun"]`)
	t.Run("from the usual registries", func(t *testing.T) {
		installs(t, image, nil, "public", "pip", "uv", "npm", "pnpm", "yarn", "yarn1", "nyc", "go", "cargo", "maven", "gradle")
	})
	t.Run("from the host's mirrors", func(t *testing.T) {
		address, env := companyHost(t)
		dir := installs(t, image, env, "mirror", "pip", "uv", "npm", "npm_config", "pnpm", "yarn", "bun", "go", "cargo", "maven", "bundler")
		for _, lock := range []string{"npm/package-lock.json", "pnpm/pnpm-lock.yaml", "yarn/yarn.lock", "go/go.sum", "cargo/Cargo.lock", "bundler/Gemfile.lock"} {
			text, err := os.ReadFile(filepath.Join(dir, lock))
			require.NoError(t, err)
			assert.Contains(t, string(text), "alpha", lock)
			assert.NotContains(t, string(text), address, lock)
		}
	})
}

func TestExtendedMavenFromAptInstallsWithNoFlag(t *testing.T) {
	image := imageWith(t, `apt = ["maven"]`)
	installs(t, image, nil, "public", "maven")
	_, env := companyHost(t)
	installs(t, image, env, "mirror", "maven")
}

// companyHost returns a mirror's address, and the environment of a user whose tools all log in there.
func companyHost(t *testing.T) (address string, env []string) {
	mux := http.NewServeMux()
	server := privateRegistry(t, mux)
	ca := startTLS(t, server)
	pythonIndex(t, mux, mirrorToken+"/python", "the mirror", false)
	npmRegistry(t, mux, mirrorToken+"/npm", "@team/alpha")
	for path, content := range mirroredFiles(t, server.URL+"/"+mirrorToken) {
		mux.HandleFunc("/"+mirrorToken+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
	}
	address, home := strings.TrimPrefix(server.URL, "https://"), t.TempDir()
	fill := strings.NewReplacer("ADDRESS", address+"/"+mirrorToken, "PASSWORD", registryPassword)
	for name, content := range map[string]string{
		".config/pip/pip.conf":    "[global]\nindex-url = https://ADDRESS/python/simple",
		".netrc":                  "machine localhost login me password PASSWORD",
		".npmrc":                  "registry=https://ADDRESS/npm/\n//ADDRESS/npm/:_authToken=PASSWORD",
		".config/go/env":          "GOPROXY=https://ADDRESS/go\nGONOSUMDB=example.com",
		".cargo/config.toml":      "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+https://ADDRESS/cargo/index/'",
		".cargo/credentials.toml": "registries.ours.token = 'Bearer PASSWORD'",
		".bundle/config":          "BUNDLE_MIRROR__ALL: https://me:PASSWORD@ADDRESS/ruby",
		".m2/settings.xml": `<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>https://ADDRESS/maven</url></mirror></mirrors>
			<servers><server><id>ours</id><username>me</username><password>PASSWORD</password></server></servers></settings>`,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(fill.Replace(content)), 0o600))
	}
	env = []string{"HOME=" + home, "NODE_EXTRA_CA_CERTS=" + ca}
	for _, name := range []string{"XDG_CONFIG_HOME", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", "GOPROXY", "GOENV", "CARGO_HOME"} {
		env = append(env, name+"=")
	}
	return address, env
}

// mirroredFiles are the package alpha as Go, cargo, Maven and Bundler ask for it, by their paths.
func mirroredFiles(t *testing.T, origin string) map[string]string {
	const module = "module example.com/alpha\n"
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for name, content := range map[string]string{"go.mod": module, "alpha.go": "package alpha\n"} {
		w, err := archive.Create("example.com/alpha@v1.0.0/" + name)
		require.NoError(t, err)
		_, err = io.WriteString(w, content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	crate := tarballOf(t, "alpha-1.0.0/Cargo.toml", "[package]\nname = 'alpha'\nversion = '1.0.0'\n", "alpha-1.0.0/src/lib.rs", "")
	return map[string]string{
		"/go/example.com/alpha/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/go/example.com/alpha/@v/v1.0.0.mod":  module,
		"/go/example.com/alpha/@v/v1.0.0.zip":  zipped.String(),

		"/cargo/index/config.json":           `{"dl": "` + origin + `/cargo/crates", "auth-required": true}`,
		"/cargo/index/al/ph/alpha":           fmt.Sprintf(`{"name": "alpha", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, sha256.Sum256(crate)),
		"/cargo/crates/alpha/1.0.0/download": string(crate),

		"/maven/com/example/alpha/1/alpha-1.pom": `<project><modelVersion>4.0.0</modelVersion>
			<groupId>com.example</groupId><artifactId>alpha</artifactId><version>1</version><packaging>pom</packaging></project>`,

		"/ruby/versions":   "---\nalpha 1.0.0 0\n",
		"/ruby/info/alpha": "---\n1.0.0 |\n",
	}
}
