package gitguard

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// TestMain keeps the tests from the user's own git configuration.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"HOME": "/nonexistent", "XDG_CONFIG_HOME": "", "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.invalid", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.invalid",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

const prelude = `set -e
repo() { git init -q -b main "$1"; git -C "$1" commit -q --allow-empty -m first; }
submodule() { repo ../source; git -c protocol.file.allow=always submodule -q add ../source "$1"; }
put() { mkdir -p "$(dirname "$1")"; echo "${2:-x}" >>"$1"; }
`

// project is a workspace, with room beside it.
type project struct {
	t     *testing.T
	dir   string
	state state.Store
}

func newProject(t *testing.T, script string) project {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	p := project{t: t, dir: filepath.Join(top, "ws"), state: state.Store(t.TempDir())}
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	p.sh(script)
	return p
}

func (p project) sh(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-c", prelude+script)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	require.NoError(p.t, err, "%s\n%s", script, out)
	return string(out)
}

func (p project) options(id string) Options {
	return Options{ID: id, State: p.state, Folders: mounts.Folders{{Source: p.dir, Target: "/workspace"}}}
}

func (p project) begin(opts Options) *Guard {
	p.t.Helper()
	g, err := Begin(opts)
	require.NoError(p.t, err)
	return g
}

// end returns the changes as "how path", relative to the workspace.
func (p project) end(g *Guard) (lines []string) {
	p.t.Helper()
	changes, err := g.End()
	require.NoError(p.t, err)
	for _, change := range changes {
		lines = append(lines, change.How+" "+strings.TrimPrefix(change.Path, p.dir+"/"))
	}
	return lines
}

func (p project) files() string { return p.sh("find . | sort") }

// layout spells mounts as targets under /workspace, with "!" after those that
// are read-only, and "*" after those that are not the host's own file.
func (p project) layout(binds []mounts.Mount) string {
	var words []string
	for _, m := range binds {
		word := strings.TrimPrefix(m.Target, "/workspace/")
		if m.Source != filepath.Join(p.dir, word) {
			require.True(p.t, files.Within(p.state.Dir(), m.Source), m.Source)
			word += "*"
		}
		if m.ReadOnly {
			word += "!"
		}
		assert.Equal(p.t, m.Dir, isDir(m.Source))
		assert.Equal(p.t, m.Source, resolve("/", m.Source))
		assert.True(p.t, files.Exists(m.Source), m.Source)
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func gitDir(dir string) string {
	return fmt.Sprintf("%[1]s %[1]s/commondir! %[1]s/config! %[1]s/hooks!", dir)
}

func TestWhatNeedsTooManyMountsIsRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	for i := range maxMounts / 8 {
		dir := filepath.Join(p.dir, fmt.Sprint(i), "a/b/c/d", dotGit)
		require.NoError(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/HEAD", nil, 0o644)))
	}
	before := p.files()
	_, err := Begin(p.options("box"))
	assert.ErrorIs(t, err, errTooMany)
	assert.True(t, before == p.files(), "placeholders were left")
}

func TestMounts(t *testing.T) {
	t.Parallel()
	top := gitDir(".git")
	for name, c := range map[string]struct{ setup, want, note string }{
		"no repository":          {"put a.py", "", ""},
		"an empty .git":          {"mkdir .git", "", ""},
		"a repository":           {"repo .", top, ""},
		"no hooks folder":        {"repo .; rm -r .git/hooks", top, ""},
		"a nested repository":    {"repo a/b", "a a/b " + gitDir("a/b/.git"), ""},
		"one among dependencies": {"repo .venv/src/x", "", ""},
		"a bare test fixture":    {"git init -q --bare tests/fixture.git", "", ""},
		"a bare remote": {
			"repo .; git init -q --bare r.git; git remote add r r.git", top + " r.git r.git/config! r.git/hooks!", "is bare",
		},
		"a hooks path":         {"repo .; git config core.hooksPath tools/hooks", top + " tools tools/hooks!", ""},
		"husky":                {"repo .; put .husky/_/h; put .husky/pre-commit; git config core.hooksPath .husky/_", top + " .husky!", ""},
		"hooks turned off":     {"repo .; git config core.hooksPath /dev/null", top, ""},
		"a linked hook":        {"repo .; put check.sh; ln -s ../../check.sh .git/hooks/pre-commit", top + " check.sh!", ""},
		"a script in a filter": {"repo .; put f.sh; git config filter.f.clean 'sh ./f.sh %f'", top + " f.sh!", ""},
		"includes": {
			`repo .; git config includeIf.onbranch:x.path ../team; git config -f team include.path local`, top + " local! team!", "",
		},
		"a link that leads out": {"repo .; mkdir ../hooks; rm -r .git/hooks; ln -s ../../hooks .git/hooks", ".git .git/commondir! .git/config!", ""},
		"settings for each worktree": {
			"repo .; git config extensions.worktreeConfig true", ".git .git/commondir! .git/config! .git/config.worktree! .git/hooks!", "",
		},
		"a submodule": {"repo .; submodule lib", top + " .git/modules " + gitDir(".git/modules/lib") + " lib lib/.git!", ""},
		"a worktree elsewhere": {
			"repo .; git worktree add -q ../w", top + " .git/worktrees .git/worktrees/w .git/worktrees/w/commondir! .git/worktrees/w/gitdir*!", "",
		},
		"a reftable":                 {"repo .; git config extensions.refStorage reftable", ".git .git/config! .git/hooks!", "reftable"},
		"the hooks of the outer one": {"repo ..; git config core.hooksPath ws/hooks", "hooks!", ""},
		"a worktree inside": {
			"repo .; git worktree add -q w", top + " .git/worktrees .git/worktrees/w .git/worktrees/w/commondir! .git/worktrees/w/gitdir*! w w/.git*!", "",
		},
		"a planted pointer to another's worktree": {
			"repo ../main; git -C ../main worktree add -q ../w; cp ../w/.git .", ".git!", "is a linked worktree",
		},
		"a worktree inside its git folder": {
			"cd ..; repo source; mv source/.git/* .; git config core.bare true; git worktree add -q ws", ".git!", "git worktree move",
		},
		"a planted pointer to another's submodule": {
			"cd ..; repo .; repo source; git -c protocol.file.allow=always submodule -q add ./source lib; cp lib/.git ws", ".git!", "is a submodule",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.setup)
			before := p.files()
			g := p.begin(p.options("box"))
			assert.Equal(t, c.want, p.layout(g.Mounts))
			if c.note == "" {
				assert.Empty(t, g.Notes)
			} else if assert.Len(t, g.Notes, 1) {
				assert.Contains(t, g.Notes[0], c.note)
			}
			assert.Empty(t, p.end(g))
			assert.Equal(t, before, p.files())
		})
	}
}

