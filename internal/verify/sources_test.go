package verify

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/serviceimage/serviceimagetest"
	"boxbuild/pins"
)

// sampleImage has a gzip layer and a zstd one, and a file named for its architecture.
func sampleImage(t testing.TB, arch string) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{User: "box"}})
	require.NoError(t, err)
	for i, data := range [][]byte{tarOf(t, file("gone", "")), tarOf(t, whiteout("gone"), file(arch, ""))} {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
			tarball.WithCompression([]compression.Compression{compression.GZip, compression.ZStd}[i]))
		require.NoError(t, err)
		image, err = mutate.AppendLayers(image, layer)
		require.NoError(t, err)
	}
	return image
}

func sampleIndex(t testing.TB) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, p := range []v1.Platform{{OS: "unknown", Architecture: "unknown"}, {OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64", Variant: "v8"}} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: sampleImage(t, p.Architecture), Descriptor: v1.Descriptor{Platform: &p}})
	}
	return index
}

func requireSample(t *testing.T, image *Image, arch string) {
	t.Helper()
	layers, err := image.read(t.Context())
	require.NoError(t, err)
	snapshots, err := stack(layers, len(layers))
	require.NoError(t, err)
	assert.Equal(t, []string{"/" + arch}, union(snapshots[0], nil))
	assert.Equal(t, pins.Platform("linux/"+arch), image.Platform)
	assert.Equal(t, "box", image.config.User)
}

// ociMembers writes a layout that holds an index in its index, as BuildKit's does.
func ociMembers(t testing.TB) (dir string, members []member) {
	dir = t.TempDir()
	_, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: sampleIndex(t)}))
	require.NoError(t, err)
	blobs, err := filepath.Glob(dir + "/blobs/sha256/*")
	require.NoError(t, err)
	for _, p := range append(blobs, dir+"/index.json") {
		data, err := os.ReadFile(p)
		require.NoError(t, err)
		members = append(members, file("."+strings.TrimPrefix(p, dir), string(data)))
	}
	return dir, members
}

func saved(t *testing.T, data []byte) string {
	p := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(p, data, 0o644))
	return p
}

func TestFromArchive(t *testing.T) {
	dir, members := ociMembers(t)
	for _, p := range []string{dir, saved(t, tarOf(t, members...))} {
		for _, arch := range []string{"amd64", "arm64"} {
			image, err := FromArchive(t.Context(), p, pins.Platform("linux/"+arch))
			require.NoError(t, err)
			requireSample(t, image, arch)
		}
	}
	_, err := FromArchive(t.Context(), dir, "linux/riscv64")
	assert.ErrorContains(t, err, `choose one of "linux/amd64, linux/arm64" with Choice.Platform`)

	var docker bytes.Buffer
	require.NoError(t, tarball.Write(name.MustParseReference("example.invalid/a:b"), sampleImage(t, "arm64"), &docker))
	image, err := FromArchive(t.Context(), saved(t, docker.Bytes()), "")
	require.NoError(t, err)
	requireSample(t, image, "arm64")
}

func TestFromArchiveRefuses(t *testing.T) {
	_, members := ociMembers(t)
	m, err := sampleImage(t, "amd64").Manifest()
	require.NoError(t, err)
	with := func(more ...member) []byte { return tarOf(t, slices.Concat(members, more)...) }
	dockerIndex := func(config string, layers ...string) member {
		data, err := json.Marshal(tarball.Manifest{{Config: config, Layers: layers}})
		require.NoError(t, err)
		return file("manifest.json", string(data))
	}
	config, first, second := blobName(m.Config.Digest), blobName(m.Layers[0].Digest), blobName(m.Layers[1].Digest)
	manifest, err := sampleImage(t, "amd64").Digest()
	require.NoError(t, err)
	other := file("other.tar", string(tarOf(t, file("other", ""))))
	for _, tc := range []struct {
		want    string
		archive []byte
	}{
		{"not a tar file", bytes.Repeat([]byte("text\n"), 200)},
		{"truncated", with()[:700]},
		{"neither index.json nor manifest.json", tarOf(t, file("a", "b"))},
		{second + `" is missing or damaged`, with(file(second, other.content))},
		{config + `" is missing or damaged`, with(file(config, "{}"))},
		{blobName(manifest) + `" is missing or damaged`, with(file(blobName(manifest), "{}"))},
		{"name different images", with(file("c.json", `{"os":"linux","architecture":"amd64"}`), dockerIndex("c.json"))},
		{"but its configuration names", with(folder("index.json"), other, dockerIndex(config, first, "other.tar"))},
		{"it has 1 layers", with(folder("index.json"), dockerIndex(config, first))},
		{"several images", tarOf(t, file("manifest.json", "[{},{}]"))},
	} {
		_, err := FromArchive(t.Context(), saved(t, tc.archive), pins.AMD64)
		assert.ErrorContains(t, err, tc.want)
	}
	_, err = FromArchive(t.Context(), t.TempDir(), "")
	assert.ErrorContains(t, err, "not an OCI layout")
}

