package lock

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/pins"
)

const ubuntu = "ubuntu-24.04"

// pushBase serves an index whose images have these packages installed in their top layer.
func pushBase(t *testing.T, installed map[string][]apttest.Package) (*httptest.Server, string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	var index v1.ImageIndex = empty.Index
	for arch, packages := range installed {
		image := empty.Image
		for _, status := range [][]byte{apttest.Status(apttest.Package{Name: "git"}), apttest.Status(packages...)} {
			layer, err := crane.Layer(map[string][]byte{"var/lib/dpkg/status": status})
			require.NoError(t, err)
			image, err = mutate.AppendLayers(image, layer)
			require.NoError(t, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/base:24.04")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	digest, err := index.Digest()
	require.NoError(t, err)
	return server, tag.String() + "@" + digest.String()
}

func debNames(box pins.Box) (names []pins.AptPackage) {
	for _, deb := range box.Debs {
		names = append(names, deb.Name)
	}
	return names
}

func TestABoxOnABaseImage(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.useArchive(apttest.New(t, apttest.Options{Ubuntu: true}, debs("1")...))
	server, base := pushBase(t, map[string][]apttest.Package{
		"amd64": {{Name: "dpkg"}},
		"arm64": {{Name: "dpkg"}, {Name: "python3"}},
	})
	w.Declared.Boxes = map[string]pins.Distribution{ubuntu: {Python: "3.12", Glibc: "2.39", Base: base, Snapshot: "20250102T000000Z"}}
	w.start()
	w.update(move(pins.KindApt))
	assert.Empty(t, w.Lock.Boxes[0].Debs)
	assert.Empty(t, w.archive.Requests(), "the snapshot is read only for --box")

	online := w.env
	offline, err := fetch.New(fetch.Options{Dir: t.TempDir(), Offline: true})
	require.NoError(t, err)
	w.env.Fetcher = offline
	_, err = w.complete(w.Lock.Boxes[0])
	w.env = online
	assert.ErrorContains(t, err, "pins fetch --box ubuntu-24.04")
	completed, err := w.complete(w.Lock.Boxes[0])
	require.NoError(t, err)
	assert.Equal(t, []pins.AptPackage{"git", "python3"}, debNames(completed))
	assert.Zero(t, completed.Busybox)

	w.update(Options{OnBase: []string{ubuntu}})
	assert.Equal(t, completed, w.Lock.Boxes[0], "the lock holds what a build resolved without it")
	assert.Equal(t, []pins.AptPackage{"git"}, debNames(w.Lock.Boxes[1]))
	assert.Empty(t, w.update(move(pins.KindApt)).Written)

	moved := w.Declared.Boxes[ubuntu]
	moved.Snapshot = "20250103T000000Z"
	w.Declared.Boxes[ubuntu] = moved
	assert.Equal(t, []string{"snapshot 20250102T000000Z>20250103T000000Z"}, rows(w.update(Options{OnBase: []string{ubuntu}}).Changes))

	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"less"}
	report := w.update(Options{})
	assert.Empty(t, w.Lock.Boxes[0].Debs)
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], "pins update --box ubuntu-24.04")

	completed, err = w.complete(w.Lock.Boxes[0])
	require.NoError(t, err)
	assert.Equal(t, []pins.AptPackage{"git", "less", "libtinfo", "python3"}, debNames(completed))

	assert.Contains(t, w.refused(Options{OnBase: []string{"ubuntu"}}), "choose ubuntu-24.04")
	server.Close()
	assert.Contains(t, w.refused(Options{OnBase: []string{ubuntu}}), "cannot read the base image")
}

func TestABaseThatIsNoDebian(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	_, base := pushBase(t, map[string][]apttest.Package{"amd64": nil})
	box := pins.Box{Name: ubuntu, Release: ubuntu, Platform: pins.AMD64, Base: base, Snapshot: "20250102T000000Z"}
	_, err := w.complete(box)
	assert.ErrorContains(t, err, "neither Debian nor Ubuntu")
	box.Platform = pins.ARM64
	_, err = w.complete(box)
	assert.ErrorContains(t, err, "linux/arm64")
}
