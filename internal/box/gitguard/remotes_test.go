package gitguard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
)

const (
	mine   = "https://git.example/mine"
	theirs = "https://other.example/theirs"
	later  = "https://git.example/later"
)

// start begins the guard of a run.
func (p project) start(writable bool) (*Guard, *state.Lease) {
	lease, err := p.state.NewRunLease("engine")
	require.NoError(p.t, err)
	p.t.Cleanup(lease.Release)
	opts := p.options(lease.Name())
	opts.Lease, opts.Writable, opts.Main, opts.AdmitsRemotes = lease.Path(), writable, 1, true
	return p.begin(opts), lease
}

// during runs a script while a box can write everything, and returns the remotes that the box began with.
func (p project) during(script string) []Remote {
	g, lease := p.start(true)
	p.sh(script)
	lease.BoxGone()
	p.end(g)
	return g.Remotes
}

func (p project) admitted() (addresses []string) {
	for _, r := range p.during("") {
		if !r.Suspect {
			addresses = append(addresses, r.URL)
		}
	}
	return addresses
}

func (p project) at(dir string) project {
	p.dir = filepath.Join(p.dir, dir)
	return p
}

func TestRemotesAreAsTheUsersGitReadsThem(t *testing.T) {
	p := newProject(t, `repo .; repo nested; mkdir sub
		git -C nested remote add origin `+theirs+`
		git remote add a https://me:s3cret@git.example/a.git
		git remote add b work:team/b
		git remote add c short:c; git config url.https://local.example/.insteadOf short:
		git config -f ../global includeIf.gitdir:ws/.path work
		git config -f ../global includeIf.gitdir:elsewhere/.path other
		git config -f ../global url.https://wrong.example/.insteadOf work:
		git config -f ../work url.https://t0ken@git.example/team/.insteadOf work:team/
		git config -f ../other url.https://wrong.example/.insteadOf work:team/b`)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(p.dir, "../global"))
	want := []Remote{
		{Written: "https://git.example/a.git", URL: "https://git.example/a.git"},
		{Written: "work:team/b", URL: "https://git.example/team/b"},
		{Written: "short:c", URL: "https://local.example/c"},
	}
	assert.Equal(t, want, p.during(""))
	assert.Equal(t, want, p.at("sub").during(""))
	assert.Equal(t, []string{theirs}, p.at("nested").admitted())
}

func TestARemoteThatABoxMayHaveWrittenStaysSuspect(t *testing.T) {
	const add = "git remote add x " + theirs
	for name, c := range map[string]struct{ before, box, after, dir string }{
		"a new repository":   {box: "repo .; " + add},
		"a new remote":       {before: "repo .", box: add},
		"a push address":     {before: "repo .", box: "git config remote.x.pushurl " + theirs},
		"a nested one":       {box: "repo sub; cd sub; " + add, dir: "sub"},
		"moved and renamed":  {box: "repo sub; cd sub; " + add, after: "mv sub ../moved; git -C ../moved remote rename x y", dir: "../moved"},
		"a nested one's":     {before: "repo .; repo sub; cd sub; " + add, box: add},
		"a pointer":          {before: "repo ../other; cd ../other; " + add, box: "echo gitdir: ../other/.git >.git"},
		"behind a bad line":  {before: "repo .", box: add + "; sed -i '1i [' .git/config", after: "sed -i 1d .git/config"},
		"one among too many": {before: "repo .", box: `seq 300 | sed 's|.*|[remote "y"] url = https://h.example/&|' >>.git/config; ` + add, after: "sed -i /h.example/d .git/config"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.before)
			p.during(c.box)
			p.sh(c.after)
			p = p.at(c.dir)
			assert.Equal(t, []Remote{{Written: theirs, URL: theirs, Suspect: true, News: true}}, p.during(""))
			p.sh("git config pull.rebase true")
			assert.Equal(t, []Remote{{Written: theirs, URL: theirs, Suspect: true}}, p.during(""))
		})
	}
}

func TestTheUsersRemotesSurviveWhatABoxDoes(t *testing.T) {
	p := newProject(t, "repo .; git remote add origin "+mine+"; repo ../other; git -C ../other remote add origin "+theirs)
	other := p.at("../other")
	require.Equal(t, []string{theirs}, other.admitted())
	p.during(`git remote add x ` + theirs + `; git config url.https://other.example/.insteadOf https://git.example/
		repo copy; git -C copy remote add origin ` + mine)
	p.sh("git remote add later " + later + "; mv ../ws ../moved")
	assert.Equal(t, []string{mine, later}, p.at("../moved").admitted())
	assert.Equal(t, []string{theirs}, other.admitted())
}

func TestABoxCannotBringBackARemoteThatTheUserRemoved(t *testing.T) {
	p := newProject(t, "repo .; git remote add origin "+mine)
	require.Equal(t, []string{mine}, p.admitted())
	p.sh("git remote remove origin")
	p.during("git remote add origin " + mine)
	assert.Empty(t, p.admitted())
}

func TestABoxThatRunsOrWasKilledMayHaveWrittenARemote(t *testing.T) {
	for _, writable := range []bool{false, true} {
		p := newProject(t, "repo .; git remote add origin "+mine)
		_, lease := p.start(writable)
		p.sh("git remote add x " + theirs + "; git worktree add -q ../linked")
		assert.Equal(t, []string{mine}, p.admitted())
		assert.Equal(t, []string{mine}, p.at("../linked").admitted())

		lease.Release()
		assert.Equal(t, []string{mine}, p.admitted(), "its container may still run")
		for orphan := range p.state.Orphans("engine") {
			orphan.BoxGone()
		}
		assert.Equal(t, []string{mine}, p.admitted())
		p.sh("git remote add later " + later)
		assert.Equal(t, []string{mine, later}, p.admitted())
		left, _ := os.ReadDir(p.state.Path(state.Remotes, "boxes"))
		assert.Empty(t, left)
	}
}

func TestARepositoryInAFolderThatCouldNotBeListedIsSuspect(t *testing.T) {
	p := newProject(t, "")
	g, lease := p.start(false)
	// Root can list every folder.
	found := surveyFolders(g.own.Folders, g.store.walks)
	p.sh("repo sub/inner; git -C sub/inner remote add origin " + theirs)
	found.items[p.dir+"/sub/"] = item{}
	lease.BoxGone()
	require.NoError(t, g.store.boxEnded(lease.Name(), found))
	assert.Empty(t, p.at("sub/inner").admitted())
}
