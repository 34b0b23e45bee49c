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

func TestATeamBuildsOnce(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	registry, word := daemons.StartRegistry(t), rand.Text()
	repository := registry.Host + "/team/box"
	type user struct {
		dir string
		env []string
	}
	newUser := func(toml, lock string, env ...string) user {
		u := user{testbox.Workspace(t), append(env, "DOCKER_CONFIG="+registry.DockerConfig, "XDG_STATE_HOME="+t.TempDir(), "BOXBUILD_HARNESS=", "BOXBUILD_TRUST=")}
		require.NoError(t, os.WriteFile(filepath.Join(u.dir, "boxbuild.toml"), []byte(toml), 0o644))
		if lock != "" {
			require.NoError(t, os.WriteFile(filepath.Join(u.dir, "boxbuild.lock"), []byte(lock), 0o644))
		}
		return u
	}
	try := func(u user, args ...string) testbox.Outcome {
		cmd := testbox.Command(t, args...)
		cmd.Dir, cmd.Env = u.dir, append(cmd.Env, u.env...)
		return testbox.Run(t, cmd)
	}
	must := func(u user, args ...string) testbox.Outcome {
		t.Helper()
		out := try(u, args...)
		require.Zero(t, out.Code, out.Stderr)
		return out
	}
	type report struct {
		Ref, Digest, ConfigDigest string
		Built                     bool
	}
	image := func(u user, args ...string) (r report, said string) {
		t.Helper()
		out := must(u, append([]string{"image", "--json"}, args...)...)
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &r))
		return r, out.Stderr
	}
	lockOf := func(u user) string {
		data, err := os.ReadFile(filepath.Join(u.dir, "boxbuild.lock"))
		require.NoError(t, err)
		return string(data)
	}
	ask := func(method, path string, manifest []byte) []byte {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+registry.Host+"/v2/team/box/"+path, bytes.NewReader(manifest))
		require.NoError(t, err)
		request.SetBasicAuth(registry.User, registry.Password)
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
	get := func(path string) []byte { return ask(http.MethodGet, path, nil) }

	toml := "harness = 'starter'\n[env]\nWORD = '" + word + "'\n[image]\nregistry = '" + repository + "'\n"
	first := newUser(toml, "")
	must(first, "trust")
	must(first, "pins", "update")
	unpublished := lockOf(first)
	must(first, "run", "true")
	built, _ := image(first)
	forget := func() { _ = exec.Command("docker", "rmi", built.Ref).Run() }
	t.Cleanup(forget)
	require.Equal(t, unpublished, lockOf(first), "only a push records the digest")

	pushed, _ := image(first, "--push", "--compression", "uncompressed")
	lock := lockOf(first)
	require.Contains(t, lock, built.ConfigDigest)

	forget()
	unshared := newUser(strings.Replace(toml, "/team/box", "/team/other", 1), lock)
	must(unshared, "trust")
	again, said := image(unshared)
	assert.True(t, again.Built)
	assert.Contains(t, said, "has no such image")

	assert.Equal(t, repository+strings.TrimPrefix(built.Ref, "boxbuild"), pushed.Ref)
	var referrers ocispec.Index
	var attached ocispec.Manifest
	require.NoError(t, json.Unmarshal(get("manifests/"+strings.Replace(pushed.Digest, ":", "-", 1)), &referrers))
	require.Len(t, referrers.Manifests, 1)
	assert.Equal(t, "application/spdx+json", referrers.Manifests[0].ArtifactType)
	require.NoError(t, json.Unmarshal(get("manifests/"+referrers.Manifests[0].Digest.String()), &attached))
	assert.Contains(t, string(get("blobs/"+attached.Layers[0].Digest.String())), "pkg:deb/debian/git@")

	forget()
	noBuilder := []string{"XDG_CACHE_HOME=" + t.TempDir(), "BUILDKIT_HOST=unix://" + t.TempDir() + "/none"}
	second := newUser(toml, lock, noBuilder...)
	must(second, "trust")
	assert.Equal(t, word+"\n", must(second, "run", "printenv", "WORD").Stdout)
	pulled, _ := image(second)
	assert.Equal(t, report{Ref: built.Ref, ConfigDigest: built.ConfigDigest}, pulled)
	assert.Equal(t, []string{lock, lock}, []string{lockOf(first), lockOf(second)})

	// A push of what the registry has builds nothing, so one that lacks only its gateway is cheap.
	var repeated struct {
		report
		Gateways []report
	}
	require.NoError(t, json.Unmarshal([]byte(must(second, "image", "--json", "--push", "--compression", "uncompressed").Stdout), &repeated))
	assert.Equal(t, report{Ref: pushed.Ref, Digest: pushed.Digest, ConfigDigest: pushed.ConfigDigest}, repeated.report)
	require.Len(t, repeated.Gateways, 1)
	assert.Regexp(t, "^"+repository+":gateway-[0-9a-f]{16}$", repeated.Gateways[0].Ref)
	assert.Contains(t, try(second, "image", "--push", "--compression", "zstd").Stderr, "/none", "another compression needs the builder")

	// The right config does not vouch for the layers.
	tagged := "manifests/" + strings.TrimPrefix(pushed.Ref, repository+":")
	honest := get(tagged)
	var damaged ocispec.Manifest
	require.NoError(t, json.Unmarshal(honest, &damaged))
	damaged.Layers[0] = damaged.Layers[len(damaged.Layers)-1]
	encoded, err := json.Marshal(damaged)
	require.NoError(t, err)
	ask(http.MethodPut, tagged, encoded)
	mended, _ := image(first, "--push", "--compression", "uncompressed")
	assert.Equal(t, pushed, mended)
	assert.Equal(t, honest, get(tagged))

	forget()
	assert.Error(t, exec.Command("docker", "image", "inspect", repository+"@"+pushed.Digest).Run(), "the pull left a name that keeps the image")
	otherLock := strings.Replace(lock, built.ConfigDigest, "sha256:"+strings.Repeat("0", 64), 1)
	third := newUser(toml, otherLock)
	must(third, "trust")
	out := try(third, "image")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "refused "+pushed.Ref)
	assert.Error(t, exec.Command("docker", "image", "inspect", built.Ref).Run())
	assert.Contains(t, try(third, "image", "--push", "--compression", "uncompressed").Stderr, "got no tag")

	registry.Kill()
	_, said = image(third)
	assert.Contains(t, said, "building here")
	assert.Contains(t, said, "does not build the same everywhere")
	assert.Equal(t, otherLock, lockOf(third))
}
