package lock

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/kind/python"
	"boxbuild/pins"
)

func TestPython(t *testing.T) {
	if testing.Short() {
		t.Skip("needs uv")
	}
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

		assert.Equal(t, []string{"lib 1.0>2.0", "pip 1.0>2.0"}, rows(w.update(move(pins.KindPython)).Changes))
		assert.Empty(t, w.update(move(pins.KindPython)).Written)
		assert.Empty(t, checkAll(w.Declared, w.Lock, w.Source))

		w.serve("/simple/lib/", func(string) string { return "" })
		w.wheel("lib-2.0-py3-none-any.whl", "pip")
		assert.Contains(t, w.refused(move(pins.KindPython)), "different content for lib-2.0-py3-none-any.whl")
	})

	t.Run("drops a locked uv that was never declared", func(t *testing.T) {
		w := newWorld(t, apttest.Options{})
		w.update(Options{})
		withoutUV := w.onDisk()
		w.wheel("uv-1.0-py3-none-any.whl")
		w.Declared.UV = pins.Requirement{Name: "uv"}
		w.update(Options{})

		// A merge can bring another checkout's more_lock.go.
		w.Declared.UV, w.Lock.Declaration.UV = pins.Requirement{}, pins.Requirement{}
		assert.Equal(t, []string{"uv 1.0>"}, rows(w.update(Options{}).Changes))
		assert.Equal(t, withoutUV, w.onDisk())
	})

	t.Run("stacks share a venv", func(t *testing.T) {
		w := newWorld(t, apttest.Options{})
		w.wheel("a-1.0-py3-none-any.whl", "lib")
		w.wheel("a-2.0-py3-none-any.whl", "lib")
		w.wheel("b-1.0-py3-none-any.whl", "lib<2")
		w.wheel("lib-1.0-py3-none-any.whl")
		w.wheel("lib-2.0-py3-none-any.whl")
		w.Declared.Stacks = map[string][]pins.Requirement{"ml": {{Name: "a", Version: "1"}}, "web": {{Name: "b"}}}
		report := w.update(move(pins.KindPython))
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

func TestWithNoUVAnywhere(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	t.Setenv("PATH", "")
	assert.Contains(t, w.refused(move(pins.KindPython)), "pipx install uv")
}

func TestPythonTools(t *testing.T) {
	if testing.Short() {
		t.Skip("needs uv")
	}
	w := newWorld(t, apttest.Options{})
	declare := func(specs ...string) {
		w.Declared.Tools = nil
		for _, spec := range specs {
			_, err := python.Kind.Declare(&w.Declared, spec)
			require.NoError(t, err)
		}
	}
	w.wheel("lib-1.0-py3-none-any.whl")
	w.wheel("lib-2.0-py3-none-any.whl")
	w.tool("old-1.0-py3-none-any.whl", "old", "lib<2")
	for _, version := range []string{"1.0", "2.0", "3.0"} {
		w.tool("new-"+version+"-py3-none-any.whl", "new", "lib>=2")
	}
	declare("old", "New >=1, <3")
	assert.Equal(t, []string{"lib >1.0", "lib >2.0", "new >2.0", "old >1.0"}, rows(w.update(Options{}).Changes))
	assert.Equal(t, []string{"new"}, w.Lock.Boxes[0].Tools[0].Commands)
	assert.Empty(t, w.Lock.Boxes[0].Devtools)

	w.serve("/simple/old/", func(string) string { return "" })
	declare("old", "new==3")
	assert.Equal(t, []string{"new 2.0>3.0"}, rows(w.update(Options{}).Changes), "the index is not asked about the other tool")

	w.serve("/simple/source/", func(string) string { return `<a href="/files/source-1.0.tar.gz">source-1.0.tar.gz</a>` })
	w.tool("torn-1.0-py3-none-any.whl", "torn", "lib<2", "new")
	w.tool("twin-1.0-py3-none-any.whl", "new")
	for name, fix := range map[string]string{
		"typo": "Check the spelling", "source": "Only wheels", "torn": "another version", "lib": "no command of its own", "twin": "both have the command new",
	} {
		declare("new==3", name)
		_, err := Resolve(t.Context(), w.env, w.Declared, Options{From: w.Lock})
		var blamed *kind.PinError
		require.ErrorAs(t, err, &blamed, name)
		assert.Equal(t, name, blamed.Pin)
		assert.ErrorContains(t, err, fix)
	}

	w.tool("native-1.0-py3-none-manylinux2014_x86_64.whl", "native")
	declare("native")
	w.update(Options{})
	assert.Len(t, w.Lock.Boxes[0].Tools, 1)
	assert.Empty(t, w.Lock.Boxes[0].Gaps)
	require.Len(t, w.Lock.Boxes[1].Gaps, 1)
	assert.Equal(t, "python:native", w.Lock.Boxes[1].Gaps[0].Pin)

	declare()
	assert.Equal(t, []string{"native 1.0>"}, rows(w.update(Options{}).Changes))
	assert.Empty(t, w.Lock.Boxes[1].Gaps)
}
