package lock

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

// addApt resolves the world's declaration with more packages.
func (w *world) addApt(from pins.Lock, names string, components ...string) (*Result, error) {
	d := w.Declared
	d.AptComponents = components
	for name := range strings.FieldsSeq(names) {
		_, err := apt.Kind.Declare(&d, name)
		require.NoError(w, err)
	}
	return Resolve(w.Context(), w.env, d, Options{From: from})
}

func TestAddedAptPackages(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.archive.Publish(debs("2",
		apttest.Package{Name: "git-new", Depends: "git (>= 2)"},
		apttest.Package{Name: "git-rival", Fields: map[string]string{"Conflicts": "git"}},
		apttest.Package{Name: "broken", Depends: "middle"}, apttest.Package{Name: "middle", Depends: "absent"},
		apttest.Package{Name: "only-amd64", Arch: "amd64"}, apttest.Package{Name: "only-arm64", Arch: "arm64"},
		apttest.Package{Name: "vim", Provides: "editor"}, apttest.Package{Name: "nano", Provides: "editor"},
		apttest.Package{Name: "unrar", Component: "non-free"},
		apttest.Package{Name: "rar-gui", Component: "contrib", Depends: "unrar"})...)

	r, err := w.addApt(w.Lock, "less git")
	require.NoError(t, err)
	assert.Equal(t, []string{"less >2", "libtinfo >1.0"}, rows(r.Changes), "git stays, though a newer is out")
	assert.Empty(t, r.Warnings)
	assert.Equal(t, w.Lock.Boxes[0].Debs, slices.DeleteFunc(r.Lock.Boxes[0].Debs, func(d pins.Deb) bool { return d.Stage == pins.StageAdded }))

	r, err = w.addApt(w.Lock, "git-new")
	require.NoError(t, err)
	assert.Equal(t, []string{"git 1>2", "git-new >1.0"}, rows(r.Changes))
	require.Len(t, r.Warnings, 1)
	assert.Contains(t, r.Warnings[0], "move the stock box's git from 1 to 2")

	r, err = w.addApt(w.Lock, "only-amd64")
	require.NoError(t, err)
	assert.Empty(t, r.Lock.Boxes[0].Gaps)
	require.Len(t, r.Lock.Boxes[1].Gaps, 1)
	assert.Equal(t, "apt:only-amd64", r.Lock.Boxes[1].Gaps[0].Pin)
	r, err = w.addApt(r.Lock, "")
	require.NoError(t, err)
	assert.Equal(t, string(lockfile.Render(w.Lock)), string(lockfile.Render(r.Lock)), "taking it out again moves nothing")

	nonFree, err := w.addApt(w.Lock, "unrar", "non-free")
	require.NoError(t, err)
	assert.Equal(t, []string{"unrar >1.0"}, rows(nonFree.Changes))
	read, err := lockfile.Parse("lock", string(lockfile.Render(nonFree.Lock)))
	require.NoError(t, err)
	assert.Equal(t, []string{"non-free"}, read.Boxes[0].AptComponents)
	assert.Empty(t, Check(nonFree.Lock.Declaration, read))
	_, err = w.addApt(nonFree.Lock, "unrar")
	assert.ErrorContains(t, err, "is in non-free", "a locked package goes with its component")
	_, err = w.addApt(w.Lock, "", "nonfree")
	assert.ErrorContains(t, err, `no apt component "nonfree": choose from contrib, non-free, non-free-firmware`)

	for _, tc := range []struct{ names, pin, message string }{
		{"unrar", "unrar", `"unrar" is in non-free, which is not enabled: put apt-components = ["non-free"] under [packages]`},
		{"rar-gui", "rar-gui", `is in contrib and needs unrar from non-free, which is not enabled: put apt-components = ["contrib", "non-free"]`},
		{"only-arm64 typo", "typo", "check its spelling"},
		{"editor", "editor", "name a package that provides it (nano, vim)"},
		{"less git-rival", "git-rival", "git-rival 1.0 conflicts with git"},
		{"broken", "broken", "broken needs middle needs absent"},
	} {
		_, err := w.addApt(w.Lock, tc.names)
		failure, ok := errors.AsType[*kind.PinError](err)
		require.True(t, ok, "%s: %v", tc.names, err)
		assert.Equal(t, tc.pin, failure.Pin)
		assert.ErrorContains(t, err, tc.message)
	}
}

func TestAnAptPackageIsDeclaredByNameAlone(t *testing.T) {
	for spec, message := range map[string]string{
		"tree=2.2": `write "tree"`, "tree>=2": `write "tree"`, "Tree": "lower-case", "": "not an apt package's name",
		"a b": "not an apt package's name", "-y": "not an apt package's name", strings.Repeat("a", 201): "up to 200",
	} {
		var d pins.Declaration
		_, err := apt.Kind.Declare(&d, spec)
		assert.ErrorContains(t, err, message)
		assert.Empty(t, d.Apt)
	}
}
