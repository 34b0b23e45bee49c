//go:build engines

package engines

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// TestArm64UnderEmulation takes longer than all the rest, so it has a make
// target of its own.
func TestArm64UnderEmulation(t *testing.T) {
	b, registry := daemons.StartArm64Buildkit(t), daemons.StartRegistry(t)
	ref, login := registry.Host+"/team/box:both", "DOCKER_CONFIG="+registry.DockerConfig
	boxbuild := func(args ...string) *exec.Cmd {
		cmd := testbox.Command(t, args...)
		cmd.Env = append(cmd.Env, login, "DOCKER_HOST=unix:///nonexistent")
		return cmd
	}

	arm := build(t, boxbuild("image", "--addr", b.Addr, "--platform", "linux/arm64,linux/amd64", "--compression", "zstd", "--tag", ref, "--push"))
	t.Logf("linux/arm64: %s", arm.ConfigDigest)

	skopeo := exec.Command(daemons.Tool(t, "skopeo"), "inspect", "--raw", "--tls-verify=false", "docker://"+ref)
	skopeo.Env = append(os.Environ(), login)
	var index ocispec.Index
	require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, skopeo)), &index))
	var platforms []string
	for _, manifest := range index.Manifests {
		platforms = append(platforms, manifest.Platform.OS+"/"+manifest.Platform.Architecture)
	}
	require.ElementsMatch(t, []string{"linux/amd64", "linux/arm64"}, platforms)

	for _, platform := range platforms {
		t.Log(testbox.Must(t, boxbuild("verify-pins", "--image", ref, "--platform", platform)))
	}
}
