package gitguard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatGitTracksIsReportedAndNotMounted(t *testing.T) {
	t.Parallel()
	const husky = "put .husky/_/h; git config core.hooksPath .husky/_; "
	for name, c := range map[string]struct{ setup, mounts, file, reported string }{
		"husky":                  {husky + "put .husky/pre-commit; git add .husky/pre-commit", "", ".husky/pre-commit", "changed .husky/pre-commit"},
		"husky's own folder":     {husky + "put .husky/pre-commit; git add .husky/pre-commit", "", ".husky/_/h", "changed .husky/_/h"},
		"husky on an old branch": {husky, " .husky .husky/_!", ".husky/pre-commit", "new .husky/pre-commit"},
		"a hooks path":           {"put h/pre-commit; git add h; git config core.hooksPath h", "", "h/pre-push", "new h/pre-push"},
		"one with untracked hooks": {
			"put h/pre-commit; put h/lib/a; git add h; put h/pre-push; put h/lib/b; git config core.hooksPath h", " h h/lib h/lib/b! h/pre-push!", "h/lib/a", "changed h/lib/a",
		},
		"a linked hook":        {"put s; git add s; ln -s ../../s .git/hooks/pre-commit", "", "s", "changed .git/hooks/pre-commit"},
		"a script in a filter": {"put f.sh; git add f.sh; git config filter.f.clean 'sh ./f.sh'", "", "f.sh", "changed f.sh"},
		"an include":           {"git config -f team a.b c; git add team; git config include.path ../team", "", "team", "changed team"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "repo .; "+c.setup)
			hostRuns, err := HostRuns(p.state, p.dir)
			require.NoError(t, err)
			assert.NotEmpty(t, hostRuns(c.file))
			g := p.begin(p.options("box"))
			assert.Equal(t, gitDir(".git")+c.mounts, p.layout(g.Mounts))
			assert.Empty(t, g.Notes)
			p.sh("put " + c.file)
			assert.Equal(t, c.reported, strings.Join(p.end(g), ", "))
		})
	}
}