func TestTheUsersOwnConfiguration(t *testing.T) {
	p := newProject(t, "repo .; git config -f gitconfig core.hooksPath .githooks; ln -s ws/gitconfig ../.gitconfig")
	t.Setenv("HOME", filepath.Dir(p.dir))
	g := p.begin(p.options("box"))
	assert.Equal(t, gitDir(".git")+" .githooks! gitconfig!", p.layout(g.Mounts))
	p.sh("repo new; put new/.githooks/post-checkout")
	assert.Equal(t, []string{"new new/.githooks/post-checkout"}, p.end(g))
}

func TestTheHostsGitIsUndisturbed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; submodule lib; git commit -qm lib; git worktree add -q ../w")
	const state = "git status; git worktree list; git submodule status; git -C lib status; git -C lib rev-parse --show-toplevel; git -C ../w status; git config -l"
	before := p.sh(state)
	g := p.begin(p.options("box"))
	assert.Equal(t, before, p.sh(state))
	p.sh(`put a; git add a; git commit -qm a; git switch -qc b; put a; git stash -q; git gc -q; git fsck; git submodule update
git -C lib commit -q --allow-empty -m b; git clone -q . ../clone; git worktree add -q ../w2; git worktree remove ../w`)
	p.end(g)
	assert.Equal(t, "./.git/worktrees/w2/commondir\n", p.sh("find . -name 'commondir*'"))
}

