package lock

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind/all"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/pins"
)

func TestNothingToDoAsksNobodyAndWritesNothing(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	require.Empty(t, checkAll(w.Declared, w.Lock, w.Source))
	asked := w.asked()
	report := w.update(Options{})
	assert.Empty(t, report.Changes)
	assert.Empty(t, report.Written)
	assert.Equal(t, asked, w.asked())

	// A later index with the same files moves nothing either.
	w.useArchive(apttest.New(t, apttest.Options{Date: time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)}, debs("1")...))
	assert.Empty(t, w.update(move(pins.KindApt, pins.KindAgent)).Written)
}

func TestAptMovesOnlyWhenAsked(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.archive.Publish(debs("2", apttest.Package{Name: "python3", Version: "1.1", Suite: "trixie-security"})...)

	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"less"}
	report := w.update(Options{})
	assert.Equal(t, []string{"less >2", "libtinfo >1.0"}, rows(report.Changes))
	assert.Equal(t, []string{"apt_lock.go", "declaration_lock.go"}, report.Written)

	newer := []string{"busybox-static 1>2", "git 1>2", "python3 1.0>1.1!"}
	before := w.onDisk()
	assert.Equal(t, newer, rows(w.update(Options{Move: []pins.Kind{pins.KindApt}, DryRun: true}).Changes))
	assert.Equal(t, before, w.onDisk())
	report = w.update(move(pins.KindApt))
	assert.Equal(t, newer, rows(report.Changes))
	assert.Equal(t, []string{"apt_lock.go"}, report.Written)

	delete(w.Declared.Apt, pins.StageDaily)
	assert.Equal(t, []string{"less 2>", "libtinfo 1.0>"}, rows(w.update(Options{}).Changes))
	assert.Empty(t, checkAll(w.Declared, w.Lock, w.Source))
}

func TestANewPackageMovesADroppedVersionThatConflictsWithIt(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.archive.Publish(debs("1", apttest.Package{Name: "old", Version: "1", Fields: map[string]string{"Conflicts": "new"}})...)
	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"old"}
	w.update(Options{})
	_, err := w.env.Fetcher.Get(t.Context(), apt.Kind.Input(pins.Box{Debs: []pins.Deb{w.archive.Pin("old")}}.Downloads()[0]))
	require.NoError(t, err)

	w.archive.Publish(debs("1", apttest.Package{Name: "old", Version: "2"}, apttest.Package{Name: "new"})...)
	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"new", "old"}
	assert.Equal(t, []string{"new >1.0", "old 1>2"}, rows(w.update(Options{}).Changes))
}

func TestAnEditedLockIsMendedNotSealed(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	good, wrong := w.onDisk(), strings.Repeat("0", 64)
	box := &w.Lock.Boxes[0]
	w.edit("apt_lock.go", box.Debs[1].SHA256, wrong)
	w.edit("opencode_lock.go", box.Opencode.SHA256, wrong)
	box.Debs[1].SHA256, box.Opencode.SHA256 = wrong, wrong
	w.compile()

	assert.Equal(t, []string{"git 1>1", "OPENCODE_VERSION 1.0.0>1.0.0"}, rows(w.update(Options{}).Changes))
	assert.Equal(t, good, w.onDisk())
}

func TestAFailureWritesNothing(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	// apt comes first and succeeds.
	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"less"}
	w.Declared.Opencode = "2.0.0"
	w.opencode("2.0.0", "x64")
	assert.Contains(t, w.refused(Options{}), `cannot lock OPENCODE_VERSION 2.0.0 for linux/arm64`)

	w.opencode("2.0.0", "arm64")
	w.serve("/npm/opencode-linux-x64-2.0.0.tgz", func(string) string { return "other bytes" })
	assert.Contains(t, w.refused(Options{}), "does not match the digest")

	w.Declared.Apt[pins.StageDaily] = []pins.AptPackage{"lesss"}
	assert.Contains(t, w.refused(Options{}), `"lesss" is not in`)

	w.useArchive(apttest.New(t, apttest.Options{Unsigned: true}, debs("1")...))
	assert.Contains(t, w.refused(Options{}), "sign")
}

func TestAnotherCheckoutIsRefused(t *testing.T) {
	for _, file := range []string{"declaration.go", "apt_lock.go"} {
		w := newWorld(t, apttest.Options{})
		w.edit(file, "\n", "\r\n")
		assert.Empty(t, w.update(Options{}).Written, "line ends are no difference")
		w.edit(file, `"1`, `"2`)
		assert.Contains(t, w.refused(move(pins.KindApt)), file+" is not what this binary was compiled from: run `make pins`")
		assert.Contains(t, w.refused(Options{DryRun: true}), "make pins")
	}
}

