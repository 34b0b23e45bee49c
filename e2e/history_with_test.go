package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/pins"
	"boxbuild/runtime"
)

// historyHasEveryPin compares what the history says of a project's last run with its lock.
func historyHasEveryPin(t *testing.T, boxbuild func(args ...string) string) {
	t.Helper()
	var locked struct{ Pins []pins.Artifact }
	require.NoError(t, json.Unmarshal([]byte(boxbuild("pins", "list", "--json", "apt", "conda", "python", "npm")), &locked))
	var want, got []string
	for _, pin := range locked.Pins {
		if pin.Group != "bootstrap" {
			want = append(want, fmt.Sprint(pin.Kind, ":", pin.Name, "@", pin.Version))
		}
	}
	var entries []runtime.HistoryEntry
	require.NoError(t, json.Unmarshal([]byte(boxbuild("history", "--json", "-n", "1", "--with", strings.Join(want, ","))), &entries))
	require.Len(t, entries, 1)
	assert.Empty(t, entries[0].PackagesUnknown)
	for _, p := range entries[0].Packages {
		got = append(got, p.Kind+":"+p.Name+"@"+p.Version)
	}
	assert.Empty(t, slices.DeleteFunc(want, func(pin string) bool { return slices.Contains(got, pin) }), "pins that the history lacks")
}

// historyListsTheStockBox needs an engine that has the image. It uses an empty cache, so that the engine is really asked.
func historyListsTheStockBox(t *testing.T, env ...string) cloner {
	t.Helper()
	c := newCloner(t).with(env...)
	testbox.Must(t, c.with("XDG_CACHE_HOME="+t.TempDir()).boxbuild("run", "--network", "none", "true"))
	historyHasEveryPin(t, c.must)
	assert.Regexp(t, `agent:opencode@\d.*python:flask@\S+ \(listed\)`, c.must("history", "--with", "flask,opencode-ai"))
	return c
}

func TestHistoryKnowsWhatEachBoxHeld(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	c := historyListsTheStockBox(t)

	t.Run("an image that is gone", func(t *testing.T) {
		derived := spoiledBox(t, `mkdir -p /srv/node_modules/a/node_modules/@bad/nested /srv/node_modules/alias /srv/node_modules/torn
			cd /srv/node_modules
			printf '\357\273\277{"name": "@bad/nested", "version": "6.6.6"}' >a/node_modules/@bad/nested/package.json
			echo '{"name": "real", "version": "1.0.0"}' >alias/package.json
			echo '[' >torn/package.json
			mkdir Odd_Name-1.0.dist-info`)
		c.must("run", "--image", derived, "--clone", "x", "true")
		c.must("sandbox", "create", "w", "--image", derived, "--repo", "r="+c.dir)
		defer c.must("sandbox", "destroy", "w")
		// The sandbox must not depend on the clone's record.
		require.NoError(t, os.RemoveAll(filepath.Join(c.state, "boxbuild", "history-v1", "images")))
		c.must("sandbox", "start", "w")
	})
	t.Run("another's image", func(t *testing.T) {
		c.must("run", "--image", spoiledBox(t, "true", `LABEL boxbuild.box=""`), "true")
	})
	c.must("run", "true")

	out := testbox.Run(t, c.boxbuild("history", "--with", "@bad/nested@6.6.6,real,torn@1,odd.name"))
	const held = ` npm:@bad/nested@6.6.6, npm:real@1.0.0, npm:torn@\?, python:odd-name@1.0 .*\n`
	assert.Regexp(t, `^ID .*\n.* clone x .*`+held+`.* sandbox w .*`+held+`$`, out.Stdout)
	assert.Regexp(t, `^boxbuild: cannot tell for 1 box .*: boxbuild did not build the image\n`, out.Stderr)
}
