package verify

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// smallBox is a reference that holds nothing but the venv, for a test to add to.
func smallBox() (*reference, []member) {
	box := pins.Box{Platform: pins.AMD64, Python: "3.12", Pip: pins.Wheel{Name: "pip", Version: "1"}}
	venv := []member{file(contract.Devtools+"/pyvenv.cfg", ""), symlink(contract.Devtools+"/bin/python3", "/usr/bin/python3"), folder(sitePackages(box) + "/pip-1.dist-info")}
	return &reference{box: box, history: make([]ocispec.History, 1), filter: parseFilter("path-exclude=/usr/share/man/*"), artifacts: []artifact{{Entries: []listing.Entry{
		listing.Generated(venv[0].Name), listing.Generated(venv[1].Name),
	}}}}, venv
}

func differences(t *testing.T, ref *reference, layers ...*layer) []Difference {
	image := &Image{Platform: pins.AMD64}
	for _, layer := range layers {
		image.DiffIDs = append(image.DiffIDs, layer.DiffID)
	}
	result, err := ref.compare(image, layers)
	require.NoError(t, err)
	return result.Differences
}

func (ref *reference) addDeb(t *testing.T, p apttest.Package) {
	l, err := apt.Kind.List(pins.Artifact{}, fetch.InMemory(p.Build(t)).SectionReader)
	require.NoError(t, err)
	ref.artifacts = append(ref.artifacts, artifact{owner{pins.KindApt, p.Name}, l})
	ref.box.Debs = append(ref.box.Debs, pins.Deb{Name: pins.AptPackage(p.Name), Version: p.Version, Arch: "all"})
}

func TestWhatDpkgMayDo(t *testing.T) {
	ref, built := smallBox()
	packages := []apttest.Package{
		{Name: "links", Version: "1", Links: map[string]string{"/lib": "usr/lib"}, Compression: "xz"},
		{Name: "old", Version: "1", Compression: "zst", Files: map[string]string{"/lib/libold.so.1.0": "old", "/usr/bin/tool": "#!old", "/usr/share/man/tool.1": "man"}},
		{Name: "new", Version: "1", Files: map[string]string{"/usr/bin/tool": "#!new", "/usr/bin/agent": "#!agent"},
			Scripts: map[string]string{"postinst": "#!/bin/sh\nchmod 2755 /usr/bin/agent"}},
	}
	for _, p := range packages {
		ref.addDeb(t, p)
	}
	built = append(built, file(listing.DpkgStatus, string(apttest.Status(packages...))),
		symlink("/lib", "usr/lib"), file("/usr/lib/libold.so.1.0", "old"), symlink("/usr/lib/libold.so.1", "libold.so.1.0"),
		program("/usr/bin/tool", "#!new"), program("/usr/bin/tool.distrib", "#!old"), file("/usr/bin/agent", "#!agent").mode(0o2755),
		file("/var/cache/index", "generated"))
	assert.Empty(t, differences(t, ref, layerOf(t, built...)))

	assert.Equal(t, []string{"apt new /usr/bin/agent", "apt old /usr/share/man/tool.1"}, named(differences(t, ref, layerOf(t, built...),
		layerOf(t, file("/usr/bin/agent", "#!agent").mode(0o4755), file("/usr/share/man/tool.1", "other")))))

	ref.history = make([]ocispec.History, 5)
	assert.Equal(t, []string{"image layers"}, named(differences(t, ref, layerOf(t, built...))), "a squashed image")
}

func TestABoxOnABase(t *testing.T) {
	ref, built := smallBox()
	kept, old := apttest.Package{Name: "kept"}, apttest.Package{Name: "lib", Version: "1"}
	upgrade := apttest.Package{Name: "lib", Version: "2", Files: map[string]string{"/lib/lib.so.2": "2"}}
	ref.addDeb(t, upgrade)
	baseFiles := []member{file(listing.DpkgStatus, string(apttest.Status(kept, old))), symlink("/lib", "usr/lib"),
		file("/usr/lib/lib.so.1", "1"), file("/usr/bin/su", "su").mode(0o4755), file("/etc/passwd", "root")}
	base := layerOf(t, baseFiles...)
	ref.base = []string{base.DiffID}
	built = append(built, file(listing.DpkgStatus, string(apttest.Status(kept, upgrade))),
		whiteout("/usr/lib/lib.so.1"), file("/usr/lib/lib.so.2", "2"), file("/etc/passwd", "root box"))

	assert.Empty(t, differences(t, ref, base, layerOf(t, built...)))
	assert.Equal(t, []string{"image base"}, named(differences(t, ref, layerOf(t, append(baseFiles, file("/x", ""))...), layerOf(t, built...))))
	assert.Equal(t, []string{"file unpinned /usr/bin/su"}, named(differences(t, ref, base, layerOf(t, append(built, program("/usr/bin/su", "x"))...))))
	assert.Equal(t, []string{"file unpinned /usr/bin/su"}, named(differences(t, ref, base, layerOf(t, built...), layerOf(t, whiteout("/usr/bin/su")))))
	assert.Equal(t, []string{"apt kept"}, named(differences(t, ref, base, layerOf(t, append(built, file(listing.DpkgStatus, string(apttest.Status(upgrade))))...))))
}

