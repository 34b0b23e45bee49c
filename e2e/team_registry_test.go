package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// A registryTeam shares a box of its own through a registry.
type registryTeam struct {
	t                      *testing.T
	registry               *daemons.Registry
	repository, toml, word string
}

func newRegistryTeam(t *testing.T) registryTeam {
	testbox.Image(t)
	registry, word := daemons.StartRegistry(t), rand.Text()
	repository := registry.Host + "/team/box"
	return registryTeam{t, registry, repository, "harness = 'starter'\n[env]\nWORD = '" + word + "'\n[image]\nregistry = '" + repository + "'\n", word}
}

// ask makes a request of the registry, which must succeed.
func (team registryTeam) ask(method, path string, manifest []byte) []byte {
	t := team.t
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+team.registry.Host+"/v2/team/box/"+path, bytes.NewReader(manifest))
	require.NoError(t, err)
	request.SetBasicAuth(team.registry.User, team.registry.Password)
	request.Header.Set("Accept", ocispec.MediaTypeImageIndex+", "+ocispec.MediaTypeImageManifest)
	request.Header.Set("Content-Type", ocispec.MediaTypeImageManifest)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, string(body))
	return body
}

func (team registryTeam) get(path string) []byte { return team.ask(http.MethodGet, path, nil) }

// swapLayer puts another layer under the right config, and returns the manifest as it was.
func (team registryTeam) swapLayer(path string) (honest []byte) {
	honest = team.get(path)
	var damaged ocispec.Manifest
	require.NoError(team.t, json.Unmarshal(honest, &damaged))
	damaged.Layers[0] = damaged.Layers[len(damaged.Layers)-1]
	encoded, err := json.Marshal(damaged)
	require.NoError(team.t, err)
	team.ask(http.MethodPut, path, encoded)
	return honest
}

// A teammate has a checkout that they have approved.
type teammate struct {
	t   *testing.T
	dir string
	env []string
}

func (team registryTeam) join(toml, lock string, env ...string) teammate {
	t := team.t
	u := teammate{t, testbox.Workspace(t), append(env, "DOCKER_CONFIG="+team.registry.DockerConfig, "XDG_STATE_HOME="+t.TempDir(), "BOXBUILD_HARNESS=", "BOXBUILD_TRUST=")}
	require.NoError(t, os.WriteFile(filepath.Join(u.dir, "boxbuild.toml"), []byte(toml), 0o644))
	if lock != "" {
		require.NoError(t, os.WriteFile(filepath.Join(u.dir, "boxbuild.lock"), []byte(lock), 0o644))
	}
	u.must("trust")
	return u
}

// joinWithoutBuilder gives a teammate who can only pull.
func (team registryTeam) joinWithoutBuilder(lock string, env ...string) teammate {
	return team.join(team.toml, lock, append(env, "XDG_CACHE_HOME="+team.t.TempDir(), "BUILDKIT_HOST=unix://"+team.t.TempDir()+"/none")...)
}

func (u teammate) try(args ...string) testbox.Outcome {
	cmd := testbox.Command(u.t, args...)
	cmd.Dir, cmd.Env = u.dir, append(cmd.Env, u.env...)
	return testbox.Run(u.t, cmd)
}

func (u teammate) must(args ...string) testbox.Outcome {
	u.t.Helper()
	out := u.try(args...)
	require.Zero(u.t, out.Code, out.Stderr)
	return out
}

type teamImage struct {
	Ref, Digest, ConfigDigest string
	Built                     bool
}

func (u teammate) image(args ...string) (r teamImage, said string) {
	u.t.Helper()
	out := u.must(append([]string{"image", "--json"}, args...)...)
	require.NoError(u.t, json.Unmarshal([]byte(out.Stdout), &r))
	return r, out.Stderr
}

func (u teammate) lock() string {
	data, err := os.ReadFile(filepath.Join(u.dir, "boxbuild.lock"))
	require.NoError(u.t, err)
	return string(data)
}

