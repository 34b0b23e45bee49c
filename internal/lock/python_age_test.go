package lock

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/kind/python"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

// Ages of a release, in hours.
const (
	seasoned = 1000
	minAge   = 72
	young    = 10
)

func pythonWorld(t *testing.T) *world {
	if testing.Short() {
		t.Skip("needs uv")
	}
	return newWorld(t, apttest.Options{})
}

// publish uploads a wheel of some age, whose command is its name. A file that is only
// NAME-VERSION runs everywhere.
func (w *world) publish(hours int, file string, requires ...string) {
	if !strings.HasSuffix(file, ".whl") {
		file += "-py3-none-any.whl"
	}
	name := w.tool(file, strings.Split(file, "-")[0], requires...).Name
	uploaded := time.Now().Add(-time.Duration(hours) * time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z")
	w.mark(name, file, fmt.Sprintf("data-upload-time=%q", uploaded))
}

func (w *world) mark(name, file, attribute string) {
	w.serve("/simple/"+name+"/", func(page string) string { return strings.Replace(page, ">"+file, " "+attribute+">"+file, 1) })
}

func (w *world) tools(specs ...string) {
	w.Declared.Tools = nil
	for _, spec := range specs {
		_, err := python.Kind.Declare(&w.Declared, spec)
		require.NoError(w, err)
	}
}

// aged has the minimum age, and Python fixes that are written NAME@VERSION.
func aged(fixes ...string) Options {
	opts := Options{Cutoff: time.Now().Add(-minAge * time.Hour)}
	for _, fix := range fixes {
		name, version, _ := strings.Cut(fix, "@")
		opts.Fixes = append(opts.Fixes, pins.Fix{Kind: pins.KindPython, Name: name, Version: version})
	}
	return opts
}

func agedMove() Options {
	opts := aged()
	opts.Move = []pins.Kind{pins.KindPython}
	return opts
}

func TestPythonMinimumAge(t *testing.T) {
	t.Run("holds back tools and their dependencies, and keeps what is locked", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "app-1.0", "lib")
		w.publish(young, "app-2.0", "lib", "extra")
		w.publish(young, "extra-1.0")
		w.publish(seasoned, "lib-1.0")
		w.publish(young, "lib-1.1")
		w.publish(young, "pip-2.0")
		w.tools("app")
		r := w.update(aged())
		assert.Equal(t, []string{"app >1.0", "lib >1.0"}, rows(r.Changes))
		assert.Equal(t, []string{"app 1.0>2.0", "lib 1.0>1.1"}, rows(r.TooNew))
		assert.Empty(t, r.Warnings)

		r = w.update(agedMove())
		assert.Empty(t, r.Changes)
		assert.Equal(t, []string{"pip 1.0>2.0", "app 1.0>2.0", "lib 1.0>1.1"}, rows(r.TooNew), "pip's page has dates for only some files")

		before := w.Lock
		assert.Equal(t, []string{"lib 1.0>1.1"}, rows(w.update(aged("lib@1.1")).Changes))

		merged := aged()
		merged.From, merged.Disputed = before, []pins.Change{{Kind: pins.KindPython, Pin: "lib", Old: "1.1", New: "1.0"}}
		mended, err := Resolve(t.Context(), w.env, w.Declared, merged)
		require.NoError(t, err)
		assert.Equal(t, []string{"lib 1.0>1.1"}, rows(mended.Changes), "a merge keeps the side that has the fix")

		w.publish(young+1, "lib-2.0")
		w.publish(seasoned, "app-1.5", "lib<1.1")
		r = w.update(agedMove())
		assert.Empty(t, r.Changes, "neither a release from before the locked one, nor a parent that would undo it")
		assert.Contains(t, rows(r.TooNew), "lib 1.1>2.0")

		w.mark("lib", "lib-1.1-py3-none-any.whl", "data-yanked")
		assert.Equal(t, []string{"app 1.0>1.5", "lib 1.1>1.0"}, rows(w.update(agedMove()).Changes), "a young pin that was yanked is given up")

		assert.Contains(t, rows(w.update(move(pins.KindPython)).Changes), "app 1.5>2.0", "with no cutoff")
	})

	t.Run("an exact version takes the least that it needs", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(young, "app-2.0", "core>=2", "lib")
		w.publish(seasoned, "core-1.0")
		for _, version := range []string{"1.9", "2.0", "2.1", "2.2"} {
			w.publish(young, "core-"+version)
		}
		w.publish(seasoned, "lib-1.0")
		w.publish(young, "lib-2.0")
		w.tools("app")
		_, err := w.relock(aged())
		var blamed *kind.PinError
		require.ErrorAs(t, err, &blamed)
		assert.Equal(t, "app", blamed.Pin)
		assert.Regexp(t, `(?s)every release of app .*boxbuild add python:app==2\.0.*min-age`, err)

		w.tools("app==2.0")
		r := w.update(aged())
		assert.Equal(t, []string{"app >2.0", "core >2.0", "lib >1.0"}, rows(r.Changes))
		assert.Equal(t, []string{"core 2.0 is under the minimum age, but was taken since app 2.0 needs it"}, r.Warnings)

		w.publish(young-1, "app-3.0")
		r = w.update(agedMove())
		assert.Empty(t, r.Changes)
		assert.Empty(t, r.Held, "a newer release that is too new is not offered")
		w.tools("app")
		assert.Empty(t, w.update(aged()).Changes)
	})

	t.Run("a file that was added to an old release is not taken", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(young, "app-1.0-cp313-cp313-manylinux2014_x86_64.whl", "smuggled")
		w.publish(seasoned, "app-1.0")
		w.publish(seasoned, "smuggled-1.0")
		w.tools("app==1.0")
		assert.Equal(t, []string{"app >1.0"}, rows(w.update(aged()).Changes))
		assert.Equal(t, "app-1.0-py3-none-any.whl", w.Lock.Boxes[0].Tools[0].Wheels[0].File)

		w.publish(seasoned, "native-1.0-py3-none-manylinux2014_x86_64.whl")
		w.tools("native")
		w.update(aged())
		gaps, without := w.Lock.Boxes[1].Gaps, w.Lock
		require.Len(t, gaps, 1)
		w.publish(young, "native-2.0-py3-none-manylinux2014_aarch64.whl")
		w.tools("native", "app")
		w.update(aged())
		assert.Equal(t, gaps, w.Lock.Boxes[1].Gaps, "a gap that was there fails no other change")

		w.tools("native>=1")
		opts := aged()
		opts.From = without
		_, err := Resolve(t.Context(), w.env, w.Declared, opts)
		assert.ErrorContains(t, err, "under the minimum age", "but none is made")
	})

	t.Run("an index with no dates is named", func(t *testing.T) {
		w := pythonWorld(t)
		w.tool("app-1.0-py3-none-any.whl", "app", "lib")
		w.publish(seasoned, "lib-1.0")
		w.publish(young, "lib-2.0")
		w.tools("app")
		r := w.update(aged())
		assert.Equal(t, []string{"app >1.0", "lib >1.0"}, rows(r.Changes))
		require.Len(t, r.Warnings, 1)
		assert.Contains(t, r.Warnings[0], "gives no release dates")
		assert.Empty(t, w.update(agedMove()).Warnings, "nothing was newly taken")
	})
}

