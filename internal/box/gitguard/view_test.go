package gitguard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A filter's name or a folder's comes from the workspace, and must not become a setting.
func TestTheViewsSettingsStayText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a\\"\]\[#; .=]{1,8}`).Draw(t, "name")
		value := rapid.StringMatching(`[a\\"\]\[#; \n\t]*`).Draw(t, "value")
		v := &view{content: map[string]string{}}
		v.set("file", "filter."+name+".clean", value)
		parsed, err := parseConfig([]byte(v.content["file"]))
		require.NoError(t, err)
		require.Equal(t, config{{"filter." + name + ".clean", value}}, parsed)
	})
}

func TestGitReadsTheViewsPatterns(t *testing.T) {
	p := newProject(t, `repo .; put 'a [b]/*.env'; put 'a [b]/other.env'; put notes; mkdir -p ../config/git; printf '\357\273\277notes\r\n' >../config/git/ignore`)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(p.dir, "../config"))
	opts := p.options("box")
	opts.Hidden = []string{"/workspace/a [b]/*.env"}
	g := p.begin(opts)
	git := "git -c core.excludesFile=" + g.View[0].Source + "/defaults.ignore -c core.attributesFile=" + g.View[0].Source + "/defaults.attributes "
	assert.Equal(t, "a [b]/other.env\na [b]/*.env: filter: "+hiddenFilter+"\n", p.sh(git+"ls-files -o --exclude-standard;"+git+"check-attr filter 'a [b]/*.env'"))
	p.end(g)
	assert.NoDirExists(t, g.View[0].Source)
}

func TestAdviceIsGivenOnceForAWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; mkdir ../hooks; git config core.hooksPath ../hooks; git config commit.gpgsign true")
	notes := p.begin(p.options("first")).Notes
	require.Len(t, notes, 2)
	assert.Contains(t, notes[1], "hooks do not run in the box")
	assert.Empty(t, p.begin(p.options("second")).Notes)
}

func TestAGuardStandsWhileItsBoxMayExist(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; put ../lease")
	opts := p.options("stuck")
	opts.Lease = filepath.Join(p.dir, "../lease")
	p.end(p.begin(opts))
	p.end(p.begin(p.options("second")))
	assert.FileExists(t, filepath.Join(p.dir, ".git/commondir"))
	require.NoError(t, os.Remove(opts.Lease))
	p.end(p.begin(p.options("third")))
	assert.NoFileExists(t, filepath.Join(p.dir, ".git/commondir"))
}

func TestTheBoxsNotesAreFewAndSafeToPrint(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	g := p.begin(p.options("box"))
	require.NoError(t, os.WriteFile(g.View[1].Source, []byte(strings.Repeat("\x1b[2J"+strings.Repeat("x", 1000)+"\n", 100)), 0))
	notes := BoxNotes(p.state, "box")
	require.Len(t, notes, 20)
	assert.NotContains(t, notes[0], "\x1b")
	assert.Less(t, len(notes[0]), 500)
}
