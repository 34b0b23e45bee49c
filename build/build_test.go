package build

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/cache"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/llb"
	"boxbuild/pins"
)

func TestAHarnessFolderCountsByItsContent(t *testing.T) {
	box, err := pins.Lookup(pins.DefaultBox, pins.AMD64)
	require.NoError(t, err)
	b := &bench{Client: New(Options{}), t: t, box: box}
	one := harnessFolder(t, "true")
	assert.Equal(t, b.plan(one).Ref, b.plan(one+"/.").Ref)

	refs := []string{b.plan(one).Ref, b.plan(harnessFolder(t, "true")).Ref, b.plan("starter").Ref, b.plan("none").Ref, b.plan("pinned").Ref}
	b.box, err = pins.Lookup(pins.DefaultBox, pins.ARM64)
	require.NoError(t, err)
	refs = append(refs, b.plan("pinned").Ref)
	slices.Sort(refs)
	assert.Len(t, slices.Compact(refs), 6)
	assert.NotContains(t, strings.Join(refs, " "), "drifted", "a harness is a choice")
}

func TestThePinnedHarnessIsFetchedByItsCommit(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	repository := harnesstest.New(t)
	word := rand.Text()
	pinned := repository.Commit(map[string]string{
		"install.sh":   "#!/bin/bash\nmkdir -p ~/.config/opencode\ncp -R rules.md rules ~/.config/opencode\ntouch litter\n",
		"rules.md":     word,
		"rules/one.md": "git sorts this folder after rules.md",
	})
	repository.Commit(map[string]string{"install.sh": "#!/bin/bash\nexit 1\n"})
	b.box.Harness.Repository, b.box.Harness.Commit = repository.URL, pinned

	outcome, err := b.build(b.plan("pinned"))
	require.NoError(t, err)
	assert.Empty(t, outcome.Platforms[0].Box.Drift)
	assert.Equal(t, []string{word, "install.sh", "rules", "rules.md", pinned}, strings.Fields(b.sh(outcome.Platforms[0].Box.Ref,
		`cat ~/.config/opencode/rules.md; echo; ls /opt/opencode-harness; git hash-object -t commit /usr/share/boxbuild/harness.commit`)))
}

func TestNoStepHasANetwork(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	outcome, err := b.build(b.plan(harnessFolder(t, "mkdir -p ~/.config/opencode; ls /sys/class/net >~/.config/opencode/interfaces")))
	require.NoError(t, err)
	interfaces := strings.Fields(b.sh(outcome.Platforms[0].Box.Ref, "cat ~/.config/opencode/interfaces"))
	assert.Contains(t, interfaces, "lo")
	assert.NotRegexp(t, "eth|en|wl|docker", strings.Join(interfaces, " "))
}

func TestAFailedStepIsNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	err := b.fails(b.plan(harnessFolder(t, "echo no such skill >&2; exit 3")))
	assert.ErrorContains(t, err, `the step "harness: run install.sh of the custom harness" failed`)
	assert.ErrorContains(t, err, "no such skill")
}

func TestOpencodeMustReportItsPin(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	real := b.box.Opencode.Version
	b.box.Opencode.Version = "0.0.1"
	assert.ErrorContains(t, b.fails(b.plan("starter")), "printed '"+string(real)+"' and exited with 0, but the pin is 0.0.1")
}

func TestAWrongHashIsNeverAnsweredByAFallback(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.deb("unzip").SHA256 = digest.FromString(rand.Text()).Encoded()
	b.fallback = true
	err := b.fails(b.plan("starter"))
	assert.ErrorContains(t, err, "unzip")
	assert.ErrorContains(t, err, b.deb("unzip").SHA256)
}

// The client checks its downloads, so only a client that lies can show that
// the graph checks them too.
func TestTheGraphChecksItsInputs(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.box.Pip.SHA256 = digest.FromString(rand.Text()).Encoded()
	err := b.solveTampered(b.plan("starter"), func(file llb.File, content *solve.Content) {
		if file.SHA256 == b.box.Pip.SHA256 {
			*content = inMemory([]byte("other bytes"))
		}
	})
	assert.ErrorContains(t, err, "pip."+b.box.Pip.SHA256+".whl: FAILED")
	assert.ErrorContains(t, err, "bytes differ from its pin")
}

func TestFallback(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	gone := b.deb("unzip")
	gone.Version, gone.Path, gone.SHA256 = "1.0-1", "pool/main/u/unzip/unzip_1.0-1_all.deb", digest.FromString(rand.Text()).Encoded()
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	b.box.Harness.Repository, b.box.Harness.Commit = nowhere.URL, digest.FromString(rand.Text()).Encoded()[:40]

	err := b.fails(b.plan("pinned"))
	assert.ErrorContains(t, err, b.box.Harness.Commit[:7])
	assert.ErrorContains(t, err, "Choice.Fallback")
	err = b.fails(b.plan("starter"))
	assert.ErrorContains(t, err, "unzip 1.0-1")
	assert.ErrorContains(t, err, "Choice.Fallback")

	b.fallback = true
	wanted := b.plan("pinned")
	outcome, err := b.build(wanted)
	require.NoError(t, err)
	built := outcome.Platforms[0].Box
	assert.Equal(t, []string{harness.Kind.Fallback.Drift, apt.Kind.Fallback.Drift}, built.Drift)
	assert.Contains(t, built.Ref, "-drifted-")
	assert.Contains(t, strings.Join(b.notes, "\n"), "cannot get apt package unzip 1.0-1")
	assert.Equal(t, pins.HarnessStarter, built.Pins.Harness.Kind)
	assert.Contains(t, b.sh(built.Ref, "unzip -v"), "UnZip")

	image, err := b.store.Engine.ImageInspect(t.Context(), built.Ref)
	require.NoError(t, err)
	assert.Equal(t, harness.Kind.Fallback.Drift+"; "+apt.Kind.Fallback.Drift, image.Config.Labels["boxbuild.drift"])
	pinned, err := b.store.Find(t.Context(), wanted.Ref)
	require.NoError(t, err)
	assert.Nil(t, pinned, "a drifted image never takes the pinned tag")
	last, found := cache.LastFallback(wanted.Ref)
	assert.True(t, found)
	assert.Equal(t, built.Ref, last.Ref)
}
