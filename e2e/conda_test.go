package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// condaBox is a project with conda packages, on a host with a CA of its own.
type condaBox struct {
	t     *testing.T
	dir   string
	ca    string
	image builtImage
}

func newCondaBox(t *testing.T, specs ...string) *condaBox {
	testbox.Image(t)
	certs := daemons.NewCerts(t)
	b := &condaBox{t: t, dir: testbox.Workspace(t), ca: certs.CA}
	require.NoError(t, os.CopyFS(b.dir, os.DirFS("testdata/conda")))
	require.NoError(t, os.CopyFS(filepath.Join(b.dir, "certs"), os.DirFS(certs.Dir)))
	b.declare(specs...)
	return b
}

// declare locks and builds the box.
func (b *condaBox) declare(specs ...string) {
	t := b.t
	// The test's server runs in the box, and needs its key.
	const settings = "[run]\nhide = [\"!certs/*.pem\"]\n[packages]\nconda = "
	list, err := json.Marshal(specs)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "boxbuild.toml"), append([]byte(settings), list...), 0o644))
	b.must("pins", "update")
	image, store := buildImage(t, b.command("image", "--json")), &images.Store{Engine: runEngine(t)}
	b.image = image
	if image.Built {
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), image.Ref)) })
	}
}

func (b *condaBox) command(args ...string) *exec.Cmd {
	cmd := testbox.Command(b.t, args...)
	cmd.Dir, cmd.Env = b.dir, append(cmd.Env, "BOXBUILD_TRUST=1", "CONDA_SSL_VERIFY="+b.ca)
	return cmd
}

func (b *condaBox) must(args ...string) string { return testbox.Must(b.t, b.command(args...)) }

// tries runs functions of testdata/conda/try.sh in the box, with no network.
func (b *condaBox) tries(functions ...string) string {
	return b.must(append([]string{"run", "--network", "none", "sh", "try.sh"}, functions...)...)
}

func TestABoxWithACondaPythonAndNode(t *testing.T) {
	t.Parallel()
	b := newCondaBox(t, "python=3.11", "nodejs=22")

	const found = "/opt/conda/chosen/python /opt/conda/chosen/python3 /opt/conda/chosen/pip /opt/conda/chosen/node " +
		"/usr/bin/openssl /usr/bin/tput /usr/bin/clear /usr/local/bin/git /opt/conda/bin/tclsh\n"
	assert.Equal(t, found+found+found+"extension for 3.11\npython trusts\nv22 trusts",
		b.tries("paths", "bytecode", "extension", "serve", "python_tls", "node_tls"))
	historyHasEveryPin(t, b.must)
	assert.Regexp(t, `npm:semver@\d`, b.must("history", "--with", "npm:semver"), "npm's own, which no lock names")

	t.Run("the host's npm registry", func(t *testing.T) { npmKeepsTheHostsRegistryOutOfTheLock(t, b.image.Ref) })
	t.Run("a private npm scope", func(t *testing.T) { npmInstallsAPrivateScopeAndCannotPublish(t, b.image.Ref) })

	assert.Contains(t, b.must("verify-pins", "--offline"), "files equal their pins")
	spoiled := spoiledFrom(t, b.image.Ref, `cd /opt/conda; echo >>bin/python3.11; echo >>bin/pip; ln -s ../bin/openssl chosen/`)
	out := testbox.Run(t, b.command("verify-pins", "--offline", "--image", spoiled))
	assert.Equal(t, 1, out.Code, out.Stderr)
	for _, finding := range []string{`conda python .*/bin/python3.11\n`, `conda pip .*/bin/pip\n`, `/opt/conda/chosen/openssl\n`} {
		assert.Regexp(t, finding, out.Stdout)
	}

	sbom := filepath.Join(t.TempDir(), "sbom.json")
	b.must("image", "--offline", "--sbom", sbom)
	listed, err := os.ReadFile(sbom)
	require.NoError(t, err)
	assert.Regexp(t, `pkg:conda/nodejs@22\.`, string(listed))
}
