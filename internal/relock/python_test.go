package relock

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/apt/apttest"
	"boxbuild/internal/fetch"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/lockfile"
	"boxbuild/internal/pypi"
	"boxbuild/pins"
)

// realUV fetches uv from this machine's index, as a host without one does, and puts it on PATH.
func realUV(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the network")
	}
	fetcher, err := fetch.New(fetch.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	search := os.Getenv("PATH")
	t.Setenv("PATH", "")
	path, err := Env{Fetcher: fetcher}.findUV(t.Context())
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(path, filepath.Join(bin, "uv")))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+search)
}

func TestPython(t *testing.T) {
	realUV(t)
	t.Setenv("UV_INDEX", "http://127.0.0.1:1/ignored")

	t.Run("locks for each target and keeps what is locked", func(t *testing.T) {
		w := newWorld(t, apttest.Options{})
		w.wheel("tool-1.0-py3-none-any.whl", "lib", `armonly; platform_machine == "aarch64"`, `old; python_version < "3.13"`, `speed; extra == "fast"`)
		x86 := w.wheel("lib-1.0-cp313-cp313-manylinux2014_x86_64.whl")
		arm := w.wheel("lib-1.0-cp39-abi3-manylinux_2_28_aarch64.whl")
		w.wheel("armonly-1.0-py3-none-any.whl")
		w.wheel("speed-1.0-py3-none-any.whl")
		w.Declared.Devtools = []pins.Requirement{{Name: "Tool"}}
		report := w.update(Options{})
		assert.Equal(t, []string{"armonly >1.0", "lib >1.0", "tool >1.0"}, rows(report.Changes))
		assert.Equal(t, []string{"debian-13/arm64"}, report.Changes[0].On)
		assert.Equal(t, x86, w.Lock.Boxes[0].Devtools[0])
		assert.Equal(t, arm, w.Lock.Boxes[1].Devtools[1])
		assert.Equal(t, []string{"armonly", "lib"}, w.Lock.Boxes[1].Devtools[2].Requires)

		w.wheel("lib-2.0-py3-none-any.whl")
		w.wheel("pip-2.0-py3-none-any.whl")
		w.Declared.Devtools[0].Extras = []string{"fast"}
		assert.Equal(t, []string{"speed >1.0"}, rows(w.update(Options{}).Changes))

		good, wrong := w.onDisk(), strings.Repeat("0", 64)
		w.edit("python_lock.go", x86.SHA256, wrong)
		w.Lock.Boxes[0].Devtools[0].SHA256 = wrong
		w.compile()
		w.update(Options{})
		assert.Equal(t, good, w.onDisk(), "an edit is mended at the same version")

		assert.Equal(t, []string{"lib 1.0>2.0", "pip 1.0>2.0"}, rows(w.update(move(lockfile.Python)).Changes))
		assert.Empty(t, w.update(move(lockfile.Python)).Written)
		assert.Empty(t, lockcheck.Check(w.Declared, w.Lock, w.Source))

		w.serve("/simple/lib/", func(string) string { return "" })
		w.wheel("lib-2.0-py3-none-any.whl", "pip")
		assert.Contains(t, w.refused(move(lockfile.Python)), "other bytes under the name lib-2.0-py3-none-any.whl")
	})

	t.Run("stacks share a venv", func(t *testing.T) {
		w := newWorld(t, apttest.Options{})
		w.wheel("a-1.0-py3-none-any.whl", "lib")
		w.wheel("a-2.0-py3-none-any.whl", "lib")
		w.wheel("b-1.0-py3-none-any.whl", "lib<2")
		w.wheel("lib-1.0-py3-none-any.whl")
		w.wheel("lib-2.0-py3-none-any.whl")
		w.Declared.Stacks = map[string][]pins.Requirement{"ml": {{Name: "a", Version: "1"}}, "web": {{Name: "b"}}}
		report := w.update(move(lockfile.Python))
		assert.Equal(t, []string{"a >1.0", "b >1.0", "lib >1.0", "lib >1.0"}, rows(report.Changes))
		assert.Equal(t, []string{"a 1>2.0"}, rows(report.Held))

		w.Declared.Stacks["ml"] = []pins.Requirement{{Name: "lib", Version: "2.0"}}
		assert.Contains(t, w.refused(Options{}), "lib<2")
	})

	t.Run("yanked, missing and one-platform releases", func(t *testing.T) {
		w := newWorld(t, apttest.Options{})
		w.wheel("tool-2.0-py3-none-any.whl")
		w.serve("/simple/tool/", func(page string) string { return strings.Replace(page, "<a ", `<a data-yanked="it eats files" `, 1) })
		w.wheel("tool-1.0-py3-none-any.whl")
		w.Declared.Devtools = []pins.Requirement{{Name: "tool"}}
		assert.Equal(t, []string{"tool >1.0"}, rows(w.update(Options{}).Changes))
		w.Declared.Devtools[0].Version = "2.0"
		assert.Equal(t, []string{"tool 2.0 is yanked: it eats files"}, w.update(Options{}).Warnings)

		w.wheel("native-1.0-cp313-cp313-manylinux2014_x86_64.whl")
		w.Declared.Devtools = []pins.Requirement{{Name: "native"}}
		assert.Regexp(t, `(?s)devtools for debian-13/arm64.*native`, w.refused(Options{}))
		w.Declared.Devtools = []pins.Requirement{{Name: "typo"}}
		assert.Contains(t, w.refused(Options{}), "typo was not found")
	})
}

func TestALockedWheelIsNotMeasuredAgain(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	wheel, before := w.wheel("lib-1.0-py3-none-any.whl"), w.asked()
	found, err := newWheelFinder(w.env).find(t.Context(), pypi.Target{Python: "3.13"}, []*pins.Wheel{&wheel})
	require.NoError(t, err)
	assert.Equal(t, wheel.Size, found[0].Size)
	assert.Equal(t, 1, w.asked()-before, "only the project's page")
}

func TestWithNoUVAnywhere(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	t.Setenv("PATH", "")
	assert.Contains(t, w.refused(move(lockfile.Python)), "pipx install uv")
}

func FuzzParseCompiled(f *testing.F) {
	f.Add("# header\npluggy==1.6.0  # via pytest, pytest-cov\r\npytest==9.1.1\n")
	f.Add("x @ https://user:s3cret@files.example/x.whl\n")
	f.Fuzz(func(t *testing.T, text string) {
		wheels, err := parseCompiled(text)
		if err != nil {
			assert.NotContains(t, err.Error(), "https://user:s3cret@files.example")
		}
		for _, w := range wheels {
			assert.NotEmpty(t, w.Version)
			assert.NotContains(t, w.Requires, w.Name)
		}
	})
}
