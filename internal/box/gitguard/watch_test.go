package gitguard

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/mounts"
)

func TestWhichChangesStand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change string
		// writes is how many the configuration was heard to get, or -1 if nothing listened.
		writes            int
		suspect, doubtful string
	}{
		"under a mount that holds":    {"put .git/hooks/pre-commit; printf '[core]\\npager = x\\n' >>.git/config", 1, "", ""},
		"settings that run nothing":   {"git config pull.rebase true; git config alias.st status; git remote add o https://me:t@example.com/r", 4, "", ""},
		"remotes out of reach":        {"git remote add a ../up.git; git remote add b work:team/r.git", 4, "", ""},
		"a remote within reach":       {"git remote add a r.git", 2, ".git/config", ""},
		"a remote that is a command":  {"git remote add a ext::sh", 2, ".git/config", ""},
		"the write that replaced it":  {"git config core.pager x", 1, "", ".git/config"},
		"a second write":              {"git config pull.rebase true; git config core.pager x", 2, ".git/config", ""},
		"a write that was not heard":  {"git config core.pager x", -1, ".git/config", ""},
		"an alias that runs a shell":  {"git config alias.st '!x'", 2, ".git/config", ""},
		"a file that is linked":       {"git config core.pager x; ln .git/config other", 1, ".git/config", ""},
		"a file that had no mount":    {"printf '[core]\\npager = x\\n' >.git/config.worktree", 1, ".git/config.worktree", ""},
		"a hook in a replaced folder": {"mv .git/hooks old; put .git/hooks/pre-commit", 0, ".git/hooks/pre-commit", ""},
		"the repository's removal":    {"rm -rf .git", 0, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "repo .")
			w := p.begin(p.options("box")).Watch()
			const state = "cat .git/config; ls .git/config.worktree .git/hooks/pre-commit 2>/dev/null || :"
			before := p.sh(state)
			p.sh(c.change)
			suspect, doubtful := w.Classify(func(string) (int, bool) { return c.writes, c.writes >= 0 })
			relative := func(paths []string) string { return strings.ReplaceAll(strings.Join(paths, " "), p.dir+"/", "") }
			assert.Equal(t, c.suspect, relative(suspect))
			assert.Equal(t, c.doubtful, relative(doubtful))
			if len(suspect) == 0 {
				return
			}
			changed := p.sh("cat " + c.suspect)
			said := w.Revert(suspect)
			assert.Equal(t, before, p.sh(state))
			kept, err := filepath.Glob(p.state.Dir() + "/set-aside-v1/*")
			require.NoError(t, err)
			require.Len(t, kept, 1)
			assert.ErrorContains(t, said, kept[0])
			assert.Equal(t, changed, p.sh("cat "+kept[0]))
		})
	}
}

func TestMendingMountsWhatTheHostHasChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; put .githooks/pre-commit; git add .; git commit -qm hooks; git config core.hooksPath .githooks")
	w := p.begin(p.options("box")).Watch()
	p.sh("git config include.path ../local; git rm -qr .githooks; repo made-by-the-box")
	cause, err := w.Check()
	require.NoError(t, err)
	assert.Equal(t, p.dir+"/.git/config", cause)
	binds, err := w.Repair()
	require.NoError(t, err)
	assert.Equal(t, []mounts.Mount{{Target: "/workspace/.git/config", ReadOnly: true}, {Target: "/workspace/local", ReadOnly: true}}, binds,
		"a checkout must be able to bring the hooks back")

	w.Accept()
	cause, err = w.Check()
	require.NoError(t, err)
	assert.Empty(t, cause)
	assert.NotContains(t, strings.Join(p.end(w.Guard), " "), "unguarded")
	assert.NoFileExists(t, p.dir+"/local")
}

func TestABrokenRepositoryShowsNoCredentialAtTheNextStart(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git init -q --bare r.git; git -C r.git config http.extraheader s3cret")
	opts := p.options("sandbox")
	created := p.begin(opts)
	require.Equal(t, "r.git/config*!", p.layout(created.Mounts))
	p.end(created)
	p.sh("rm r.git/HEAD")
	opts.Detached, opts.Mounted = true, created.Mounts
	assert.NotContains(t, p.sh("cat "+p.begin(opts).Mounts[0].Source), "s3cret")
}
