//go:build extended

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestExtendedAPresetHasTheDataOfTheRelease(t *testing.T) {
	t.Parallel()
	p := newUpgrader(t).project(t, "presets")
	p.env = []string{"XDG_STATE_HOME=" + t.TempDir()}
	p.build()
	assert.Equal(t, "released", p.must("run", "--network", "none", "redis-cli", "get", "kept"))
}

// The projects are other people's, from the registries, and the clone is gone before either binary runs.
func TestExtendedAnInstalledBinaryTakesAProjectFromInitToItsTests(t *testing.T) {
	t.Parallel()
	stock, home := testbox.Image(t), t.TempDir()
	sh := func(t *testing.T, dir, script string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script}, args...)...)
		cmd.Dir = dir
		return testbox.Must(t, cmd)
	}
	sh(t, home, `git clone -q "$0" clone
		make -C clone dist PLATFORMS="linux/$1"
		(cd clone/dist; sha256sum -c SHA256SUMS)
		install -D "clone/dist/boxbuild-linux-$1" dist/bin/boxbuild
		make -C clone install PREFIX="$PWD/installed"
		rm -rf clone`, testbox.Root(t), runtime.GOARCH)

	goesThrough := func(t *testing.T, prefix, dir string, tests ...string) string {
		sh(t, dir, "chown -R --reference=. .; chmod -R u+w .")
		boxbuild := func(args ...string) string {
			cmd := exec.CommandContext(t.Context(), filepath.Join(home, prefix, "bin/boxbuild"), args...)
			// Only the sources stay as the suite has set them.
			cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool {
				return strings.HasPrefix(variable, "BOXBUILD_TRUST=") || strings.HasPrefix(variable, "BOXBUILD_HARNESS=")
			})
			return testbox.Must(t, cmd)
		}
		t.Log(boxbuild("init"))
		printed := boxbuild(append([]string{"run"}, tests...)...)
		if tag := boxbuild("image"); tag != stock {
			t.Cleanup(func() { _ = exec.Command("docker", "rmi", tag).Run() })
		}
		return printed
	}

	t.Run("make dist, and Python", func(t *testing.T) {
		dir := testbox.Workspace(t)
		sh(t, t.TempDir(), `"$0/.tools/python/bin/pip" download -q --no-deps --no-binary idna idna==3.10
			tar -xzf ./*.tar.gz --strip-components 1 --no-overwrite-dir -C "$1"`, testbox.Root(t), dir)
		assert.Regexp(t, `\d+ passed`, goesThrough(t, "dist", dir, "pytest", "-q"))
	})
	t.Run("make install, and Go", func(t *testing.T) {
		var module struct{ Dir string }
		require.NoError(t, json.Unmarshal([]byte(sh(t, t.TempDir(), "go mod download -json github.com/google/uuid@v1.6.0")), &module))
		dir := testbox.Workspace(t)
		require.NoError(t, os.CopyFS(dir, os.DirFS(module.Dir)))
		assert.Contains(t, goesThrough(t, "installed", dir, "go", "test", "./..."), "ok  \tgithub.com/google/uuid")
	})
}