func TestTheHarnessAgainstARealCommit(t *testing.T) {
	// "a.txt" sorts between "a" and "a/", which is where tree hashes go wrong.
	tree := []member{program("install.sh", "#!/bin/sh"), file("a/b", "b"), file("a.txt", "a"), symlink("link", "a/b")}
	dir := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "a"), 0o755))
	ref, built := smallBox()
	for _, m := range tree {
		if m.Linkname != "" {
			require.NoError(t, os.Symlink(m.Linkname, filepath.Join(dir, m.Name)))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(dir, m.Name), []byte(m.content), fs.FileMode(m.Mode)))
		}
		m.Name = contract.Harness + "/" + m.Name
		built = append(built, m)
	}
	git("init", "-q")
	git("add", ".")
	git("commit", "-qm", "one")
	ref.box.Harness.Commit = strings.TrimSpace(git("rev-parse", "HEAD"))
	built = append(built, file(contract.HarnessCommit, git("cat-file", "commit", "HEAD")))
	assert.Empty(t, differences(t, ref, layerOf(t, built...)))

	git("commit", "-qm", "two", "--allow-empty")
	const whole, inTree = "harness HARNESS_REF", "harness HARNESS_REF " + contract.Harness
	for name, tc := range map[string]struct {
		plant member
		want  []string
	}{
		"edited":         {file(contract.Harness+"/a/b", "x"), []string{inTree, inTree + "/a/b"}},
		"added to":       {file(contract.Harness+"/c", "x"), []string{inTree, inTree + "/c"}},
		"deleted from":   {whiteout(contract.Harness + "/a.txt"), []string{inTree, inTree + "/a.txt"}},
		"executable":     {program(contract.Harness+"/a.txt", "a"), []string{inTree, inTree + "/a.txt"}},
		"setuid":         {program(contract.Harness+"/install.sh", "#!/bin/sh").mode(0o4755), []string{inTree + "/install.sh"}},
		"another commit": {file(contract.HarnessCommit, git("cat-file", "commit", "HEAD")), []string{whole}},
		"no commit":      {whiteout(contract.HarnessCommit), []string{whole}},
	} {
		assert.Equal(t, tc.want, named(differences(t, ref, layerOf(t, built...), layerOf(t, tc.plant))), name)
	}
}

func TestFilter(t *testing.T) {
	f := parseFilter("# path-exclude=/usr/*\npath-exclude=/usr/share/doc/*\npath-include /usr/share/doc/*/copyright\npath-exclude=/man[1-9]/?.gz\n")
	for p, want := range map[string]bool{
		"/usr/share/doc/a/b/c": true, "/usr/share/doc/a/copyright": false, "/usr/bin/a": false, "/man1/a.gz": true, "/man1/axgz": false,
	} {
		assert.Equal(t, want, f.excludes(p), p)
	}
}

func TestStack(t *testing.T) {
	lower := layerOf(t, file("a/1", ""), file("a/b/2", ""), file("c/3", ""), symlink("link", "c"), symlink("loop", "loop"))
	snapshots, err := stack([]*layer{lower, layerOf(t,
		file("a/new", ""), file("a/"+opaqueMarker, ""), file("c", "now a file"), whiteout("c"), file("../../up", ""))}, 1, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"/a", "/a/new", "/c", "/link", "/loop", "/up"}, slices.Sorted(maps.Keys(snapshots[1])), "whiteouts spare their own layer")
	assert.Equal(t, "/c/3", snapshots[0].resolve("/a/../link/3"))
	assert.Empty(t, snapshots[0].resolve("/loop"))

	for want, plant := range map[string]member{
		`layer 2: it writes below "/link"`: file("link/3", "x"),
		`which is not a file`:              hardlink("x", "missing"),
	} {
		_, err = stack([]*layer{lower, layerOf(t, plant)}, 2)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzLayer(f *testing.F) {
	f.Add(tarOf(f, file(listing.DpkgStatus, "Package: a\n"), hardlink("b", listing.DpkgStatus), symlink("usr/bin/c", "c"), whiteout("d/e"), file(contract.Harness+"/f", "")))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := listLayer(bytes.NewReader(data))
		if err != nil {
			return
		}
		ref, _ := smallBox()
		ref.box.Harness.Commit = strings.Repeat("0", 40)
		if result, err := ref.compare(&Image{Platform: pins.AMD64}, []*layer{l, l}); err == nil {
			require.Contains(t, named(result.Differences), "harness HARNESS_REF")
		}
	})
}

func FuzzFilter(f *testing.F) {
	f.Add("path-exclude=/a/[!b]*\npath-include=/a/?")
	f.Fuzz(func(t *testing.T, config string) {
		require.False(t, parseFilter(config+"\npath-include=*").excludes("/a/c"))
	})
}

func TestLimits(t *testing.T) {
	_, err := listLayer(bytes.NewReader(tarOf(t, file(strings.Repeat("a", listing.MaxPath+1), ""))))
	assert.ErrorContains(t, err, "over the limit of 4096 bytes")

	_, err = chooseImage(archivedManifest{data: make([]byte, listing.MaxDocument+1)}, "", nil)
	assert.ErrorContains(t, err, "over the limit of 16 MiB")

	// Only a header is needed to announce a huge file.
	var huge bytes.Buffer
	require.NoError(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: listing.MaxBytes + 1}))
	_, err = listLayer(&huge)
	assert.ErrorIs(t, err, listing.ErrTooLarge)

	// A deep path is short, but each folder on the way has a name of its own.
	var deep []member
	for i := range 40 {
		deep = append(deep, file(fmt.Sprint(i, strings.Repeat("/a", 2000)), ""))
	}
	_, err = stack([]*layer{layerOf(t, deep...)}, 1)
	assert.ErrorIs(t, err, listing.ErrTooLarge)
}
