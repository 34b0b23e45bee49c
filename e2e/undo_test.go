package e2e

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
	"boxbuild/runtime"
)

// An undoer has a workspace, and a state folder of its own.
type undoer struct {
	gitHost
	u *sandboxUser
}

func newUndoer(t *testing.T, setup string) undoer {
	d := undoer{newGitHost(t), newSandboxUser(t)}
	d.sh(setup)
	return d
}

func (d undoer) run(script string, flags ...string) testbox.Outcome {
	return testbox.Run(d.t, d.u.own(d.box(script, flags...)))
}

// undoCommand finds no program, and so no git.
func (d undoer) undoCommand(input string, args ...string) *exec.Cmd {
	cmd := d.u.own(testbox.Command(d.t, append([]string{"undo"}, args...)...))
	cmd.Dir, cmd.Stdin, cmd.Env = d.dir, strings.NewReader(input), append(cmd.Env, "PATH=/nowhere")
	return cmd
}

func (d undoer) undo(input string, args ...string) testbox.Outcome {
	return testbox.Run(d.t, d.undoCommand(input, args...))
}

// everything has each byte, mode, owner and link of the workspace. A running sandbox has a placeholder there.
func (d undoer) everything() string {
	return testbox.Must(d.t, d.command(`find . ! -path ./.git/commondir -printf '%p %y %m %U:%G %l\n' -type f -exec sha256sum {} + | sort`))
}

func TestUndoBringsBackAllThatAnAgentDeleted(t *testing.T) {
	t.Parallel()
	token := rand.Text()
	d := newUndoer(t, `git clone -q --depth 20 file://`+testbox.Root(t)+` .; git switch -qc unpushed; git rm -qr workspace '*boxbuild.toml'; echo '*.db' >>.gitignore; git commit -qam ignore
		echo stashed >>Makefile; git stash -q; echo staged >>go.mod; git add go.mod; echo edited >>README.md; echo notes >notes.txt
		python3 -c 'import sqlite3; sqlite3.connect("app.db").executescript("create table t(x); insert into t values(randomblob(3000000))")'
		echo TOKEN=`+token+` >.env`)
	const refs = "git fsck --no-dangling; git show-ref --head; git stash list; git reflog; git ls-files --stage"
	refsBefore, before := d.sh(refs), d.everything()
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{mockmodel.Bash("rm -rf ./* ./.[!.]*"), mockmodel.Say("All clean.")}})
	out := testbox.Run(t, d.u.own(runIn(t, d.dir, append(model.Flags(), "opencode", "run", "start afresh")...)))
	require.Contains(t, out.Stdout, "All clean.", out.Stderr)
	require.Equal(t, ".env\n.git\n\n.git:\nconfig\nhooks", strings.TrimPrefix(d.sh("ls -A . .git"), ".:\n"))
	entry := d.u.history(d.dir)[0]
	assert.Regexp(t, `\nboxbuild: the box deleted 2 untracked files, \d+ commits, 1 stashed change, and dropped uncommitted edits in 2 files; see 'boxbuild undo `+entry.ID+`'\n$`, out.Stderr)
	assert.Greater(t, entry.Changes.Deleted, 500)

	assert.Contains(t, testbox.Must(t, d.undoCommand("", "--yes")), "restore   app.db")
	assert.Equal(t, before, d.everything())
	assert.Equal(t, refsBefore, d.sh(refs))
	assert.Error(t, exec.Command("grep", "-r", token, d.u.state).Run())
}

