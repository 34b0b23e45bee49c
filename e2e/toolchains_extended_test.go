//go:build extended

package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
)

// toolchainBox is a project that has the scripts of testdata/toolchains.
type toolchainBox struct{ team }

func newToolchainBox(t *testing.T, packages string) toolchainBox {
	return withScripts(newTeam(t, "[packages]\n"+packages))
}

// initialized is a project of testdata/toolchains after init.
func initialized(t *testing.T, name string) toolchainBox {
	p := team{t, testbox.Workspace(t)}
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/toolchains/"+name)))
	testbox.Must(t, exec.Command("chown", "-R", "--reference="+p.dir, p.dir))
	p.must("init")
	return withScripts(p)
}

func withScripts(p team) toolchainBox {
	t := p.t
	for _, name := range []string{"try.sh", "index_gems.rb"} {
		script, err := os.ReadFile("testdata/toolchains/" + name)
		require.NoError(t, err)
		p.write(name, string(script))
	}
	if image, store := buildImage(t, p.command("image", "--json")), (&images.Store{Engine: runEngine(t)}); image.Built {
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), image.Ref)) })
	}
	return toolchainBox{p}
}

// runWith runs a command on the default network, on a host with more variables.
func (b toolchainBox) runWith(env []string, args ...string) string {
	cmd := b.command(append([]string{"run"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	return testbox.Must(b.t, cmd)
}

func (b toolchainBox) tries(env []string, functions ...string) string {
	return b.runWith(env, append([]string{"--no-setup", "bash", "try.sh"}, functions...)...)
}

// serveSite stands in for registries with what try.sh has published. As the real ones do, they send downloads to another host.
func (b toolchainBox) serveSite(names ...string) []string {
	const storage = "storage.example"
	site := http.FileServer(http.Dir(filepath.Join(b.dir, "site")))
	return standInFor(b.t, append(names, storage), func(w http.ResponseWriter, req *http.Request) {
		assert.Contains(b.t, []string{http.MethodGet, http.MethodHead}, req.Method)
		if extension := filepath.Ext(req.URL.Path); req.Host != storage && (extension == ".zip" || extension == ".jar") {
			http.Redirect(w, req, "https://"+storage+req.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		site.ServeHTTP(w, req)
	})
}

func TestExtendedEachPackageManagerInstallsAtItsExactVersion(t *testing.T) {
	t.Parallel()
	b := newToolchainBox(t, `conda = ["nodejs=24"]`)
	assert.Equal(t, "corepack's yarn 1.22.22\naddon true", b.tries(nil, "corepack_enable", "addon"))

	for _, managers := range []string{"pnpm@9.15.0 yarn@1.22.22 bun@1.1.38", "pnpm@11.29.2", "pnpm@12.31.0 yarn@4.9.1 bun@1.5.0 npm@10.9.2"} {
		list := strings.NewReplacer(" ", `", "`, "yarn@4", "@yarnpkg/cli-dist@4").Replace(managers)
		b = newToolchainBox(t, `conda = ["nodejs=24"]`+"\n"+`npm = ["`+list+`"]`)
		want := strings.NewReplacer(" ", " true\n", "@", " ").Replace(managers) + " true"
		out := b.run("run", "-e", "MANAGERS="+managers, "bash", "try.sh", "managers")
		assert.Equal(t, want+"\n", out.Stdout, out.Stderr)
		assert.NotContains(t, out.Stderr, "--allow")
	}
	assert.Equal(t, "1.2.3 4.5.6", b.tries(nil, "runners"))
	historyHasEveryPin(t, b.must)
	assert.Contains(t, b.must("verify-pins", "--offline"), "files equal their pins")
}

func TestExtendedACondaPackageWithALinkScriptIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	p := newTeam(t, "[packages]\n")
	out := p.run("add", "conda:graphviz")
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `link script of .*graphviz.*'boxbuild add apt:graphviz'`, out.Stderr)
	assert.Equal(t, "[packages]\n", p.read("boxbuild.toml"))
}

func TestExtendedARubyProjectGoesFromInitToItsTests(t *testing.T) {
	t.Parallel()
	b := initialized(t, "ruby")
	b.tries(nil, "publish_gems")
	host := b.serveSite("rubygems.org", "*.rubygems.org")
	assert.Contains(t, b.runWith(host, "bundle", "exec", "rake", "test"), "1 runs, 1 assertions, 0 failures, 0 errors")
	assert.Equal(t, "gem 42", b.tries(host, "gem_install"))
	assert.Contains(t, b.must("verify-pins", "--offline"), "files equal their pins")
}

func TestExtendedAGradleProjectGoesFromInitToItsTests(t *testing.T) {
	t.Parallel()
	b := initialized(t, "gradle")
	b.tries(nil, "make_wrapper", "publish_gradle")
	out := b.must("run", "./gradlew", "test")
	assert.Contains(t, out, "ShopTest > price PASSED")
	assert.NotContains(t, out, "Downloading", "the box has that version")

	assert.Equal(t, "plugin applied\n403", b.tries(b.serveSite("*.gradle.org"), "downloaded_gradle"))
}