func TestPythonFixes(t *testing.T) {
	t.Run("raises each copy, and as little else as it can", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "lib-1.0")
		w.publish(seasoned, "other-1.0")
		w.publish(seasoned, "app-1.0", "lib[fast]", "other")
		w.publish(seasoned, "capped-0.1", "lib")
		w.publish(seasoned, "capped-1.0", "lib<2")
		w.Declared.Devtools = []pins.Requirement{{Name: "app"}}
		w.Declared.Stacks = map[string][]pins.Requirement{"ml": {{Name: "lib", Version: "1.0"}}}
		w.edit("declaration.go", "\n)\n", "\n)\n\nvar ml = []Requirement{{Name: \"other\", Version: \"1.0\"}, {Name: \"lib\", Version: \"1.0\"}} // mine\n")
		w.compile()
		w.tools("app", "capped")
		w.update(aged())

		w.publish(young, "lib-2.0", `speed==2.0; extra == "fast"`)
		w.publish(young, "speed-2.0")
		w.publish(young, "lib-3.0")
		w.publish(seasoned, "other-2.0")
		w.publish(seasoned, "app-2.0", "lib[fast]")
		assert.Regexp(t, `(?s)lib to 2\.0 in the tool capped.*lib<2.*boxbuild remove python:capped`, w.refused(aged("lib@2.0")), "and not capped 0.1")
		w.publish(young, "capped-2.0", "lib")
		w.publish(young, "capped-3.0", "lib")
		assert.Contains(t, w.refused(aged("lib@2.0")), "--fix python:lib@2.0,python:capped@2.0`")

		before := w.Lock
		r := w.update(aged("Lib@1.5", "lib@2.0", "capped@2"))
		assert.ElementsMatch(t, []string{"capped 1.0>2.0", "lib 1.0>2.0", "lib 1.0>2.0", "lib 1.0>2.0", "lib 1.0>2.0", "speed >2.0", "speed >2.0"}, rows(r.Changes))
		assert.Contains(t, w.onDisk()["declaration.go"], `{{Name: "other", Version: "1.0"}, {Name: "lib", Version: "2.0"}} // mine`)
		assert.Empty(t, checkAll(w.Declared, w.Lock, w.Source))

		merged := aged()
		union, err := lockfile.Parse("both sides", string(slices.Concat(lockfile.Render(w.Lock), lockfile.Render(before))))
		require.NoError(t, err)
		merged.From = union
		merged.Disputed = slices.DeleteFunc(Changes(w.Lock, before), func(c pins.Change) bool { return c.New == "" })
		mended, err := Resolve(t.Context(), w.env, union.Declaration, merged)
		require.NoError(t, err)
		assert.Equal(t, w.Lock.Declaration.Stacks, mended.Lock.Declaration.Stacks, "a merge keeps a stack's rewritten version")
		assert.Empty(t, Changes(w.Lock, mended.Lock))

		asked := w.asked()
		assert.Empty(t, w.update(aged("lib@1.5")).Written)
		assert.Equal(t, asked, w.asked(), "a fix that is met needs no index")
	})

	t.Run("names what is in the way", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "lib-1.0")
		w.publish(seasoned, "app-1.0", "lib<2")
		w.tools("app==1.0")
		w.update(aged())
		w.publish(seasoned, "lib-2.1")
		w.publish(seasoned, "lib-2.2")
		w.publish(young, "lib-3.1")
		for _, version := range []string{"2.0", "3.0"} {
			w.publish(seasoned, "app-"+version, "lib")
		}
		for fix, want := range map[string]string{
			"lib@2":       "app==1.0 holds it back, and app 2.0 does not\nTo raise that too, run `boxbuild pins update --fix python:lib@2,python:app@2.0`",
			"lib@3":       "update --fix python:lib@3.1`",
			"lib@4":       "the highest that it has is 3.1",
			"app@4":       "the highest that it has is 3.0",
			"lip@2":       "the box has no python package lip",
			"lib@2.x":     "needs a Python package's name and version",
			"lib@2\n-e .": "is not a version",
		} {
			assert.Contains(t, w.refused(aged(fix)), want)
		}
		w.tools("app<2")
		w.update(aged())
		assert.Contains(t, w.refused(aged("lib@2")), "The declared range app<2 holds it back: widen that to include 2.0")

		w.tools("app==1.0")
		w.update(aged())
		opts := aged("lib@2", "app@1.5")
		opts.DryRun = true
		r := w.update(opts)
		assert.Equal(t, []string{"app 1.0>2.0", "lib 1.0>2.1"}, rows(r.Changes))
		assert.Equal(t, "app==2.0", r.Lock.Declaration.Tools[0].String())
		assert.Equal(t, "app==1.0", w.Declared.Tools[0].String(), "the caller's declaration is left alone")
	})

	t.Run("raises an exact parent within its major version", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "lib-1.0")
		w.publish(seasoned, "app-1.0", "lib<2")
		w.tools("app==1.0")
		w.update(aged())
		w.publish(seasoned, "lib-2.0")
		w.publish(seasoned, "lib-3.0")
		w.publish(seasoned, "app-1.1", "lib<3")
		w.publish(young, "app-1.2", "lib")
		assert.Contains(t, w.refused(aged("lib@3")), "--fix python:lib@3,python:app@1.2`")
		opts := aged("lib@2")
		opts.DryRun = true
		r := w.update(opts)
		assert.Equal(t, []string{"app 1.0>1.1", "lib 1.0>2.0"}, rows(r.Changes))
		assert.Equal(t, "app==1.1", r.Lock.Declaration.Tools[0].String())
		assert.Contains(t, r.Warnings, "app moves to 1.1, since its exact version did not allow the fix")
	})

	t.Run("lowers another package only if it must", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "lib-1.0")
		w.publish(seasoned, "lib-2.0")
		w.publish(seasoned, "app-1.0", "lib")
		w.tools("app")
		w.update(aged())
		w.publish(seasoned, "app-1.1", "lib<2")
		w.publish(seasoned, "app-1.2", "lib")
		assert.Equal(t, []string{"app 1.0>1.2"}, rows(w.update(aged("app@1.1")).Changes))

		w.publish(seasoned, "app-1.3", "lib<2")
		w.publish(young, "app-1.4", "lib")
		r := w.update(aged("app@1.3"))
		assert.Equal(t, []string{"app 1.2>1.3", "lib 2.0>1.0"}, rows(r.Changes))
		assert.Equal(t, []string{"lib goes back from 2.0 to 1.0 in the tool app, as app 1.3 demands; run `boxbuild audit` again"}, r.Warnings)
	})

	t.Run("pip, uv and a platform that lacks the fix", func(t *testing.T) {
		w := pythonWorld(t)
		w.publish(seasoned, "uv-1.0")
		w.publish(seasoned, "app-1.0")
		w.Declared.UV = pins.Requirement{Name: "uv"}
		w.tools("app")
		w.update(aged())
		w.publish(young, "uv-2.0")
		w.publish(young, "pip-2.0")
		w.publish(seasoned, "app-2.0-py3-none-manylinux2014_x86_64.whl")
		assert.Equal(t, []string{"pip 1.0>2.0", "uv 1.0>2.0"}, rows(w.update(aged("uv@2.0", "pip@2.0")).Changes))
		assert.Regexp(t, "no wheel of app 2.0 or later for .*aarch64", w.refused(aged("app@2.0")))
	})
}
