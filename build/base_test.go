package build

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/llb"
	"boxbuild/pins"
)

// pushBase publishes a stand-in for ubuntu:24.04: the Debian box's essential set and Python, plus a
// file with a time of its own and, as in Ubuntu, another user with uid 1000.
func (b *bench) pushBase() (ref string, diffIDs []string) {
	t := b.t
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/base:core")
	require.NoError(t, err)

	core := b.plan("none")
	small := core.Pins
	small.Debs = slices.DeleteFunc(slices.Clone(small.Debs), func(deb pins.Deb) bool {
		return deb.Stage != pins.StageEssential && deb.Stage != pins.StagePython
	})
	small.Devtools, small.UV, small.Opencode = nil, pins.Wheel{}, pins.Opencode{}
	core.recipe, err = llb.Build(small, llb.Options{})
	require.NoError(t, err)
	options := b.options
	options.Push, options.Tags, options.Compression = true, []string{tag.String()}, "zstd"
	_, err = b.Image(t.Context(), options, core)
	require.NoError(t, err)

	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, file := range [][2]string{
		{"etc/base-release", "stand-in\n"},
		{"etc/passwd", "root:x:0:0:root:/root:/bin/bash\nubuntu:x:1000:1000::/home/ubuntu:/bin/bash\n"},
		{"etc/group", "root:x:0:\nsudo:x:27:ubuntu\nusers:x:100:root,ubuntu\nubuntu:x:1000:\n"},
		{"home/ubuntu/.profile", ""},
	} {
		require.NoError(t, files.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1])), ModTime: time.Unix(1700000000, 0)}))
		_, err = io.WriteString(files, file[1])
		require.NoError(t, err)
	}
	require.NoError(t, files.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
		tarball.WithMediaType("application/vnd.oci.image.layer.v1.tar+gzip"))
	require.NoError(t, err)
	pushed, err := remote.Image(tag)
	require.NoError(t, err)
	all, err := pushed.Layers()
	require.NoError(t, err)
	var layers []v1.Layer
	for i, entry := range core.recipe.Config.History {
		if strings.Contains(entry.CreatedBy, "apt: ") || strings.Contains(entry.CreatedBy, "mount points") {
			layers = append(layers, all[i])
		}
	}
	platform := core.recipe.Config.Platform
	base, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1),
		&v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}})
	require.NoError(t, err)
	base, err = mutate.AppendLayers(mutate.ConfigMediaType(base, types.OCIConfigJSON), append(layers, layer)...)
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, base))

	manifest, err := base.Digest()
	require.NoError(t, err)
	config, err := base.ConfigFile()
	require.NoError(t, err)
	for _, id := range config.RootFS.DiffIDs {
		diffIDs = append(diffIDs, id.String())
	}
	return tag.String() + "@" + manifest.String(), diffIDs
}

func TestABoxOnABaseImage(t *testing.T) {
	b := newBench(t)
	base, baseLayers := b.pushBase()
	archive := apttest.New(t, apttest.Options{Ubuntu: true, Formats: []string{"xz"}},
		apttest.Package{
			Name: "greeter", Compression: "zst", Depends: "libc6", Fields: map[string]string{"Pre-Depends": "greeting"},
			Files:   map[string]string{"usr/bin/greet": "#!/bin/sh\ncat /etc/greeter\n"},
			Scripts: map[string]string{"preinst": "#!/bin/sh\nset -e\ncp /etc/greeting /etc/greeter\n"},
		},
		apttest.Package{
			Name: "greeting", Compression: "zst", Component: "universe",
			Scripts: map[string]string{"postinst": "#!/bin/sh\necho hello >/etc/greeting\n"},
		})
	for _, setting := range archive.Env() {
		key, value, _ := strings.Cut(setting, "=")
		t.Setenv(key, value)
	}
	b.Client = New(b.opts)
	b.box.Release, b.box.Base, b.box.Snapshot, b.box.Debs, b.box.Busybox = "ubuntu-24.04", base, "20261201T000000Z", nil, pins.Deb{}
	b.box.Packages = map[pins.Stage][]pins.AptPackage{pins.StagePython: {"python3"}, pins.StageRequired: {"greeter"}}
	b.box.Devtools = slices.DeleteFunc(b.box.Devtools, func(w pins.Wheel) bool { return w.Name != "iniconfig" })

	plan := b.plan("starter")
	outcome, err := b.build(plan)
	require.NoError(t, err)
	built := outcome.Platforms[0]
	for i, layer := range baseLayers {
		assert.Equal(t, layer, built.DiffIDs[i].String(), "the base's layers are unchanged")
	}
	assert.Equal(t, []string{"hello", "1700000000", "box", "box", "sudo:x:27:", "users:x:100:root", "greeter", "greeting", "iniconfig"},
		strings.Fields(b.sh(plan.Ref, `greet; stat -c %Y /etc/base-release; getent passwd 1000 | cut -d: -f1; ls /home
			grep -e sudo -e users /etc/group; dpkg-query -Wf '${Package} ' 'greet*'
			/opt/devtools/bin/python -c 'import iniconfig; print(iniconfig.__name__)'`)))

	assert.Empty(t, b.drift(plan))

	asked := len(archive.Requests())
	assert.Equal(t, plan.Ref, b.plan("starter").Ref)
	assert.Len(t, archive.Requests(), asked, "a snapshot is read once")

	b.options.NoCache = true
	again, err := b.build(plan)
	require.NoError(t, err)
	assert.Equal(t, built.ConfigDigest, again.Platforms[0].ConfigDigest)
}
