package gitguard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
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
	p := newProject(t, "repo .; put ../hooks/pre-push; chmod +x ../hooks/*; git config core.hooksPath ../hooks; git config commit.gpgsign true")
	notes := p.begin(p.options("first")).Notes
	require.Len(t, notes, 2)
	assert.Contains(t, notes[1], "fail in the box, which does not see them")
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
	require.NoError(t, os.WriteFile(g.store.notes("box"), []byte(strings.Repeat("\x1b[2J"+strings.Repeat("x", 1000)+"\n", 100)), 0))
	notes := BoxNotes(p.state, "box")
	require.Len(t, notes, 20)
	assert.NotContains(t, notes[0], "\x1b")
	assert.Less(t, len(notes[0]), 500)
}

func TestTheViewIsWrittenAgainUnderARunningBox(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; put .env")
	dir, found := t.TempDir(), surveyFolders(mounts.Folders{{Source: p.dir, Target: "/workspace"}}, listing.In(p.state))
	require.NoError(t, newView(found, Options{}).write(dir))
	require.NoError(t, os.WriteFile(dir+"/other", nil, 0o644))
	before := map[string]os.FileInfo{}
	for _, name := range []string{"files", "overrides", "other"} {
		require.NoError(t, os.Link(dir+"/"+name, dir+"/"+name+".held"))
		before[name], _ = os.Stat(dir + "/" + name)
	}
	require.NoError(t, newView(found, Options{Hidden: []string{p.dir + "/.env"}}).write(dir))
	for name, info := range before {
		now, err := os.Stat(dir + "/" + name)
		require.NoError(t, err)
		assert.Equal(t, name != "files", os.SameFile(info, now), name)
	}
}

func TestWhatIsHiddenInOneRepositoryIsNotIgnoredInAnother(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo a; repo b; put a/notes; put b/notes; git -C b config include.path ../missing")
	v := newView(surveyFolders(mounts.Folders{{Source: p.dir, Target: "/workspace"}}, listing.In(p.state)), Options{Hidden: []string{p.dir + "/a/notes"}})
	for name, want := range map[string]string{"a": "/notes", "b": "/missing"} {
		assert.Equal(t, want, strings.TrimSpace(v.content["defaults-"+digest(p.dir+"/"+name+"/.git")+".ignore"]))
	}
}
