// Package serviceimagetest has a registry in the test's process, and images for it.
package serviceimagetest

import (
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

// A Registry listens on loopback until the test ends, or Close.
type Registry struct {
	*httptest.Server
	t      testing.TB
	before atomic.Pointer[Hook]
}

// A Hook sees each request first, and reports whether it has answered it.
type Hook func(http.ResponseWriter, *http.Request) bool

// Start starts an empty registry.
func Start(t testing.TB) *Registry {
	r, handler := &Registry{t: t}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Before(nil)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if hook := *r.before.Load(); hook == nil || !hook(w, request) {
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// Before replaces the hook.
func (r *Registry) Before(hook Hook) { r.before.Store(&hook) }

// Answer has the registry give this response for one digest.
func (r *Registry) Answer(digest string, status int, body string) {
	r.Before(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, digest) {
			return false
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	})
}

// Push stores an image or an index, and returns its pin for a service.
func (r *Registry) Push(service string, content remote.Taggable) pins.ServiceImage {
	tag, err := name.NewTag(r.Listener.Addr().String() + "/team/" + service + ":1")
	require.NoError(r.t, err)
	require.NoError(r.t, remote.Push(tag, content))
	digest, err := partial.Digest(content)
	require.NoError(r.t, err)
	return pins.ServiceImage{Name: service, Ref: tag.String(), Digest: digest.String()}
}

// Image returns a new image, with a random layer on top of those given.
func Image(t testing.TB, platform pins.Platform, config v1.Config, layers ...v1.Layer) v1.Image {
	p, err := v1.ParsePlatform(string(platform))
	require.NoError(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, Author: rand.Text(), Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	require.NoError(t, err)
	top, err := random.Layer(2048, types.DockerLayer)
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, append(layers, top)...)
	require.NoError(t, err)
	return image
}

// Index lists images by their platforms.
func Index(t testing.TB, images ...v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		require.NoError(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index
}

// Parts returns the digests of an image's manifest, its configuration and its layers, in that order.
func Parts(t testing.TB, image v1.Image) []string {
	digest, err := image.Digest()
	require.NoError(t, err)
	manifest, err := image.Manifest()
	require.NoError(t, err)
	parts := []string{digest.String(), manifest.Config.Digest.String()}
	for _, layer := range manifest.Layers {
		parts = append(parts, layer.Digest.String())
	}
	return parts
}
