package verify

import (
	"archive/tar"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/engine"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/testbox"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// realBox is the built image and its reference, each read once.
type realBox struct {
	ref    *reference
	image  *Image
	layers []*layer
	files  snapshot
}

func readRealBox(t *testing.T) realBox {
	ctx, name := t.Context(), testbox.Image(t)
	client, err := engine.Connect(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	v := &Verifier{Records: records.Default()}
	v.Fetcher, err = fetch.New(fetch.Options{})
	require.NoError(t, err)

	var b realBox
	b.image, err = v.FromEngine(ctx, client, name, "")
	require.NoError(t, err)
	b.layers, err = b.image.read(ctx)
	require.NoError(t, err)
	snapshots, err := stack(b.layers, len(b.layers))
	require.NoError(t, err)
	b.files = snapshots[0]

	box, err := pins.Lookup(pins.DefaultBox, b.image.Platform)
	require.NoError(t, err)
	s := &kind.Selection{Box: box, Harness: "starter", Local: map[string]fetch.Input{}}
	require.NoError(t, harness.Kind.Choose(ctx, s))
	b.ref, err = v.reference(ctx, s.Box, slices.AppendSeq(inputsOf(box), maps.Values(s.Local)))
	require.NoError(t, err)
	return b
}

func TestPlantedDrift(t *testing.T) {
	t.Setenv("BOXBUILD_APT_SNAPSHOT", "off")
	b := readRealBox(t)
	site := sitePackages(b.ref.box)
	python := "/usr/lib/python" + b.ref.box.Python
	cached := ".cpython-" + strings.ReplaceAll(b.ref.box.Python, ".", "") + ".pyc"
	status := string(b.files[listing.DpkgStatus].Data)
	editStatus := func(pattern, replacement string) member {
		return file(listing.DpkgStatus, regexp.MustCompile(pattern).ReplaceAllString(status, replacement))
	}
	info := func(name string) string {
		i := slices.IndexFunc(b.ref.box.Devtools, func(w pins.Wheel) bool { return w.Name == name })
		return site + "/" + name + "-" + b.ref.box.Devtools[i].Version + ".dist-info"
	}

	t.Run("none", func(t *testing.T) {
		result, err := b.ref.compare(b.image, append(slices.Clone(b.layers), layerOf(t, folder("/usr"), folder("/usr/bin"))))
		require.NoError(t, err)
		assert.Empty(t, result.Differences)
		assert.Greater(t, result.Compared, 10_000)
	})

	for _, tc := range []struct {
		name  string
		plant []member
		// want is "kind pin path" of a difference that must be reported.
		want string
		// generated marks drift that only shows as a layer above the graph's.
		generated bool
	}{
		{name: "a package added", want: "apt netcat",
			plant: []member{file(listing.DpkgStatus, status+"\nPackage: netcat\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n")}},
		{name: "a package removed", want: "apt jq", plant: []member{editStatus(`(?s)Package: jq\n.*?\n\n`, "")}},
		{name: "a package at another version", want: "apt curl", plant: []member{editStatus(`(?s)(Package: curl\n.*?\nVersion: )`, "${1}9:")}},
		{name: "a package half installed", want: "apt make", plant: []member{editStatus(`(Package: make\nStatus: install ok) installed`, "$1 unpacked")}},
		{name: "dpkg's records deleted", want: "apt bash", plant: []member{whiteout(listing.DpkgStatus)}},
		{name: "a file changed, and its md5sums with it", want: "apt git /usr/bin/git",
			plant: []member{program("/usr/bin/git", "x"), file("/var/lib/dpkg/info/git.md5sums", "9dd4e461268c8034f5c8564e155c67a6  usr/bin/git\n")}},
		{name: "a file deleted", want: "apt ripgrep /usr/bin/rg", plant: []member{whiteout("/usr/bin/rg")}},
		{name: "a file deleted and excluded in the image's dpkg.cfg", want: "apt jq /usr/bin/jq",
			plant: []member{whiteout("/usr/bin/jq"), file(contract.DpkgConfig, "path-exclude=/usr/bin/jq\n")}},
		{name: "a licence deleted", want: "apt jq /usr/share/doc/jq/copyright", plant: []member{whiteout("/usr/share/doc/jq")}},
		{name: "a folder made opaque", want: "apt libpython" + b.ref.box.Python + "-stdlib " + python + "/sqlite3/dbapi2.py",
			plant: []member{file(python+"/sqlite3/"+opaqueMarker, "")}},
		{name: "a folder made opaque by an attribute", want: "python pytest " + site + "/_pytest",
			plant: []member{folder(site + "/_pytest").xattr("trusted.overlay.opaque")}},
		{name: "a file replaced by a symbolic link", want: "apt curl /usr/bin/curl", plant: []member{symlink("/usr/bin/curl", "true")}},
		{name: "a file replaced by a hard link", want: "apt curl /usr/bin/curl", plant: []member{hardlink("/usr/bin/curl", "/usr/bin/true")}},
		{name: "a folder replaced by a link", want: "python pytest " + site + "/_pytest", plant: []member{symlink(site+"/_pytest", "/var/tmp")}},
		{name: "a link turned elsewhere", want: "apt dash /usr/bin/sh", plant: []member{symlink("/usr/bin/sh", "bash")}},
		{name: "setuid through a second name", want: "apt bash /usr/bin/bash", plant: []member{hardlink("/var/x", "/usr/bin/bash").mode(0o4755)}},
		{name: "an owner changed", want: "apt make /usr/bin/make", plant: []member{hardlink("/var/x", "/usr/bin/make").ownedBy(1000)}},
		{name: "a capability added", want: "apt jq /usr/bin/jq", plant: []member{hardlink("/var/x", "/usr/bin/jq").xattr("security.capability")}},
		{name: "a conffile edited", want: "apt base-files /etc/host.conf", plant: []member{file("/etc/host.conf", "x")}},
		{name: "an alternative turned elsewhere", want: "file unpinned /usr/bin/awk",
			plant: []member{program("/var/awk", "x"), symlink("/etc/alternatives/awk", "/var/awk")}},
		{name: "a program that shadows another", want: "file unpinned /usr/local/bin/make", plant: []member{program("/usr/local/bin/make", "x")}},
		{name: "a link that shadows a program", want: "file unpinned /usr/local/bin/make", plant: []member{symlink("/usr/local/bin/make", "/usr/bin/true")}},
		{name: "a program without a package", want: "file unpinned /usr/bin/docker", plant: []member{program("/usr/bin/docker", "x")}},
		{name: "a preloaded library", want: "file unpinned /etc/ld.so.preload", plant: []member{file("/etc/ld.so.preload", "x")}},
		{name: "a setuid file out of the way", want: "file unpinned /var/x", plant: []member{file("/var/x", "x").mode(0o4755)}},
		{name: "a device", want: "file unpinned /var/disk", plant: []member{{Header: tar.Header{Name: "var/disk", Typeflag: tar.TypeBlock}}}},
		{name: "a key in the home folder", want: "file unpinned /home/box/.ssh/id", plant: []member{file("/home/box/.ssh/id", "x")}},

		{name: "a distribution added", want: "python left-pad " + site + "/Left_Pad-1.0.dist-info",
			plant: []member{file(site+"/Left_Pad-1.0.dist-info/METADATA", "x")}},
		{name: "a distribution added to the system's Python", want: "python ruff /usr/local/lib/python3/dist-packages/ruff-1.dist-info",
			plant: []member{folder("/usr/local/lib/python3/dist-packages/ruff-1.dist-info")}},
		{name: "a distribution removed", want: "python mypy", plant: []member{whiteout(info("mypy"))}},
		{name: "a distribution at another version", want: "python pytest",
			plant: []member{whiteout(info("pytest")), file(site+"/pytest-0.1.dist-info/METADATA", "x")}},
		{name: "a module changed, and RECORD with it", want: "python pluggy " + site + "/pluggy/__init__.py",
			plant: []member{file(site+"/pluggy/__init__.py", "x"), file(info("pluggy")+"/RECORD", "x")}},
		{name: "a module added to a package", want: "python pluggy " + site + "/pluggy/more.py", plant: []member{file(site+"/pluggy/more.py", "x")}},
		{name: "a wheel's program changed", want: "python ruff /opt/devtools/bin/ruff", plant: []member{program("/opt/devtools/bin/ruff", "x")}},
		{name: "a launcher deleted", want: "python pytest /opt/devtools/bin/pytest", plant: []member{whiteout("/opt/devtools/bin/pytest")}},
		{name: "a .pth file added", want: "file unpinned " + site + "/a.pth", plant: []member{file(site+"/a.pth", "import x")}},
		{name: "bytecode without a source", want: "file unpinned " + python + "/__pycache__/x" + cached, plant: []member{file(python+"/__pycache__/x"+cached, "x")}},

		{name: "opencode replaced", want: "opencode OPENCODE_VERSION " + agent.Default.Path(), plant: []member{program(agent.Default.Path(), "x")}},
		{name: "opencode deleted", want: "opencode OPENCODE_VERSION " + agent.Default.Path(), plant: []member{whiteout(agent.Default.Path())}},
		{name: "the harness edited", want: "harness HARNESS_REF " + contract.Harness + "/install.sh", plant: []member{program(contract.Harness+"/install.sh", "x")}},
		{name: "the harness added to", want: "harness HARNESS_REF " + contract.Harness + "/more", plant: []member{file(contract.Harness+"/more", "x")}},
		{name: "a stack's hashes edited", want: "box stack ml " + contract.Stacks + "/ml.txt", plant: []member{file(contract.Stacks+"/ml.txt", "numpy")}},
		{name: "setup.sh edited", want: "box boxbuild /usr/local/bin/setup.sh", plant: []member{program("/usr/local/bin/setup.sh", "x")}},

		{name: "bytecode changed", generated: true, want: "python pluggy " + site + "/pluggy/__pycache__/__init__" + cached,
			plant: []member{file(site+"/pluggy/__pycache__/__init__"+cached, "x")}},
		{name: "a launcher changed", generated: true, want: "python pytest /opt/devtools/bin/pytest", plant: []member{program("/opt/devtools/bin/pytest", "x")}},
		{name: "the installed harness changed", generated: true, want: "harness HARNESS_REF " + agent.Default.Config + "/AGENTS.md",
			plant: []member{file(agent.Default.Config+"/AGENTS.md", "x")}},
		{name: "a certificate added", generated: true, want: "file unpinned /etc/ssl/certs/ca-certificates.crt",
			plant: []member{file("/etc/ssl/certs/ca-certificates.crt", "x")}},
		{name: "a generated file deleted", generated: true, want: "file unpinned /etc/passwd", plant: []member{whiteout("/etc/passwd")}},
		{name: "a folder opened to all", generated: true, want: "file unpinned /usr/bin", plant: []member{folder("/usr/bin").mode(0o777)}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			// Unless it has to, no case leans on the count of layers: the plant
			// passes for part of the build, as in an image that was repacked.
			ref := *b.ref
			if !tc.generated {
				ref.history = append(slices.Clone(ref.history), ref.history[0])
			}
			result, err := ref.compare(b.image, append(slices.Clone(b.layers), layerOf(t, tc.plant...)))
			require.NoError(t, err)
			assert.Contains(t, named(result.Differences), tc.want)
		})
	}

	for want, edit := range map[string]func(*Image){
		"image platform":       func(i *Image) { i.Platform = "linux/riscv64" },
		"image USER":           func(i *Image) { i.config.User = "" },
		"image ENTRYPOINT":     func(i *Image) { i.config.Entrypoint = []string{"sh"} },
		"image HEALTHCHECK":    func(i *Image) { i.config.Healthcheck = &v1.HealthConfig{Test: []string{"CMD", "x"}} },
		"image ONBUILD":        func(i *Image) { i.config.OnBuild = []string{"RUN x"} },
		"image SHELL":          func(i *Image) { i.config.Shell = []string{"x"} },
		"image STOPSIGNAL":     func(i *Image) { i.config.StopSignal = "SIGKILL" },
		"image ENV PATH":       func(i *Image) { i.config.Env = slices.Concat([]string{"PATH=/workspace"}, i.config.Env) },
		"image ENV LD_PRELOAD": func(i *Image) { i.config.Env = slices.Concat(i.config.Env, []string{"LD_PRELOAD=secret"}) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			image := *b.image
			edit(&image)
			result, err := b.ref.compare(&image, b.layers)
			require.NoError(t, err)
			require.Equal(t, []string{want}, named(result.Differences))
			assert.NotContains(t, result.Differences[0].Found, "secret")
		})
	}
}
