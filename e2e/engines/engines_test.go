//go:build engines

package engines

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

const (
	inContainer = "buildkitd in the container"
	atSocket    = "buildkitd at unix://"
)

func TestDocker20AsRoot(t *testing.T) {
	d := daemons.StartDocker(t)
	u := newUser(t, nil, "DOCKER_HOST="+d.Host)
	requireReference(t, build(t, u.command(t, "image")), atSocket)
	conform(t, u, d)
}

func TestDocker20InTheDockerGroup(t *testing.T) {
	d := daemons.StartDocker(t)
	settings := []string{"DOCKER_HOST=" + d.Host, "BOXBUILD_BUILDER_IMAGE=" + d.BuilderImage(t)}

	outsider := testbox.Run(t, newUser(t, ordinary(t), settings...).command(t, "image"))
	assert.Equal(t, 1, outsider.Code)
	assert.Contains(t, outsider.Stderr, "usermod -aG docker")

	// With homes of their own, these two share nothing but the engine.
	u, rival := newUser(t, ordinary(t, d.Host), settings...), newUser(t, ordinary(t, d.Host), settings...)
	var theirs strings.Builder
	atOnce := rival.command(t, "image", "--progress", "plain")
	atOnce.Stderr = &theirs
	require.NoError(t, atOnce.Start())
	built := build(t, u.command(t, "image"))
	require.NoError(t, atOnce.Wait(), &theirs)

	requireReference(t, built, inContainer)
	conform(t, u, d)
}

func TestDocker28(t *testing.T) {
	d := daemons.StartNewDocker(t)
	// Root's buildkitd is closed to this user, who has set nothing up.
	u := newUser(t, ordinary(t, d.Host), "DOCKER_HOST="+d.Host)
	requireReference(t, build(t, u.command(t, "image")), "Docker's built-in BuildKit")
	conform(t, u, d)
}

func TestDocker28LoadsFromBuildkitd(t *testing.T) {
	d := daemons.StartNewDocker(t)
	u := newUser(t, nil, "DOCKER_HOST="+d.Host)
	requireReference(t, build(t, u.command(t, "image")), atSocket)
	conform(t, u, d)
}

func TestPodmanAsRoot(t *testing.T) {
	d := daemons.StartPodman(t, false)
	u := newUser(t, nil, "CONTAINER_HOST="+d.Host)
	requireReference(t, build(t, u.command(t, "image")), atSocket)
	conform(t, u, d)
}

func TestPodmanRootless(t *testing.T) {
	d := daemons.StartPodman(t, true)
	u := newUser(t, ordinary(t), "BOXBUILD_BUILDER_IMAGE="+d.BuilderImage(t))
	u.atUsualSocket(t, d.Host, "podman/podman.sock")
	requireReference(t, build(t, u.command(t, "image")), inContainer)
	conform(t, u, d)
}

func TestRootlessBuildkitd(t *testing.T) {
	b := daemons.StartRootlessBuildkit(t)
	u := newUser(t, ordinary(t))
	u.atUsualSocket(t, b.Addr, "buildkit/buildkitd.sock")
	archive := filepath.Join(u.home, "box.tar")
	requireReference(t, build(t, u.command(t, "image", "--output", "type=oci,compression=uncompressed,dest="+archive)), atSocket+u.home)
}