func FuzzArchive(f *testing.F) {
	_, members := ociMembers(f)
	f.Add(tarOf(f, members...))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBundle()
		if b.readTar(t.Context(), bytes.NewReader(data)) != nil {
			return
		}
		image, err := b.image("fuzz", pins.AMD64)
		if err != nil {
			return
		}
		if layers, err := image.read(t.Context()); err == nil {
			require.NotContains(t, layers, (*layer)(nil))
		}
	})
}

func newVerifier(t *testing.T, s sources.Sources) *Verifier {
	fetcher, err := fetch.New(fetch.Options{Dir: t.TempDir(), Sources: &s})
	require.NoError(t, err)
	return &Verifier{Fetcher: fetcher, Records: records.Store(t.TempDir())}
}

func TestFromRegistry(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	var blobs atomic.Int32
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			blobs.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	ref := strings.TrimPrefix(server.URL, "http://") + "/team/box:1"
	parsed, err := name.ParseReference(ref)
	require.NoError(t, err)
	index := sampleIndex(t)
	require.NoError(t, remote.WriteIndex(parsed, index))

	v := newVerifier(t, sources.Sources{})
	read := func() int32 {
		before := blobs.Load()
		image, err := v.FromRegistry(t.Context(), ref, pins.ARM64)
		require.NoError(t, err)
		requireSample(t, image, "arm64")
		return blobs.Load() - before
	}
	assert.EqualValues(t, 3, read())
	assert.EqualValues(t, 1, read(), "only the configuration is read again")
	kept, err := filepath.Glob(filepath.Join(string(v.Records), "layer-*"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(kept[0], 30))
	assert.EqualValues(t, 2, read(), "a damaged listing is made again")

	_, err = v.FromRegistry(t.Context(), ref+"0", "")
	assert.ErrorContains(t, err, "cannot read "+ref+"0 from its registry")

	digest, err := index.Digest()
	require.NoError(t, err)
	box := pins.Box{Base: ref + "@" + digest.String(), Platform: pins.AMD64}
	online, err := v.baseLayers(t.Context(), box)
	require.NoError(t, err)
	assert.Len(t, online, 2)
	server.Close()
	offline, err := v.baseLayers(t.Context(), box)
	require.NoError(t, err)
	assert.Equal(t, online, offline)
}

func TestFromRegistryRefuses(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	sample := sampleImage(t, "amd64")
	m, err := sample.Manifest()
	require.NoError(t, err)
	digest, err := sample.Digest()
	require.NoError(t, err)
	edited := func(edit func(*v1.Manifest)) []byte {
		changed := m.DeepCopy()
		edit(changed)
		data, err := json.Marshal(changed)
		require.NoError(t, err)
		return data
	}
	for _, tc := range []struct {
		want, path string
		served     []byte
	}{
		{"does not match requested digest", "/manifests/" + digest.String(), edited(func(m *v1.Manifest) { m.Layers = nil })},
		{"its configuration: error verifying sha256", m.Config.Digest.String(), bytes.Repeat([]byte(" "), int(m.Config.Size))},
		{"layer 2: ", m.Layers[1].Digest.String(), tarOf(t, file("other", ""))},
		{"but its configuration names", "/manifests/1", edited(func(m *v1.Manifest) { slices.Reverse(m.Layers) })},
		{"over the limit of 500 layers", "/manifests/1", edited(func(m *v1.Manifest) { m.Layers = slices.Repeat(m.Layers, maxLayers) })},
		{"configuration is over the limit", "/manifests/1", edited(func(m *v1.Manifest) { m.Config.Size = 1 << 30 })},
		{"configuration is over the limit", "/manifests/1", edited(func(m *v1.Manifest) { m.Config.Size = -1 })},
	} {
		t.Run(tc.want, func(t *testing.T) {
			handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, tc.path) {
					w.Header().Set("Content-Type", string(m.MediaType))
					_, _ = w.Write(tc.served)
					return
				}
				handler.ServeHTTP(w, r)
			}))
			defer server.Close()
			ref := strings.TrimPrefix(server.URL, "http://") + "/team/box:1"
			parsed, err := name.ParseReference(ref)
			require.NoError(t, err)
			require.NoError(t, remote.WriteIndex(parsed, sampleIndex(t)))

			image, err := newVerifier(t, sources.Sources{}).FromRegistry(t.Context(), ref, pins.AMD64)
			if err == nil {
				_, err = image.read(t.Context())
			}
			assert.ErrorContains(t, err, tc.want)
		})
	}
}

