package lock

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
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
	"boxbuild/internal/kind/apt"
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

func TestAMoveTakesTheNewestBaseAndSnapshot(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.useArchive(apttest.New(t, apttest.Options{Ubuntu: true}, debs("1")...))
	installed := func(version string) map[string][]apttest.Package {
		libc := []apttest.Package{{Name: "libc6", Version: version + "+b1", Fields: map[string]string{"Source": "glibc (" + version + ")"}}}
		return map[string][]apttest.Package{"amd64": libc, "arm64": libc}
	}
	_, base := pushBase(t, installed("1"))
	const snapshot = "20250102T000000Z"
	w.Declared.Boxes = map[string]pins.Distribution{ubuntu: {Python: "3.12", Glibc: "2.39", Base: base, Snapshot: snapshot}}
	w.start()
	declaration := filepath.Join(w.Dir, "declaration.go")
	require.NoError(t, os.WriteFile(declaration, fmt.Appendf([]byte(w.onDisk()["declaration.go"]), "var box = Distribution{Base: %q, Snapshot: %q}\n", base, snapshot), 0o644))
	w.compile()
	w.update(Options{OnBase: []string{ubuntu}})
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	audited := func() (packages []string) {
		box := w.Lock.Boxes[0]
		debs := slices.DeleteFunc(box.Artifacts(), func(a pins.Artifact) bool { return a.Kind != pins.KindApt })
		subjects, err := apt.Kind.Identify(t.Context(), w.env, w.Lock.Declaration, box, debs)
		require.NoError(t, err)
		for _, s := range subjects {
			packages = append(packages, fmt.Sprint(s.Package.Ecosystem, " ", s.Package.Name, " ", s.Package.Version))
			assert.Equal(t, []string{"apt", "--box", ubuntu}, s.Fix("2"))
		}
		return packages
	}
	assert.Equal(t, []string{"Ubuntu:24.04 glibc 1", "Ubuntu:24.04 git 1", "Ubuntu:24.04 python3 1.0"}, audited())

	w.archive.Publish(debs("2")...)
	tag, _, _ := strings.Cut(base, "@")
	_, newer := pushBase(t, installed("2"))
	require.NoError(t, crane.Copy(newer, tag))
	w.update(Options{Move: []pins.Kind{pins.KindApt}, OnBase: []string{ubuntu}})
	assert.Equal(t, []string{"Ubuntu:24.04 glibc 2", "Ubuntu:24.04 git 2", "Ubuntu:24.04 python3 1.0"}, audited())
	moved := w.Lock.Declaration.Boxes[ubuntu]
	assert.Greater(t, moved.Snapshot, "2026")
	assert.Contains(t, w.onDisk()["declaration.go"], fmt.Sprintf("{Base: %q, Snapshot: %q}", moved.Base, moved.Snapshot))
	assert.Equal(t, digestOf(newer), digestOf(moved.Base))
}

func digestOf(image string) string { return image[strings.Index(image, "@"):] }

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
