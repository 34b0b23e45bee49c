package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
)

type verifyJSON struct {
	Version int
	Status  string
	Image   *struct {
		Ref      string
		DiffIDs  []string
		Compared int
	}
	Differences []struct{ Check, Kind, Pin, Path, Wanted, Found string }
}

func verifyPins(t *testing.T, wantCode int, args ...string) (report verifyJSON, pins []string) {
	t.Helper()
	out := testbox.Run(t, testbox.Command(t, append([]string{"verify-pins", "--json"}, args...)...))
	require.Equal(t, wantCode, out.Code, "%s\n%s", out.Stdout, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report), out.Stderr)
	require.Equal(t, 1, report.Version)
	for _, d := range report.Differences {
		pins = append(pins, strings.TrimSpace(d.Pin+" "+d.Path))
	}
	return report, pins
}

func TestVerifyTheRealBox(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	report, _ := verifyPins(t, 0)
	require.NotNil(t, report.Image)
	assert.Equal(t, image, report.Image.Ref)
	assert.Greater(t, report.Image.Compared, 10_000)

	// The starter never passes for the pinned harness, and that takes no network to tell.
	_, pins := verifyPins(t, 1, "--harness", "pinned", "--image", image, "--offline")
	assert.Equal(t, []string{"HARNESS_REF"}, pins)
}

func TestVerifyADerivedImage(t *testing.T) {
	t.Parallel()
	derived := spoiledBox(t, `
		mkdir -p /tmp/extra/DEBIAN
		printf 'Package: extra\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' >/tmp/extra/DEBIAN/control
		dpkg-deb -b /tmp/extra /tmp/extra.deb && dpkg -i /tmp/extra.deb
		rm /usr/bin/rg
		echo >>/usr/bin/jq
		echo >>/usr/local/libexec/boxbuild/git/preload.so
		chmod u+s /usr/bin/make
		touch "/usr/local/bin/$(printf '\033[2J')"`, "ENV TOKEN=hunter2", "LABEL boxbuild.harness=pinned")

	report, pins := verifyPins(t, 1, "--image", derived)
	assert.Equal(t, "drifted", report.Status)
	assert.Subset(t, pins, []string{"extra", "ripgrep /usr/bin/rg", "jq /usr/bin/jq", "make /usr/bin/make", "ENV TOKEN", "boxbuild " + contract.GitLibrary})

	table := testbox.Run(t, testbox.Command(t, "verify-pins", "--image", derived))
	assert.Equal(t, 1, table.Code)
	assert.Regexp(t, `image +apt ripgrep +sha256:[0-9a-f]{12} +nothing +/usr/bin/rg\n`, table.Stdout)
	assert.NotContains(t, table.Stdout, "\x1b")
	assert.NotContains(t, table.Stdout, "hunter2")
}

func TestVerifyAnOverriddenImage(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	override := "--build-arg=OPENCODE_VERSION=1.18.32"
	image := testbox.Must(t, testbox.Command(t, "image", override))
	engine := runEngine(t)
	defer func() {
		_, err := engine.ImageRemove(t.Context(), image, client.ImageRemoveOptions{})
		assert.NoError(t, err)
	}()
	report, pins := verifyPins(t, 1, override)
	assert.Equal(t, image, report.Image.Ref)
	assert.Equal(t, []string{"OPENCODE_VERSION /usr/local/bin/opencode"}, pins)
}

func TestVerifyWithNoImage(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	// Nobody has built a box with this harness.
	harness := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(harness, "install.sh"), []byte("# "+harness), 0o755))
	report, _ := verifyPins(t, 0, "--harness", harness)
	assert.Nil(t, report.Image)
	report, _ = verifyPins(t, 1, "--harness", harness, "--require-image")
	assert.Equal(t, "incomplete", report.Status)

	out := testbox.Run(t, testbox.Command(t, "verify-pins", "--image", "no-such-box:1"))
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "no such image in the engine: no-such-box:1")
}

// These are the checks of the example workflow and of `make check-pins`. Building the box has filled the cache.
func TestADroppedDebFailsTheUpstreamCheckThoughItIsCached(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p, empty := newTeam(t, ""), egressServer(t, http.NotFound).URL
	for _, file := range []string{"boxbuild.toml", "none"} {
		run := func(args ...string) testbox.Outcome {
			cmd := p.command(append(args, "--file", file, "--platform", "linux/"+runtime.GOARCH)...)
			cmd.Env = append(cmd.Env, "DOCKER_HOST=unix://"+filepath.Join(cmd.Dir, "none"))
			for _, source := range []string{"BOXBUILD_APT_MIRROR", "BOXBUILD_APT_SECURITY_MIRROR", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"} {
				cmd.Env = append(cmd.Env, source+"="+empty)
			}
			return testbox.Run(t, cmd)
		}
		out := run("pins", "fetch")
		require.Zero(t, out.Code, out.Stderr)
		out = run("verify-pins", "--upstream")
		assert.Equal(t, 1, out.Code, out.Stderr)
		assert.Regexp(t, `upstream +apt ripgrep .*404`, out.Stdout)
	}
}

func TestVerifyWithNoEngine(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		args []string
		code int
		want string
	}{
		{nil, 0, "no image was checked"},
		{[]string{"--image", "box:1"}, 1, "no container engine"},
		{[]string{"--image", "missing.tar"}, 1, "missing.tar: no such file"},
		{[]string{"--image", "Not A Name"}, 2, "is not an image's name"},
		{[]string{"--platform", "linux/s390x"}, 2, "no locks for the platform"},
		{[]string{"--upstream", "--offline"}, 2, "leave out --offline"},
	} {
		cmd := testbox.Command(t, append([]string{"verify-pins"}, tc.args...)...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none"))
		out := testbox.Run(t, cmd)
		assert.Equal(t, tc.code, out.Code, tc.args)
		assert.Contains(t, out.Stdout+out.Stderr, tc.want)
	}
}