func TestUpstream(t *testing.T) {
	a := apttest.New(t, apttest.Options{}, apttest.Package{Name: "fine"}, apttest.Package{Name: "gone"}, apttest.Package{Name: "swapped"})
	box := pins.Box{Base: "base", Debs: []pins.Deb{a.Pin("fine"), a.Pin("gone"), a.Pin("swapped")}}
	a.Edit(func(files map[string][]byte) {
		delete(files, box.Debs[1].Path)
		files[box.Debs[2].Path] = bytes.ToUpper(files[box.Debs[2].Path])
	})
	// Everything else is on a server that lets nobody in.
	closed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer closed.Close()
	locked, err := pins.Lookup(pins.DefaultBox, pins.AMD64)
	require.NoError(t, err)
	box.Pip, box.Opencode, box.Harness = locked.Pip, locked.Opencode, locked.Harness
	box.Harness.Repository = closed.URL
	s := a.Sources()
	s.PyPI.URL, s.NPM.URL = closed.URL, closed.URL

	got, err := Upstream(t.Context(), newVerifier(t, s).Fetcher, inputsOf(box), pins.AMD64)
	require.NoError(t, err)
	assert.Equal(t, 1, got.Served)
	assert.Equal(t, []string{"apt gone", "apt swapped"}, named(got.Differences))
	var unreachable []string
	for _, u := range got.Unreachable {
		unreachable = append(unreachable, u.Pin)
	}
	assert.ElementsMatch(t, []string{"pip", "OPENCODE_VERSION", "HARNESS_REF"}, unreachable)
}

func TestUpstreamAsksTheRegistriesOfServices(t *testing.T) {
	serving, closed := serviceimagetest.Start(t), serviceimagetest.Start(t)
	image := func() v1.Image { return serviceimagetest.Image(t, pins.AMD64, v1.Config{}) }
	lost := image()
	box := pins.Box{ServiceImages: []pins.ServiceImage{serving.Push("fine", image()), serving.Push("lost", lost), closed.Push("closed", image())}}
	serving.Answer(serviceimagetest.Parts(t, lost)[2], http.StatusNotFound, "")
	closed.Close()

	inputs := slices.DeleteFunc(inputsOf(box), func(in fetch.Input) bool { return in.Kind != pins.KindService })
	got, err := Upstream(t.Context(), newVerifier(t, sources.Sources{}).Fetcher, inputs, pins.AMD64)
	require.NoError(t, err)
	assert.Equal(t, 1, got.Served)
	assert.Equal(t, []string{"service lost"}, named(got.Differences))
	require.Len(t, got.Unreachable, 1)
	assert.Equal(t, "closed", got.Unreachable[0].Pin)
}
