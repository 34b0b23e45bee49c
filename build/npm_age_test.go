package build

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

const (
	aged  = 30 * 24 * time.Hour
	young = time.Hour
)

// release publishes NAME@VERSION in the team's scope, as the latest. Each need is NAME@RANGE, and optional if it starts with "?".
func (r *teamRegistry) release(age time.Duration, release string, needs ...string) {
	name, version, _ := strings.Cut(release, "@")
	name = "@team/" + name
	groups := map[bool]map[string]string{false: {}, true: {}}
	for _, need := range needs {
		need, optional := strings.CutPrefix(need, "?")
		name, wanted, _ := strings.Cut(need, "@")
		groups[optional]["@team/"+name] = wanted
	}
	manifest, err := json.Marshal(map[string]any{"name": name, "version": version, "dependencies": groups[false], "optionalDependencies": groups[true]})
	require.NoError(r.t, err)
	r.publish(string(manifest))
	r.mu.Lock()
	defer r.mu.Unlock()
	dates, _ := r.more[name]["time"].(map[string]time.Time)
	if dates == nil {
		dates = map[string]time.Time{}
	}
	dates[version] = time.Now().Add(-age)
	r.more[name] = map[string]any{"time": dates, "dist-tags": map[string]string{"latest": version}}
}

// releases lists the locked packages of all tools, without their scope.
func releases(r *Resolution) string {
	var all []string
	for _, tool := range r.Lock.Boxes[0].NPM {
		for _, p := range tool.Packages {
			all = append(all, path.Base(p.Name)+"@"+p.Version)
		}
	}
	return strings.Join(all, " ")
}

// conflict starts from a merge of two locks. Where both have a line, the one that is read is theirs.
func conflict(t *testing.T, ours, theirs pins.Lock) ResolveOptions {
	union, err := lockfile.Parse("lock", fmt.Sprintf("<<<<<<< ours\n%s=======\n%s>>>>>>> theirs\n", lockfile.Render(ours), lockfile.Render(theirs)))
	require.ErrorIs(t, err, lockfile.ErrConflict)
	return ResolveOptions{From: union, Renew: slices.DeleteFunc(lock.Changes(ours, theirs), func(c pins.Change) bool { return c.Old == "" || c.New == "" })}
}

