package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/containerd/errdefs"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/dirs"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/serviceimage/serviceimagetest"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

func TestAServiceRunsFromTheCacheAlone(t *testing.T) {
	t.Parallel()
	checkServiceFromCache(t, newSandboxUserAt(t, ""), func(image v1.Image) v1.Image { return image })
}

// checkServiceFromCache takes the user for their engine. convert chooses the image's format.
func checkServiceFromCache(t *testing.T, u *sandboxUser, convert func(v1.Image) v1.Image) {
	platform := pins.Platform("linux/" + goruntime.GOARCH)
	registry, store := serviceimagetest.Start(t), &images.Store{Engine: u.engine}
	config := v1.Config{Entrypoint: []string{"/counter", "locked"}, Volumes: map[string]struct{}{"/data": {}}, StopSignal: "SIGQUIT"}
	server := counterLayer(t)
	image := convert(serviceimagetest.Image(t, platform, config, server, server))
	s := registry.Push("counter", serviceimagetest.Index(t, serviceimagetest.Image(t, "linux/s390x", config), image))
	tag := images.ServiceRef(digest.Digest(s.Digest))
	t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), tag)) })

	p := newServiceTeam(t, fmt.Sprintf("[services.counter]\nimage = %q\nport = 9000\nenv.OWN = 'image'", s.Ref))
	p.env = append(p.env, u.env...)
	p.must("pins", "update")
	p.must("image")
	cache := linkedCache(t)
	p.env = append(p.env, "XDG_CACHE_HOME="+cache)
	ask := []string{"run", "--offline", "--network", "none", "curl", "-fsS", "localhost:9000"}

	assert.Contains(t, p.fails(1, "pins", "fetch", "--offline"), "the image of the service counter")
	assert.Contains(t, p.fails(125, ask...), "boxbuild pins fetch")
	out := testbox.Run(t, p.command("verify-pins", "--offline"))
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `(?s)counter +`+s.Pinned()+`.*services +incomplete`, out.Stdout)

	assert.Contains(t, p.must("pins", "fetch", "--json"), s.Pinned())
	registry.Close()
	p.must("pins", "fetch", "--offline")
	// Of several boxes that are made at once, one sends the image.
	var creating sync.WaitGroup
	var loads atomic.Int32
	for _, id := range []string{"shop", "twin", "triplet"} {
		create := p.command("sandbox", "create", id, "--offline", "--network", "none")
		creating.Go(func() {
			out, err := create.CombinedOutput()
			assert.NoError(t, err, string(out))
			loads.Add(int32(strings.Count(string(out), "from the cache")))
		})
	}
	creating.Wait()
	assert.EqualValues(t, 1, loads.Load())
	p.must("sandbox", "destroy", "twin")
	p.must("sandbox", "destroy", "triplet")
	assert.Equal(t, "locked image, after 0 clean stops", p.must(ask...))
	assert.Regexp(t, `services +ok .*counter in the engine`, p.must("verify-pins", "--offline"))
	assert.Regexp(t, `image +`+tag+` .* true`, p.must("cache", "list"))

	// A stopped sandbox has no container of the image, and still needs it.
	assert.True(t, errdefs.IsConflict(store.Remove(t.Context(), tag)))
	_, err := u.engine.ImageRemove(t.Context(), tag, client.ImageRemoveOptions{})
	require.NoError(t, err)
	assert.Regexp(t, s.Pinned()+` of the service "counter"; 'boxbuild run true'`, testbox.Run(t, p.command("sandbox", "start", "shop")).Stderr)
	p.must("run", "--offline", "--network", "none", "true")
	p.must("sandbox", "start", "shop")
	assert.Contains(t, p.must("sandbox", "exec", "shop", "curl", "-fsS", "localhost:9000"), "locked image")
	p.must("sandbox", "destroy", "shop")

	// Another image under the tag is not run, and neither is a damaged copy.
	require.NoError(t, store.Remove(t.Context(), tag))
	require.NoError(t, store.Tag(t.Context(), u.image, []string{tag}))
	parts := serviceimagetest.Parts(t, image)
	layer := filepath.Join(cache, "boxbuild/downloads/v1", strings.Replace(parts[len(parts)-1], ":", "/", 1))
	require.NoError(t, os.Truncate(layer, 9))
	assert.Contains(t, p.fails(125, ask...), "the cache has no intact copy")
}

// linkedCache returns a folder for XDG_CACHE_HOME that begins with this machine's downloads and file lists.
func linkedCache(t *testing.T) string {
	shared, err := dirs.Cache()
	require.NoError(t, err)
	own := t.TempDir()
	downloads := filepath.Join(own, "boxbuild/downloads/v1/sha256")
	require.NoError(t, os.MkdirAll(downloads, 0o755))
	require.NoError(t, os.Symlink(filepath.Join(shared, "records-v2"), filepath.Join(own, "boxbuild/records-v2")))
	box, err := pins.Lookup(pins.DefaultBox, pins.Platform("linux/"+goruntime.GOARCH))
	require.NoError(t, err)
	for _, a := range box.Downloads() {
		if file := filepath.Join(shared, "downloads/v1/sha256", a.SHA256); a.SHA256 != "" {
			require.NoError(t, os.Symlink(file, filepath.Join(downloads, a.SHA256)))
		}
	}
	return own
}
