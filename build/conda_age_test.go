package build

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

// datedChannel is a mirror whose releases have ages. Each run of the resolver takes
// a second or two, so its tests put several unrelated packages in one.
type datedChannel struct {
	*condaMirror
	t      *testing.T
	client *Client
}

// newDatedChannel takes lines of "[SUBDIR/]NAME VERSION BUILD HOURS[: DEPENDENCY; ...]".
func newDatedChannel(t *testing.T, releases string) *datedChannel {
	testbox.Image(t)
	c := &datedChannel{condaMirror: newCondaMirror(), t: t}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	t.Setenv("BOXBUILD_CONDA_MIRROR", strings.Replace(server.URL, "://", "://me:s3%2Fcret@", 1)+"/conda-forge")
	c.client = New(Options{})
	t.Cleanup(func() { _ = c.client.Close() })
	for line := range strings.Lines(strings.TrimSpace(releases)) {
		release, needs, _ := strings.Cut(strings.TrimSpace(line), ": ")
		var name, version string
		var build, hours int
		_, err := fmt.Sscan(release, &name, &version, &build, &hours)
		require.NoError(t, err, line)
		subdir, rest, found := strings.Cut(name, "/")
		if !found {
			subdir, rest = "noarch", name
		}
		c.publishBuild(subdir, rest, version, build, map[string]any{"timestamp": hoursAgo(hours)}, strings.FieldsFunc(needs, func(r rune) bool { return r == ';' })...)
	}
	return c
}

func hoursAgo(hours int) int64 { return time.Now().Add(-time.Duration(hours) * time.Hour).UnixMilli() }

func (c *datedChannel) resolve(opts ResolveOptions, specs ...string) (*Resolution, error) {
	d := pins.Declared()
	delete(d.Boxes, "ubuntu-24.04")
	d.Conda = specs
	if opts.From.Boxes == nil {
		opts.From = pins.Locked()
	}
	return c.client.Resolve(c.t.Context(), d, opts)
}

func (c *datedChannel) must(opts ResolveOptions, specs ...string) *Resolution {
	c.t.Helper()
	r, err := c.resolve(opts, specs...)
	require.NoError(c.t, err)
	return r
}

// condaBuilds lists NAME-VERSION-BUILD for amd64.
func condaBuilds(r *Resolution) string {
	var all []string
	for _, p := range r.Lock.Boxes[0].Conda.Packages {
		all = append(all, p.Name+"-"+p.Version+"-"+p.Build())
	}
	return strings.Join(all, " ")
}

func TestCondaTakesNothingThatIsTooNew(t *testing.T) {
	c := newDatedChannel(t, `
		tool 1.0 0 900: lib
		tool 1.0 1 71: lib
		tool 2.0 0 1: lib
		lib 1.0 0 73
		lib 1.0 1 1
		exact 1.0 0 900: base
		exact 1.2.3 0 5: base;part >=2
		exact 1.2.3 1 1: base;part >=2
		exact 1.2.4 0 1: base;part >=2
		exact-plugin 1.0 0 900: exact ==1.0
		exact-plugin 1.2.3 0 5: exact ==1.2.3
		part 1 0 900
		part 2 0 6
		part 3 0 1
		base 1 0 900
		base 2 0 1
		short 1.7 0 1
		abi 1 0 900
		abi 2 0 900
		ext 1.0.0 0 900
		ext 2.0.0 0 9: abi ==1
		ext 2.0.0 1 8: abi ==2
		linux-64/late 1 0 900
		linux-aarch64/late 1 0 1
		user 1 0 900: base >=2`)
	c.publish("noarch", "ancient", "1")
	c.publishBuild("noarch", "ancient", "2", 0, map[string]any{"timestamp": hoursAgo(900), "indexed_timestamp": hoursAgo(1)})

	first := c.must(ResolveOptions{}, "tool", "ancient", "exact=1.2.3", "exact-plugin", "short==1.7", "abi=1", "ext=2.0.0")
	const rest = " lib-1.0-0 part-2-0 short-1.7-0 tool-1.0-0"
	assert.Equal(t, "abi-1-0 ancient-1-0 base-1-0 exact-1.2.3-0 exact-plugin-1.2.3-0 ext-2.0.0-0"+rest, condaBuilds(first))
	held := func(name, taken, tooNew string) pins.Change {
		return pins.Change{Kind: pins.KindConda, Pin: name, Old: taken, New: tooNew}
	}
	assert.Equal(t, []pins.Change{held("ancient", "1", "2"), held("base", "1", "2"), held("part", "2", "3"), held("tool", "1.0", "2.0")}, first.TooNew)
	require.Len(t, first.Warnings, 3)
	assert.Contains(t, first.Warnings[0], "newest build of exact 1.2.3, lib 1.0,")
	assert.Contains(t, first.Warnings[1], "exact-plugin 1.2.3, part 2 despite")
	assert.Contains(t, first.Warnings[2], "no date for ancient 1,")

	// Young pins stay once they are no longer exact, even where that takes another of their builds.
	moved := c.must(ResolveOptions{From: first.Lock, Move: []pins.Kind{pins.KindConda}}, "tool", "exact", "short", "abi=2", "ext")
	assert.Equal(t, "abi-2-0 base-1-0 exact-1.2.3-0 ext-2.0.0-1"+rest, condaBuilds(moved))

	for spec, words := range map[string]string{
		"short=1.7": "'boxbuild add conda:short==1.7', or lower min-age",
		"late":      "too new for linux/arm64",
		// exact needs some base, but not this one.
		"user": "a build of base 2 that is under the minimum age",
	} {
		_, err := c.resolve(ResolveOptions{}, spec, "exact=1.2.3", "tool")
		var blamed *kind.PinError
		require.ErrorAs(t, err, &blamed, spec)
		assert.True(t, strings.HasPrefix(spec, blamed.Pin), blamed.Pin)
		assert.ErrorContains(t, err, words)
	}

	// A platform that lacked a package goes on without it while its first build ages.
	c.publishBuild("linux-64", "ported", "1", 0, map[string]any{"timestamp": hoursAgo(900)})
	partial := c.must(ResolveOptions{}, "ported")
	c.publishBuild("linux-aarch64", "ported", "1", 0, map[string]any{"timestamp": hoursAgo(1)})
	partial = c.must(ResolveOptions{From: partial.Lock}, "ported", "base")
	assert.Equal(t, "base-1-0 ported-1-0", condaBuilds(partial))
	assert.Len(t, partial.Lock.Boxes[1].Gaps, 1)

	anyAge := c.must(ResolveOptions{MinAge: AnyAge}, "tool", "ancient=1")
	assert.Equal(t, "ancient-1-0 lib-1.0-1 tool-2.0-0", condaBuilds(anyAge))
	assert.Empty(t, anyAge.Warnings)

	oldEnough, tooNew, err := c.client.CondaReleases(t.Context(), pins.AMD64, "tool", "late", "absent")
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"tool": {"1.0"}}, oldEnough)
	assert.Equal(t, map[string][]string{"tool": {"2.0"}, "late": {"1"}}, tooNew)
}

