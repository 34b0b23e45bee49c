package build

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	dockerconfig "github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/pins"
)

// ownBinary is a boxbuild whose gateway no other test uses, saved as a strict umask leaves it.
func ownBinary(t *testing.T) string {
	data, err := os.ReadFile(testbox.Binary(t))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "boxbuild")
	require.NoError(t, os.WriteFile(path, append(data, rand.Text()...), 0o600))
	return path
}

func TestTheGatewaysImage(t *testing.T) {
	testbox.Long(t)
	ctx, binary := t.Context(), ownBinary(t)
	newClient := func(opts Options) *Client {
		c := New(opts)
		t.Cleanup(func() { _ = c.Close() })
		return c
	}
	var notes []string
	c := newClient(Options{GatewayProgram: binary, Notify: func(line string) { notes = append(notes, line) }})
	noBuilder := newClient(Options{GatewayProgram: binary, Builder: Builder{Addr: "unix://" + t.TempDir() + "/none"}})
	g, err := c.gateway(ctx, "")
	require.NoError(t, err)
	_, layer, err := g.digests()
	require.NoError(t, err)

	t.Run("in the engine", func(t *testing.T) {
		ref, err := c.EnsureGateway(ctx)
		require.NoError(t, err)
		store, err := c.images(ctx)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), ref)) })
		again, err := noBuilder.EnsureGateway(ctx)
		require.NoError(t, err)
		assert.Equal(t, ref, again)

		listed, err := store.List(ctx)
		require.NoError(t, err)
		image := listed[slices.IndexFunc(listed, func(i images.Image) bool { return i.Ref == ref })]
		assert.NotEqual(t, ref, store.NewestBox(ctx), "it has no git for a clone whose image is gone")
		assert.Equal(t, layer, image.DiffIDs[0])

		run := exec.Command("docker", "run", "--rm", "--read-only", "--network=none", "--cap-drop=ALL", "--user=54321:54321", ref, "--version")
		assert.Contains(t, testbox.Must(t, run), "boxbuild version")
		id := strings.TrimSpace(testbox.Must(t, exec.Command("docker", "create", ref)))
		t.Cleanup(func() { testbox.Must(t, exec.Command("docker", "rm", id)) })
		files := testbox.Must(t, exec.Command("sh", "-c", `docker export "$0" | tar -tv`, id))
		assert.Regexp(t, `(?m)^drwxrwxrwt .* `+contract.GatewayState[1:]+`/$`, files)
		assert.Regexp(t, `(?m)^drwxr-xr-x .* `+contract.GatewayConfig[1:]+`/$`, files)
		assert.Regexp(t, `(?m)^drwxrwxrwt .* `+contract.GatewayKeys[1:]+`/$`, files)
		assert.Regexp(t, `(?m)^-rw-r--r-- .* \d{6} .* etc/ssl/certs/ca-certificates.crt$`, files)
	})

	registry := daemons.StartRegistry(t)
	// The builder's client reads DOCKER_CONFIG once in a process.
	defer dockerconfig.SetDir(dockerconfig.Dir())
	dockerconfig.SetDir(registry.DockerConfig)
	t.Setenv("DOCKER_CONFIG", registry.DockerConfig)
	repository := registry.Host + "/team/box"
	push := func(c *Client, tags ...string) ([]GatewayImage, error) {
		image := &Image{Platforms: []PlatformImage{{Box: &Box{Pins: pins.Box{Platform: g.platform}}}}}
		err := (&job{Client: c, ImageOptions: ImageOptions{Tags: tags, Compression: "uncompressed"}}).pushGateways(ctx, image)
		return image.Gateways, err
	}
	lookUp := func() (string, error) {
		return noBuilder.PushedGateway(ctx, repository+":1@sha256:"+strings.Repeat("0", 64), g.platform)
	}

	_, err = lookUp()
	require.ErrorIs(t, err, fault.ErrImageNotFound)
	assert.ErrorContains(t, err, "boxbuild image --push")
	pushed, err := push(c, repository+":1", repository+":latest")
	require.NoError(t, err)
	require.Len(t, pushed, 1)
	byDigest, err := lookUp()
	require.NoError(t, err)
	assert.Equal(t, repository+"@"+pushed[0].Digest.String(), byDigest)

	t.Run("a second push needs no builder", func(t *testing.T) {
		again, err := push(noBuilder, repository+":2")
		require.NoError(t, err)
		assert.Equal(t, []GatewayImage{{g.platform, pushed[0].Ref, pushed[0].Digest, false}}, again)
	})

	t.Run("an empty builder gives the same digest", func(t *testing.T) {
		again, err := push(newClient(Options{GatewayProgram: binary, Builder: Builder{Addr: daemons.StartBuildkit(t).Addr}}), registry.Host+"/team/other:1")
		require.NoError(t, err)
		assert.True(t, again[0].Built)
		assert.Equal(t, pushed[0].Digest, again[0].Digest)
	})

	t.Run("a gateway that cannot be pushed is only a warning", func(t *testing.T) {
		for cause, opts := range map[string]Options{
			"Options.GatewayProgram":     {GatewayProgram: binary + ".gone"},
			"its gateway was not pushed": {GatewayProgram: binary, Builder: noBuilder.opts.Builder},
		} {
			var said string
			opts.Notify = func(line string) { said = line }
			none, err := push(newClient(opts), registry.Host+"/team/third:1")
			require.NoError(t, err)
			assert.Empty(t, none)
			assert.Contains(t, said, cause)
		}
	})

	t.Run("another image under the tag is refused, and replaced", func(t *testing.T) {
		tag, err := name.NewTag(pushed[0].Ref)
		require.NoError(t, err)
		login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
		honest, err := remote.Image(tag, login)
		require.NoError(t, err)
		config, err := honest.ConfigFile()
		require.NoError(t, err)
		config.Config.Env = []string{"HTTPS_PROXY=http://proxy.example"}
		reconfigured, err := mutate.ConfigFile(honest, config)
		require.NoError(t, err)
		other, err := random.Layer(100, types.OCILayer)
		require.NoError(t, err)
		require.NoError(t, remote.WriteLayer(tag.Context(), other, login))
		described, err := partial.Descriptor(other)
		require.NoError(t, err)
		edited := func(edit func(*v1.Manifest)) remote.Taggable {
			manifest, err := honest.Manifest()
			require.NoError(t, err)
			edit(manifest)
			raw, err := json.Marshal(manifest)
			require.NoError(t, err)
			return &remote.Descriptor{Descriptor: v1.Descriptor{MediaType: manifest.MediaType}, Manifest: raw}
		}

		for what, image := range map[string]remote.Taggable{
			"another config": reconfigured,
			"another layer":  edited(func(m *v1.Manifest) { m.Layers[0] = *described }),
			"one more layer": edited(func(m *v1.Manifest) { m.Layers = append(m.Layers, *described) }),
			"an annotation":  edited(func(m *v1.Manifest) { m.Layers[0].Annotations = map[string]string{"toc": "elsewhere"} }),
		} {
			require.NoError(t, remote.Push(tag, image, login), what)
			_, err := lookUp()
			assert.ErrorContains(t, err, "refused "+pushed[0].Ref, what)
		}

		_, err = push(c, repository+":1")
		require.NoError(t, err)
		assert.Contains(t, strings.Join(notes, "\n"), "replacing "+pushed[0].Ref)
		mended, err := lookUp()
		require.NoError(t, err)
		assert.Equal(t, byDigest, mended)
	})
}
