package binary

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// jobFor has an agent locked at 1.0.0, and a registry with some releases, of which the last is the latest.
// Each is a version and any of "young", "late" (young on arm64 only), "undated", "deprecated" and "amd64" (only).
func jobFor(t *testing.T, name string, releases ...string) *kind.Job {
	row := agent.Choice{Name: name}.Row()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		versions, dates, tags := map[string]any{}, map[string]any{"unpublished": map[string]string{}}, map[string]string{}
		for arch, tarball := range row.Tarballs {
			for _, release := range releases {
				has := func(word string) bool { return strings.Contains(release, word) }
				if r.URL.Path[1:] != tarball.Package || has("amd64") && arch != "amd64" {
					continue
				}
				tags["latest"] = strings.Fields(release)[0]
				version := tags["latest"] + tarball.Suffix
				versions[version] = map[string]any{"deprecated": has("deprecated"), "dist": map[string]string{"tarball": "/a.tgz"}}
				switch {
				case has("undated") || r.Header.Get("Accept") != "application/json":
				case has("young") || has("late") && arch == "arm64":
					dates[version] = time.Now()
				default:
					dates[version] = time.Now().AddDate(0, -1, 0)
				}
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"dist-tags": tags, "versions": versions, "time": dates})
	}))
	t.Cleanup(server.Close)
	var found sources.Sources
	found.NPM.URL = server.URL
	fetcher, err := fetch.New(fetch.Options{Dir: t.TempDir(), Sources: &found})
	require.NoError(t, err)

	d := pins.Declaration{Opencode: "1.0.0", Agent: pins.Agent{Name: name}, Boxes: map[string]pins.Distribution{pins.DefaultBox: {}}}
	old := pins.Lock{}.For(d)
	for i, box := range old.Boxes {
		old.Boxes[i].Opencode = pins.Opencode{Version: "1.0.0", Package: row.Tarballs[box.Platform.Arch()].Package}
	}
	return &kind.Job{Env: kind.Env{Fetcher: fetcher}, Old: old, Next: old.For(d), DryRun: true, Cutoff: time.Now().AddDate(0, 0, -3)}
}

func TestAMoveTakesTheNewestThatIsOldEnough(t *testing.T) {
	for releases, want := range map[string]struct{ taken, tooNew, warning string }{
		"1.0.0,1.9.0,1.10.0,1.11.0 young":           {taken: "1.10.0", tooNew: "1.11.0"},
		"1.0.0,1.1.0,1.2.0 late":                    {taken: "1.1.0", tooNew: "1.2.0"},
		"1.1.0,1.2.0 amd64,1.3.0-rc.1,1.3.0 young":  {taken: "1.1.0", tooNew: "1.3.0"},
		"1.0.0,1.9.0,1.1.0":                         {taken: "1.1.0"},
		"1.0.0,1.1.0,1.2.0 deprecated":              {taken: "1.1.0"},
		"1.0.0 deprecated,1.1.0 deprecated":         {taken: "1.1.0", warning: "is deprecated"},
		"0.9.0,1.0.0 young":                         {taken: "1.0.0"},
		"1.0.0,0.9.0":                               {taken: "1.0.0"},
		"1.0.0 undated,1.1.0 undated,1.2.0 undated": {taken: "1.2.0", warning: "the npm registry gives no release dates"},
	} {
		for _, name := range []string{"opencode", "codex", "gemini"} {
			j := jobFor(t, name, strings.Split(releases, ",")...)
			if name == "gemini" && strings.Contains(releases, "amd64") || name == "gemini" && strings.Contains(releases, "late") {
				continue // one package serves both platforms
			}
			j.Move = true
			require.NoError(t, resolve(t.Context(), j))
			assert.EqualValues(t, want.taken, j.Next.Boxes[1].Opencode.Version, "%s of %s", name, releases)
			var tooNew string
			for _, c := range j.TooNew {
				tooNew += c.New
			}
			assert.Equal(t, want.tooNew, tooNew, releases)
			assert.Equal(t, want.warning == "", len(j.Warnings) == 0, releases)
			assert.Contains(t, strings.Join(j.Warnings, "\n"), want.warning)
		}
	}
}

func TestAFixIsTakenWhateverItsAge(t *testing.T) {
	for _, c := range []struct{ agent, fix, taken, declared, refusal string }{
		{agent: "opencode", fix: "opencode@1.1.0", taken: "1.1.0"},
		{agent: "opencode", fix: "opencode@0.5.0", taken: "1.0.0"},
		{agent: "codex", fix: "codex@1.0.1", taken: "1.0.5", declared: "codex"},
		{agent: "codex", fix: "codex@1.1.1", refusal: "run `boxbuild pins update --fix agent:codex@1.3.0`"},
		{agent: "claude@1.0.0", fix: "claude@1.3.0", taken: "1.3.0", declared: "claude@1.3.0"},
		{agent: "claude", fix: "claude@1.5.0", refusal: "no claude at or above 1.5.0"},
		{agent: "claude", fix: "claude@1.1", refusal: "a whole version"},
		{agent: "claude", fix: "codex@1.1.0", refusal: "the box's agent is claude"},
		{agent: "opencode", fix: "opencode@2.0.0", refusal: "the box's agent is opencode"},
	} {
		j := jobFor(t, c.agent, "1.0.0", "1.0.2 young", "1.0.5", "1.1.0 young", "1.2.0 young amd64", "1.3.0 young", "1.4.0 young")
		name, version, _ := strings.Cut(c.fix, "@")
		j.Fixes = []pins.Fix{{Kind: pins.KindAgent, Name: name, Version: version}}
		if err := resolve(t.Context(), j); c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else if assert.NoError(t, err) {
			box := j.Next.Boxes[0]
			assert.EqualValues(t, c.taken, box.Opencode.Version)
			assert.Equal(t, c.declared, j.Next.Declaration.Agent.Name)
			assert.Equal(t, c.declared, box.Agent.Name)
			box.Opencode.Size, box.Opencode.SHA256 = 1, strings.Repeat("a", 64)
			assert.Empty(t, check(j.Next.Declaration, box))
		}
	}
}

func TestAMergeKeepsTheHigherSide(t *testing.T) {
	for _, c := range []struct{ agent, other, taken string }{
		{"opencode", "1.1.0", "1.1.0"},
		{"opencode", "0.9.0", "1.0.0"},
		{"opencode", "2.0.0", "1.0.0"}, // which is opencode2
		{"codex", "99.0.0-linux-x64", "99.0.0"},
		{"claude@1.0.0", "1.1.0", "1.0.0"},
	} {
		j := jobFor(t, c.agent, "1.0.0", "1.1.0 young", "99.0.0 young")
		pin := agent.Choice{Name: c.agent}.Row().VersionPin
		j.Damaged, j.Disputed = []string{pin}, []pins.Change{{Kind: pins.KindAgent, Pin: pin, Old: c.other, New: "1.0.0"}}
		require.NoError(t, resolve(t.Context(), j))
		box := j.Next.Boxes[0]
		assert.EqualValues(t, c.taken, box.Opencode.Version, c)
		box.Opencode.Size, box.Opencode.SHA256 = 1, strings.Repeat("a", 64)
		assert.Empty(t, check(j.Next.Declaration, box))
	}
}