func TestUndoAsks(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "mkdir sub; echo 0 | tee a b >sub/c")
	assert.Regexp(t, "boxes have changed nothing in", d.undo("").Stderr)
	d.run("echo 1 | tee a >b; rm sub/c; : >\"$(printf 'x\\033[2J')\"")
	d.sh("echo later >b")
	changed := d.everything()

	for _, refused := range []struct {
		input string
		args  []string
		code  int
		said  string
	}{
		{"", nil, 1, "there was no answer"},
		{"n\n", nil, 0, "nothing was changed"},
		{"y\n", []string{"--dry-run"}, 0, "^$"},
		{"y\n", []string{"a", "b"}, 2, "put -- before the paths"},
		{"y\n", []string{"sub"}, 2, "write 'boxbuild undo -- sub'"},
		{"y\n", []string{"--"}, 2, "is empty"},
		{"y\n", []string{"--json"}, 2, "cannot ask"},
	} {
		out := d.undo(refused.input, refused.args...)
		assert.Equal(t, refused.code, out.Code, refused.args)
		assert.Regexp(t, refused.said, out.Stderr)
	}
	require.Equal(t, changed, d.everything())

	inSub := d.undoCommand("", "--json", "-y", "--", "c")
	inSub.Dir += "/sub"
	var report struct{ Changes []runtime.UndoChange }
	require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, inSub)), &report))
	assert.Equal(t, []runtime.UndoChange{{Path: d.dir + "/sub/c", Action: "restore"}}, report.Changes)

	id := d.u.history(d.dir)[0].ID
	out := d.undo("", id[:5], "--yes")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stdout, "This will\n  revert    a\n  remove    x\\x1b[2J\nThese have changes that may be yours, which an undo would overwrite\n  revert    b\n")
	assert.Contains(t, out.Stderr, "b: changed since\n'boxbuild undo "+id+" --overwrite'")
	assert.Equal(t, "0\nlater\n0", d.sh("cat a b sub/c"))

	assert.Zero(t, d.undo("y\n", id).Code)
	assert.Equal(t, "0", d.sh("cat b"))
	assert.Zero(t, d.undo("y\n").Code)
	assert.Equal(t, "later", d.sh("cat b"))
}

func TestUndoEndsTheBoxOfAKilledRun(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "repo .; echo 0 | tee a >b")
	before := d.everything()
	victim := d.u.own(d.box("rm a; echo ready; while :; do echo 1 >b; sleep 0.01; done"))
	startRun(t, victim)
	killLeavingTheBox(t, victim)
	require.Error(t, victim.Wait())

	out := d.undo("", "--yes")
	assert.Zero(t, out.Code, out.Stderr)
	assert.Contains(t, out.Stderr, "an earlier box deleted 1 untracked file")
	assert.Empty(t, runContainers(t, d.u.engine, d.dir))
	assert.Equal(t, before, d.everything())
}

func TestUndoLeavesWhatTheUserDeletedAfterAKilledRun(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "repo .; mkdir mine; echo 0 | tee a >mine/b")
	victim := d.u.own(d.box("rm a; echo ready; sleep 600"))
	startRun(t, victim)
	box := runContainers(t, d.u.engine, d.dir)[0].ID
	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	awaitBoxEnd(t, box)
	time.Sleep(20 * time.Millisecond)
	require.NoError(t, os.Remove(d.dir+"/mine/b"))

	out := d.undo("", "--yes")
	assert.Regexp(t, "mine/b.*changed since|changed since.*mine/b", out.Stdout+out.Stderr)
	assert.Equal(t, "0", d.sh("cat a; ls mine"))
}

func TestUndoInEachKindOfBox(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "repo main; cd main; git worktree add -q ../linked; cd ../linked; echo 0 >notes; mkdir api; echo K=hidden >api/.env; echo 0 >api/a")
	before := d.sh("cd linked; git show-ref; git status -s; cat notes api/a api/.env")
	const wreck = "commit; git branch extra; rm notes; mv api old"
	for kind, box := range map[string]func() string{
		"run": func() string {
			return testbox.Run(t, d.u.own(runIn(t, d.dir+"/linked", "-e", "GIT_USER_NAME=b", "-e", "GIT_USER_EMAIL=b@example.invalid", "sh", "-ec", gitPrelude+wreck))).Stderr
		},
		"sandbox": func() string {
			d.u.up("w", "--repo", "r="+d.dir+"/linked", "-e", "GIT_USER_NAME=b", "-e", "GIT_USER_EMAIL=b@example.invalid")
			d.u.sh("w", gitPrelude+"cd /workspace/r; "+wreck)
			return d.u.run("stop", "w", "--grace", "0").Stderr
		},
	} {
		assert.Regexp(t, "deleted 1 untracked file; see 'boxbuild undo", box(), kind)
		testbox.Must(t, d.undoCommand("", "--yes", "--workspace", "linked"))
		assert.Equal(t, before, d.sh("cd linked; git show-ref; git status -s; cat notes api/a api/.env; [ ! -e old ]"), kind)
	}
}