func TestTheNodeOfAnUnlockedAgentHasTheMinimumAge(t *testing.T) {
	c := newDatedChannel(t, `
		nodejs 26.1 0 900
		nodejs 26.2 0 100`)
	// The answer is cached by the age, and no other test may get this channel's.
	unique := 1 + rand.N(time.Hour)
	for minAge, want := range map[time.Duration]string{10 * time.Hour: "26.2", 200 * time.Hour: "26.1"} {
		box, err := c.client.Select(t.Context(), pins.Locked(), Choice{Agent: "gemini", MinAge: minAge + unique})
		require.NoError(t, err)
		node, _ := box.Pins.Conda.Package("nodejs")
		assert.Equal(t, want, node.Version)
	}
}

func TestCondaTakesAFixAndLittleElse(t *testing.T) {
	c := newDatedChannel(t, `
		app 0.1 0 900: held
		app 1.0 0 900: lib;held <2;skipped;still
		lib 1.0 0 900
		held 1 0 900
		skipped 1 0 900
		still 1 0 900
		parent 1 0 900: child <5
		parent 2 0 1: child
		child 1 0 900
		child 5 0 900
		plot 1.0 0 900: plot-base ==1.0
		plot-base 1.0 0 900
		exact 1.2.3 0 900
		linux-64/split 1 0 900
		linux-aarch64/split 1 0 900`)
	specs := []string{"app", "exact=1.2.3 0", "parent", "plot", "split"}
	locked := c.must(ResolveOptions{}, specs...).Lock
	for release, hours := range map[string]int{
		"lib 1.1": 900, "lib 1.2": 5, "lib 1.3": 1, "held 2": 900, "skipped 3": 200, "skipped 4": 100, "skipped 6": 1,
		"still 2": 900, "plot-base 1.1": 1, "exact 1.3": 1, "helper 1": 1,
	} {
		name, version, _ := strings.Cut(release, " ")
		c.publishBuild("noarch", name, version, 1, map[string]any{"timestamp": hoursAgo(hours)}, map[string][]string{"lib 1.2": {"helper"}}[release]...)
	}
	c.publishBuild("noarch", "plot", "1.1", 1, map[string]any{"timestamp": hoursAgo(1)}, "plot-base ==1.1")
	c.publish("linux-64", "split", "2")
	with := func(fixes string) ResolveOptions {
		opts := ResolveOptions{From: locked}
		for text := range strings.FieldsSeq(fixes) {
			fix, err := kind.ParseFix("conda:" + text)
			require.NoError(t, err)
			opts.Fixes = append(opts.Fixes, fix)
		}
		return opts
	}

	fixed := c.must(with("lib@1.2 lib@1.1 skipped@2 plot-base@1.1 exact@1.3 still@0.5"), specs...)
	assert.Equal(t, "app-1.0-0 child-1-0 exact-1.3-1 held-1-0 helper-1-1 lib-1.2-1 parent-1-0 plot-1.1-1 plot-base-1.1-1 skipped-3-1 split-1-0 still-1-0", condaBuilds(fixed))
	assert.Equal(t, []string{"app", "exact==1.3", "parent", "plot", "split"}, fixed.Lock.Declaration.Conda)
	assert.Equal(t, fixed.Lock.Boxes[0].Conda.Packages[:10], fixed.Lock.Boxes[1].Conda.Packages[:10])

	merged := c.must(conflict(t, fixed.Lock, locked), "app", "exact", "parent", "plot", "split")
	for _, build := range []string{"exact-1.3-1", "helper-1-1", "lib-1.2-1", "plot-1.1-1", "plot-base-1.1-1", "still-1-0"} {
		assert.Contains(t, condaBuilds(merged), build, "a merge keeps the side that has the fixes")
	}

	for fix, words := range map[string]string{
		"held@2":    `(?s)conda:app holds it back.*held <2`,
		"skipped@5": "--fix conda:skipped@6`$",
		"split@2":   "for linux/arm64: conda-forge has no split 2 or later",
		"child@5":   "--fix conda:child@5,conda:parent@2`, or lower min-age",
		"absent@1":  "the box has no conda package absent",
	} {
		_, err := c.resolve(with(fix), specs...)
		require.Error(t, err, fix)
		assert.Regexp(t, words, err.Error())
	}
}