func TestOpencodeMovesToWhatEveryPlatformHas(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.opencode("1.9.0", "x64", "arm64")
	w.opencode("1.10.0", "x64")
	report := w.update(move(pins.KindAgent))
	assert.Equal(t, []string{"OPENCODE_VERSION 1.0.0>1.9.0"}, rows(report.Changes))
	assert.Equal(t, []string{"opencode 1.10.0 is out, but not yet as opencode-linux-arm64"}, report.Warnings)
	assert.Contains(t, w.onDisk()["declaration.go"], `opencodeVersion OpencodeVersion = "1.9.0" // mine`)

	w.opencode("1.0.0", "x64", "arm64")
	assert.Empty(t, w.update(move(pins.KindAgent)).Written, "forward only")
}

func TestATolerantDryRunGoesOnWithoutAnIndex(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.archive.Publish(debs("2")...)
	w.server.Close()
	report := w.update(Options{Move: all.Names(), DryRun: true, Tolerant: true})
	assert.Contains(t, rows(report.Changes), "git 1>2")
	require.Len(t, report.Warnings, 3)
	assert.Contains(t, report.Warnings[2], "harness was not checked")
	assert.Contains(t, w.refused(move(pins.KindPython)), "cannot read the Python index")
}

func TestBadDeclarations(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	asked := w.asked()
	for want, spoil := range map[string]func(*pins.Declaration){
		"not an exact version": func(d *pins.Declaration) { d.Opencode = "latest" },
		"a branch or tag":      func(d *pins.Declaration) { d.Harness = "main" },
		"holds a login":        func(d *pins.Declaration) { d.HarnessRepository = "https://me:s3cret@git.example/x" },
		"takes no packages":    func(d *pins.Declaration) { d.Apt[pins.StageEssential] = []pins.AptPackage{"git"} },
		`"ruff==1" is not`:     func(d *pins.Declaration) { d.Devtools = []pins.Requirement{{Name: "ruff==1"}} },
		`"-r x" is not`:        func(d *pins.Declaration) { d.Stacks = map[string][]pins.Requirement{"a": {{Name: "-r x"}}} },
		"exact version or":     func(d *pins.Declaration) { d.Devtools = []pins.Requirement{{Name: "ruff", Version: "1.*"}} },
		"lower-case word":      func(d *pins.Declaration) { d.Stacks = map[string][]pins.Requirement{"../a": {{Name: "x"}}} },
		"command of setup.sh":  func(d *pins.Declaration) { d.Stacks = map[string][]pins.Requirement{"gpu": {{Name: "x"}}} },
		"needs a digest":       func(d *pins.Declaration) { d.Boxes["x"] = pins.Distribution{Base: "ubuntu:24.04"} },
	} {
		w.Declared = w.Lock.Declaration
		w.compile()
		spoil(&w.Declared)
		assert.Contains(t, w.refused(Options{}), want)
	}
	assert.Equal(t, asked, w.asked())
}

func TestFallbackTakesWhatTheMirrorHas(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	pinned := w.Lock.Boxes[1]
	box, err := w.through(apt.Kind.Fallback.Apply, pinned, nil)
	require.NoError(t, err)
	assert.Equal(t, pinned, box)

	w.archive.Publish(debs("2")...)
	box, err = w.through(apt.Kind.Fallback.Apply, pinned, nil)
	require.NoError(t, err)
	assert.Equal(t, "1", pinned.Debs[1].Version)
	assert.Equal(t, "2", box.Debs[1].Version)
	assert.Equal(t, "arm64", box.Debs[1].Arch)
	err = w.fetch(box)
	assert.NoError(t, err)
}

func TestOverride(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	w.opencode("2.0.0", "x64")
	pinned, other := w.Lock.Boxes[0], strings.Repeat("a", 40)

	asked := w.asked()
	box, err := w.override(pinned, map[string]string{"OPENCODE_VERSION": "1.0.0", "HARNESS_REF": someCommit[:7]})
	require.NoError(t, err)
	assert.Equal(t, pinned, box)
	assert.Equal(t, asked, w.asked())

	args := map[string]string{"OPENCODE_VERSION": "v2.0.0", "HARNESS_REF": strings.ToUpper(other)}
	box, err = w.override(pinned, args)
	require.NoError(t, err)
	assert.Equal(t, pins.OpencodeVersion("2.0.0"), box.Opencode.Version)
	assert.Equal(t, other, box.Harness.Commit)

	asked = w.asked()
	err = w.fetch(pins.Box{Opencode: box.Opencode})
	require.NoError(t, err)
	assert.Equal(t, asked, w.asked(), "the build need not download it again")

	for arg, want := range map[string]string{
		"OPENCODE_VERSION=3.0.0": "not found", "OPENCODE_VERSION=latest": "exact version",
		"HARNESS_REF=main": "commit id", "HARNESS_REF=abcdef0": "40 digits needs no network",
	} {
		key, value, _ := strings.Cut(arg, "=")
		_, err := w.override(pinned, map[string]string{key: value})
		assert.ErrorContains(t, err, want)
	}
}