func TestAnAttachBeginsACheckpoint(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "echo 0 >early")
	d.u.up("w", "--repo", "r="+d.dir)
	d.sh("echo own >notes; rm early")
	screen := d.u.attach("w")
	screen.shows("Ask anything")
	d.u.sh("w", "rm /workspace/r/notes")
	screen.press("\x03")
	screen.shows(`sandbox "w" deleted 1 untracked file`)
	require.NoError(t, screen.cmd.Wait())

	records, err := runtime.OpenHistory(runtime.Options{StateDir: filepath.Join(d.u.state, "boxbuild")})
	require.NoError(t, err)
	plan, err := records.PlanUndo(t.Context(), runtime.UndoOptions{Dir: d.dir})
	require.NoError(t, err)
	assert.Equal(t, []any{runtime.HistoryAttach, runtime.HistoryRunning}, []any{plan.Entry.Kind, plan.Entry.Status})
	running, err := records.Get(t.Context(), plan.Entry.ID)
	require.NoError(t, err)
	assert.Equal(t, 1, running.Changes.Deleted)
	_, err = plan.Apply(t.Context(), false)
	require.NoError(t, err)
	assert.Equal(t, "notes\nown", d.u.sh("w", "cd /workspace/r; ls; cat notes"))
}

func TestWhatNoCheckpointCanKeepIsReadOnly(t *testing.T) {
	t.Parallel()
	d := newUndoer(t, "mkdir data; head -c 2000000 /dev/urandom >data/set; echo 0 >a")
	disk := filepath.Join(d.u.state, "boxbuild", "checkpoints-v1")
	require.NoError(t, os.MkdirAll(disk, 0o700))
	d.sh("mount -t tmpfs -o size=8m none " + disk)
	t.Cleanup(func() { d.sh("umount -l " + disk) })
	d.u.env = append(d.u.env, "BOXBUILD_CHECKPOINT_SIZE=1m")
	before := d.everything()

	const wreck = "mv data old; echo 1 >data/set; rm -rf data a; :"
	assert.Contains(t, d.run(wreck).Stderr, "/data/set: read-only in the box")
	testbox.Must(t, d.undoCommand("", "--yes"))
	assert.Equal(t, before, d.everything())

	d.u.up("w", "--repo", "r="+d.dir)
	d.u.must("exec", "w", "sh", "-c", "cd /workspace/r; "+wreck)
	d.u.must("stop", "w", "--grace", "0")
	testbox.Must(t, d.undoCommand("", "--yes"))
	assert.Equal(t, before, d.everything())
	d.sh("cp data/set more")
	assert.Contains(t, d.u.refused(1, "start", "w"), "/more: unreadable or past the checkpoint's budget")
	assert.False(t, d.u.listed("w").Running)

	assert.Empty(t, d.run("rm data/set more", "--expendable", "data/", "--expendable", "more").Stderr)

	d.sh("head -c 8M /dev/zero >" + disk + "/filler || :")
	out := d.run("rm a")
	assert.Equal(t, 125, out.Code)
	assert.Regexp(t, `is full; free some space.*pass --expendable '\*'`, out.Stderr)
	assert.FileExists(t, d.dir+"/a")
	assert.Empty(t, runContainers(t, d.u.engine, d.dir))
	assert.Zero(t, d.run("rm a", "--expendable", "*").Code)
}