func TestATeamBuildsOnce(t *testing.T) {
	t.Parallel()
	team := newRegistryTeam(t)
	repository, toml := team.repository, team.toml
	first := team.join(toml, "")
	first.must("pins", "update")
	unpublished := first.lock()
	first.must("run", "true")
	built, _ := first.image()
	forget := func() { _ = exec.Command("docker", "rmi", built.Ref).Run() }
	t.Cleanup(forget)
	require.Equal(t, unpublished, first.lock(), "only a push records the digest")

	pushed, _ := first.image("--push", "--compression", "uncompressed")
	lock := first.lock()
	require.Contains(t, lock, built.ConfigDigest)

	forget()
	unshared := team.join(strings.Replace(toml, "/team/box", "/team/other", 1), lock)
	again, said := unshared.image()
	assert.True(t, again.Built)
	assert.Contains(t, said, "has no such image")

	assert.Equal(t, repository+strings.TrimPrefix(built.Ref, "boxbuild"), pushed.Ref)
	var referrers ocispec.Index
	var attached ocispec.Manifest
	require.NoError(t, json.Unmarshal(team.get("manifests/"+strings.Replace(pushed.Digest, ":", "-", 1)), &referrers))
	require.Len(t, referrers.Manifests, 1)
	assert.Equal(t, "application/spdx+json", referrers.Manifests[0].ArtifactType)
	require.NoError(t, json.Unmarshal(team.get("manifests/"+referrers.Manifests[0].Digest.String()), &attached))
	assert.Contains(t, string(team.get("blobs/"+attached.Layers[0].Digest.String())), "pkg:deb/debian/git@")

	forget()
	second := team.joinWithoutBuilder(lock)
	assert.Equal(t, team.word+"\n", second.must("run", "printenv", "WORD").Stdout)
	pulled, _ := second.image()
	assert.Equal(t, teamImage{Ref: built.Ref, ConfigDigest: built.ConfigDigest}, pulled)
	assert.Equal(t, []string{lock, lock}, []string{first.lock(), second.lock()})

	// A push of what the registry has builds nothing, so one that lacks only its gateway is cheap.
	var repeated struct {
		teamImage
		Gateways []teamImage
	}
	require.NoError(t, json.Unmarshal([]byte(second.must("image", "--json", "--push", "--compression", "uncompressed").Stdout), &repeated))
	assert.Equal(t, teamImage{Ref: pushed.Ref, Digest: pushed.Digest, ConfigDigest: pushed.ConfigDigest}, repeated.teamImage)
	require.Len(t, repeated.Gateways, 1)
	assert.Regexp(t, "^"+repository+":gateway-[0-9a-f]{16}$", repeated.Gateways[0].Ref)
	assert.Contains(t, second.try("image", "--push", "--compression", "zstd").Stderr, "/none", "another compression needs the builder")

	// The right config does not vouch for the layers.
	tagged := "manifests/" + strings.TrimPrefix(pushed.Ref, repository+":")
	honest := team.swapLayer(tagged)
	mended, _ := first.image("--push", "--compression", "uncompressed")
	assert.Equal(t, pushed, mended)
	assert.Equal(t, honest, team.get(tagged))

	forget()
	assert.Error(t, exec.Command("docker", "image", "inspect", repository+"@"+pushed.Digest).Run(), "the pull left a name that keeps the image")
	otherLock := strings.Replace(lock, built.ConfigDigest, "sha256:"+strings.Repeat("0", 64), 1)
	third := team.join(toml, otherLock)
	out := third.try("image")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "refused "+pushed.Ref)
	assert.Error(t, exec.Command("docker", "image", "inspect", built.Ref).Run())
	assert.Contains(t, third.try("image", "--push", "--compression", "uncompressed").Stderr, "got no tag")

	team.registry.Kill()
	_, said = third.image()
	assert.Contains(t, said, "building here")
	assert.Contains(t, said, "does not build the same everywhere")
	assert.Equal(t, otherLock, third.lock())
}

func TestATeamsPushHasAZstdCopy(t *testing.T) {
	t.Parallel()
	team := newRegistryTeam(t)
	first := team.join(team.toml, "")
	first.must("pins", "update")
	pushed, _ := first.image("--push", "--no-gateway")
	tagged := "manifests/" + strings.TrimPrefix(pushed.Ref, team.repository+":")
	for path, mediaType := range map[string]string{tagged: ocispec.MediaTypeImageLayerGzip, tagged + "-zstd": ocispec.MediaTypeImageLayerZstd} {
		var manifest ocispec.Manifest
		require.NoError(t, json.Unmarshal(team.get(path), &manifest))
		assert.Equal(t, pushed.ConfigDigest, manifest.Config.Digest.String())
		for _, layer := range manifest.Layers {
			assert.Equal(t, mediaType, layer.MediaType)
		}
	}

	// The machine's engine may be one that cannot read the copy.
	pulled, _ := team.joinWithoutBuilder(first.lock()).image()
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", pulled.Ref).Run() })
	assert.Equal(t, pushed.ConfigDigest, pulled.ConfigDigest)

	honest := team.swapLayer(tagged + "-zstd")
	mended, _ := first.image("--push", "--no-gateway")
	assert.Equal(t, pushed, mended)
	assert.Equal(t, honest, team.get(tagged+"-zstd"))
}