func TestPlaceholdersWithGracePeriodEachBoxButNotAll(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; git config include.path ../local")
	first, second := p.begin(p.options("first")), p.begin(p.options("second"))
	assert.Equal(t, first.Mounts, second.Mounts)
	p.end(first)
	assert.FileExists(t, filepath.Join(p.dir, ".git/commondir"))
	p.sh("put local '# the user has filled it'")
	p.end(second)
	assert.NoFileExists(t, filepath.Join(p.dir, ".git/commondir"))
	assert.FileExists(t, filepath.Join(p.dir, "local"))
	left, err := filepath.Glob(filepath.Join(p.state.Dir(), "gitguard/v1/*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(p.state.Dir(), "gitguard/v1/lock")}, left)
}

func TestTheNextRunReportsForAKilledOne(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .")
	p.begin(p.options("killed")).lease.Release()
	p.sh("put .envrc")
	next := p.begin(p.options("next"))
	require.Len(t, next.Notes, 1)
	assert.Contains(t, next.Notes[0], "interrupted run: new: "+p.dir+"/.envrc")
	assert.Empty(t, p.end(next))
	assert.NoFileExists(t, filepath.Join(p.dir, ".git/commondir"))
	assert.Empty(t, p.begin(p.options("third")).Notes)
}

func TestNoMountFromWhereAnotherBoxCanWrite(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .")
	first := p.begin(p.options("first"))
	p.sh("repo made-by-first; git config user.name 'the host'")
	second := p.begin(p.options("second"))
	require.Equal(t, ".git .git/commondir! .git/config*! .git/hooks!", p.layout(second.Mounts))
	assert.Equal(t, p.sh("cat .git/config"), p.sh("cat '"+second.Mounts[2].Source+"'"))
	require.Len(t, second.Notes, 1)
	assert.Contains(t, second.Notes[0], "another running box (first)")
	assert.Contains(t, second.Notes[0], "made-by-first/.git/config")
	assert.Equal(t, []string{"unguarded .git/config"}, p.end(first))
	assert.Empty(t, p.end(second))
}

func TestASandboxStartsAgainWithItsOldMounts(t *testing.T) {
	t.Parallel()
	p := newProject(t, "repo .; repo nested; git worktree add -q ../w")
	opts := p.options("sandbox")
	created := p.begin(opts)
	layout := p.layout(created.Mounts)
	p.end(created)
	opts.Detached, opts.Mounted = true, created.Mounts

	p.sh("rm -r nested; git worktree remove ../w; repo later")
	started := p.begin(opts)
	assert.Equal(t, layout, p.layout(started.Mounts))
	assert.Empty(t, started.Notes)
	late, err := started.Watch().Repair()
	require.NoError(t, err)
	assert.Contains(t, late, mounts.Mount{Target: "/workspace/later/.git/config", ReadOnly: true})
	p.sh("git status; git worktree list; git gc -q --no-prune; put .envrc")

	// A start after a crash must not take what was planted for the way things were.
	p.begin(opts)
	changes, err := End(p.state, "sandbox")
	require.NoError(t, err)
	assert.Equal(t, []Change{{Path: p.dir + "/.envrc", How: "new", What: "direnv runs commands from it"}}, changes)
	assert.NoDirExists(t, filepath.Join(p.dir, "nested"))
	changes, err = End(p.state, "sandbox")
	require.NoError(t, err)
	assert.Empty(t, changes)

	other := p.begin(p.options("other"))
	_, err = Begin(opts)
	assert.ErrorContains(t, err, "another running box (other)")
	p.end(other)

	p.sh("mkdir ../private; ln -s ../private nested")
	_, err = Begin(opts)
	assert.ErrorContains(t, err, "nested: it is a link")
	assert.Empty(t, p.sh("ls -A ../private; find . -name commondir"))
}

func TestADamagedRecordIsNotSilence(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	g := p.begin(p.options("box"))
	require.NoError(t, os.WriteFile(g.store.file("box"), []byte("{"), 0o600))
	_, err := g.End()
	assert.ErrorContains(t, err, "cannot tell what the box changed")
}

// Each write makes a new file, to which ext4 gives the inode that the last one freed.
func TestAReplacedFileIsKnownThoughItsInodeReturns(t *testing.T) {
	p := newProject(t, "repo .; git config user.name first")
	for writes := range 4 {
		g := p.begin(p.options("box"))
		time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
		p.sh(strings.Repeat("git config user.name again; ", writes+1))
		assert.Equal(t, []string{"unguarded .git/config"}, p.end(g), "%d writes", writes+1)
	}
}