func TestNPMAgeAndFixes(t *testing.T) {
	t.Parallel()
	b, team := newBench(t), newTeamRegistry(t)
	b.fetcher = team.fetcher("")
	moveNPM := []pins.Kind{pins.KindNPM}
	fixes := func(given ...string) (all []pins.Fix) {
		for _, text := range given {
			fix, err := kind.ParseFix("npm:@team/" + text)
			require.NoError(t, err)
			all = append(all, fix)
		}
		return all
	}

	// Each subtest starts from this lock's Node.
	team.release(aged, "dep@1.0.0")
	team.release(aged, "dep@1.9.0") // never promoted
	team.release(young, "dep@1.1.0")
	team.release(aged, "native@1.0.0")
	team.release(young, "native@1.1.0")
	team.release(young, "native@2.0.0")
	team.release(aged, "app@1.0.0", "dep@^1", "?native@1.0.0")
	team.release(aged, "app@1.1.0", "dep@^1", "?native@1.1.0")
	team.release(young, "app@2.0.0", "dep@^1", "?native@2.0.0")
	first, err := b.resolveNPM(ResolveOptions{From: pins.Locked()}, "@team/app")
	require.NoError(t, err)
	assert.Equal(t, "app@1.0.0 dep@1.0.0 native@1.0.0", releases(first))
	assert.Subset(t, first.TooNew, []pins.Change{
		{Kind: pins.KindNPM, Pin: "@team/app", Old: "1.0.0", New: "2.0.0"}, {Kind: pins.KindNPM, Pin: "@team/dep", Old: "1.0.0", New: "1.1.0"},
	})
	assert.Contains(t, first.Warnings, "npm:@team/app is held back: @team/app@1.1.0 needs @team/native@1.1.0, of which every release is under the minimum age")

	t.Run("age", func(t *testing.T) {
		_, err := b.resolveNPM(ResolveOptions{From: first.Lock}, "@team/app@2")
		assert.ErrorContains(t, err, "declare an exact version, as in @team/app@2.0.0, or lower min-age")

		exact, err := b.resolveNPM(ResolveOptions{From: first.Lock}, "@team/app@2.0.0")
		require.NoError(t, err)
		assert.Equal(t, "app@2.0.0 dep@1.0.0 native@2.0.0", releases(exact))
		assert.Equal(t, []string{"npm:@team/app has @team/native@2.0.0 despite the minimum age, since no older release fits"}, exact.Warnings)

		loosened, err := b.resolveNPM(ResolveOptions{From: exact.Lock, Move: moveNPM}, "@team/app")
		require.NoError(t, err)
		assert.Equal(t, releases(exact), releases(loosened), "what is locked is old enough")
		assert.Empty(t, loosened.Warnings)

		newest, err := b.resolveNPM(ResolveOptions{From: first.Lock, Move: moveNPM, MinAge: AnyAge}, "@team/app")
		require.NoError(t, err)
		assert.Equal(t, "app@2.0.0 dep@1.1.0 native@2.0.0", releases(newest))
		assert.Empty(t, newest.TooNew)
	})

	t.Run("an exact tool that forbids a fix", func(t *testing.T) {
		team.release(aged, "leaf@1.0.0")
		team.release(aged, "held@1.0.0", "leaf@1.0.0")
		before, err := b.resolveNPM(ResolveOptions{From: first.Lock}, "@team/held@1.0.0")
		require.NoError(t, err)
		team.release(aged, "leaf@1.0.1")
		team.release(aged, "held@2.0.0", "leaf@^1")
		wanted := ResolveOptions{From: before.Lock, Fixes: fixes("leaf@1.0.1")}
		_, err = b.resolveNPM(wanted, "@team/held@1.0.0")
		assert.ErrorContains(t, err, "`boxbuild add npm:@team/held@latest` takes a later one")

		team.release(aged, "held@1.1.0", "leaf@^1")
		team.release(young, "held@1.2.0", "leaf@^1")
		fixed, err := b.resolveNPM(wanted, "@team/held@1.0.0")
		require.NoError(t, err)
		assert.Equal(t, "held@1.1.0 leaf@1.0.1", releases(fixed))
		assert.Equal(t, []string{"@team/held@1.1.0"}, fixed.Lock.Declaration.NPM)
	})

	t.Run("fixes", func(t *testing.T) {
		team.release(aged, "bug@1.0.0")
		team.release(aged, "bug@2.0.0")
		team.release(aged, "calm@1.0.0")
		team.release(aged, "mid@1.0.0", "bug@2.0.0")
		team.release(aged, "tool@1.0.0", "bug@^1", "mid@1.0.0", "calm@^1")
		team.release(aged, "one@1.0.0", "calm@^1")
		declared := []string{"@team/one@1.0.0", "@team/tool@1"}
		before, err := b.resolveNPM(ResolveOptions{From: first.Lock}, declared...)
		require.NoError(t, err)
		require.Equal(t, "calm@1.0.0 one@1.0.0 bug@1.0.0 calm@1.0.0 mid@1.0.0 bug@2.0.0 tool@1.0.0", releases(before))

		team.release(aged, "calm@1.1.0")
		team.release(young, "part@1.0.0")
		team.release(young, "part@1.1.0")
		team.release(young, "bug@1.0.1", "part@^1")
		team.release(young, "bug@1.0.2")
		team.release(young, "bug@2.0.1")
		team.release(young, "one@1.0.2", "calm@^1")
		team.release(aged, "mid@1.1.0", "bug@^2")
		team.release(young, "tool@1.2.0", "bug@^1", "mid@1.1.0", "calm@^1")
		wanted := ResolveOptions{From: before.Lock, Fixes: fixes("bug@1.0.1", "bug@2.0.1", "one@1.0.2")}
		_, err = b.resolveNPM(wanted, declared...)
		assert.ErrorContains(t, err, "cannot take the fix npm:@team/bug@2.0.1, so nothing was changed: @team/mid@1.0.0 needs @team/bug@2.0.0")
		assert.ErrorContains(t, err, "add the fix npm:@team/tool@1.2.0")

		team.release(aged, "tool@1.1.0", "bug@^1", "mid@1.1.0", "calm@^1")
		fixed, err := b.resolveNPM(wanted, declared...)
		require.NoError(t, err)
		assert.Equal(t, "calm@1.0.0 one@1.0.2 bug@1.0.1 calm@1.0.0 mid@1.1.0 bug@2.0.1 part@1.0.0 tool@1.1.0", releases(fixed))
		declared = fixed.Lock.Declaration.NPM
		assert.Equal(t, []string{"@team/one@1.0.2", "@team/tool@1"}, declared)

		merged, err := b.resolveNPM(conflict(t, fixed.Lock, before.Lock), declared...)
		require.NoError(t, err)
		assert.Equal(t, releases(fixed), releases(merged), "a merge keeps the side that has the fixes")

		wanted.From, team.metadata = fixed.Lock, 0
		again, err := b.resolveNPM(wanted, declared...)
		require.NoError(t, err)
		assert.Empty(t, again.Changes)
		assert.Zero(t, team.metadata)

		moved, err := b.resolveNPM(ResolveOptions{From: fixed.Lock, Move: moveNPM}, declared[1])
		require.NoError(t, err)
		assert.Equal(t, "bug@1.0.1 calm@1.1.0 mid@1.1.0 bug@2.0.1 part@1.0.0 tool@1.1.0", releases(moved))

		team.release(young, "calm@1.3.0")
		for fix, reason := range map[string]string{
			"calm@1.2.0": "the next is under the minimum age; to take it anyway, run `boxbuild pins update --fix npm:@team/calm@1.2.0,npm:@team/calm@1.3.0`",
			"bgu@1.0.1":  "the box has no npm package @team/bgu", "bug@1.1": "needs a whole version",
			"one@3.0.0": "no @team/one at or above 3.0.0",
		} {
			_, err := b.resolveNPM(ResolveOptions{From: fixed.Lock, Fixes: fixes(fix)}, declared...)
			assert.ErrorContains(t, err, reason)
		}
	})

	t.Run("shrinkwrap", func(t *testing.T) {
		team.release(aged, "held@1.0.0")
		team.release(aged, "held@1.0.1")
		team.publish(`{"name": "@team/wrapped", "version": "1.0.0", "_hasShrinkwrap": true, "dependencies": {"@team/held": "^1"}}`, "npm-shrinkwrap.json",
			`{"lockfileVersion": 3, "packages": {"": {"dependencies": {"@team/held": "^1"}}, "node_modules/@team/held": {"version": "1.0.0"}}}`)
		before, err := b.resolveNPM(ResolveOptions{From: first.Lock}, "@team/wrapped@1")
		require.NoError(t, err)
		require.Equal(t, "wrapped@1.0.0 held@1.0.0", releases(before))
		_, err = b.resolveNPM(ResolveOptions{From: before.Lock, Fixes: fixes("held@1.0.1")}, "@team/wrapped@1")
		assert.ErrorContains(t, err, "the shrinkwrap of @team/wrapped@1.0.0 has @team/held@1.0.0")
	})
}
