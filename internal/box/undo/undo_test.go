package undo

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
	"boxbuild/internal/fault"
)

const mixed = `mkdir -p src/deep empty; echo a >src/a; echo b >src/deep/b; echo x >run; chmod 755 run; ln -s src/a link; : >blank
	head -c 3000000 /dev/urandom >large; echo odd >"$(printf 'odd\377\nname')"; chmod 700 src/deep`

func TestEachKindOfChangeIsUndoneAndRedone(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"everything deleted":               "rm -rf ./*",
		"an edit that keeps size and time": "cp -p src/a /tmp/$$; echo z >src/a; touch -r /tmp/$$ src/a; rm /tmp/$$",
		"a large file overwritten":         "printf z | dd of=large bs=1 seek=2999999 conv=notrunc 2>/dev/null; printf y | dd of=large conv=notrunc 2>/dev/null",
		"modes":                            "chmod 644 run; chmod 755 src/deep; chmod 750 .",
		"a file for a folder":              "rm -r src; echo x >src",
		"a folder for a file":              "rm run; mkdir -p run/x; echo x >run/x/y",
		"a link retargeted":                "ln -sfn /etc link",
		"a rename":                         "mv src lib; mv large huge",
		"new things":                       "mkdir -p new/empty; echo n >new/n; ln -s nowhere new/l; rmdir empty",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, mixed)
			before := s.files()
			s.box(script)
			after := s.files()
			require.NotEqual(t, before, after)
			s.undo("")
			assert.Equal(t, before, s.files())
			s.undo("")
			assert.Equal(t, after, s.files(), "the second undo takes back the first")
			assert.Empty(t, s.warnings)
		})
	}
}

func TestTheDefaultIsTheLastBoxThatChangedSomething(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 >a; echo 0 >b")
	first, _ := s.box("echo 1 >a")
	second, _ := s.box("echo 2 >b")
	idle, summary := s.box("touch a b; cp a c; mv c a")
	assert.Zero(t, summary.Changes.Total())
	assert.Equal(t, second, s.plan("").Entry.ID)
	assert.Equal(t, first, s.plan("", "a").Entry.ID)
	for _, opts := range []Options{{ID: idle}, {Paths: []string{"c"}}, {ID: first, Paths: []string{"b"}}, {Paths: []string{"/elsewhere"}}} {
		opts.Dir = s.dir
		_, err := NewPlan(t.Context(), s.state, opts, s.warn)
		assert.ErrorIs(t, err, fault.ErrNotFound, "%+v", opts)
	}
}

func TestRunsAreUndoneOneAfterAnother(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 >a")
	first, _ := s.box("echo 1 >a")
	second, _ := s.box("echo 2 >a")
	assert.Equal(t, []string{"revert a changed since"}, s.lines(s.plan(first).Changes))
	s.undo(second)
	s.undo(first)
	assert.Equal(t, "0", s.sh("cat a"))
	assert.Empty(t, s.plan(first).Changes)
}

func TestLaterChangesNeedConsent(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir d; for f in edited deleted removed saved untouched d/x d/y swapped; do echo 0 >$f; done")
	id, _ := s.box("for f in edited removed saved added; do echo 1 >$f; done; rm deleted d/x swapped; mkdir made swapped; echo 1 >made/a")
	s.sh("for f in edited deleted added untouched own made/own swapped/own; do echo 2 >$f; done; rm -r removed d; echo 1 >saved")
	later := []string{
		"remove added changed since", "revert deleted changed since", "revert edited changed since", "restore removed changed since",
		"revert swapped changed since", "remove swapped/own changed since",
	}
	assert.Equal(t, later, s.apply(s.plan(id), false))
	const show = "grep -r . | sort | tr '\n' ' '"
	assert.Equal(t, "added:2 d/x:0 deleted:2 edited:2 made/own:2 own:2 saved:0 swapped/own:2 untouched:2", s.sh(show))

	between := s.files()
	assert.Empty(t, s.apply(s.plan(id), true))
	assert.Equal(t, "d/x:0 deleted:0 edited:0 made/own:2 own:2 removed:0 saved:0 swapped:0 untouched:2", s.sh(show))
	s.undo("")
	assert.Equal(t, between, s.files())
}

func TestAChangeWhileTheUserIsAskedStays(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 >a; echo 0 >b")
	s.box("echo 1 >a; rm b; echo 1 >c")
	plan := s.plan("")
	s.sh("for f in a b c; do echo later >$f; done")
	assert.Len(t, s.apply(plan, true), 3)
	assert.Equal(t, "a:later\nb:later\nc:later", s.sh("grep -r . | sort"))
}

func TestPathsLimitAnUndo(t *testing.T) {
	t.Parallel()
	s := newScene(t, mixed)
	id, _ := s.box("rm -rf ./*; echo n >new")
	alias := filepath.Join(t.TempDir(), "alias")
	require.NoError(t, os.Symlink(s.dir, alias))
	s.undo(id, "src/deep/b", filepath.Join(alias, "run"))
	assert.Equal(t, "./new 644\n./run 755\n./src 755\n./src/deep 700\n./src/deep/b 644", s.sh("find . -mindepth 1 -printf '%p %m\n' | sort"))
	s.undo(id, ".")
	assert.NoFileExists(t, filepath.Join(s.dir, "new"))
}

func TestNoLinkOfTheBoxIsFollowed(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	s := newScene(t, mixed+"; mkdir "+outside+"/deep; echo private | tee "+outside+"/a >"+outside+"/deep/b")
	before, beyond := s.files(), describeFolder(t, outside)
	id, _ := s.box("rm -r src run; ln -s " + outside + " src; ln -s " + outside + "/a run; ln -s " + outside + " new")
	s.undo(id, "src/deep/b")
	s.undo(id)
	assert.Equal(t, before, s.files())

	// A box that still runs can swap one in between the plan and its use.
	s.box("rm src/a src/deep/b; chmod 777 src/deep")
	plan := s.plan("")
	s.sh("rm -r src; ln -s " + outside + " src")
	assert.Len(t, s.apply(plan, true), 3)
	assert.Equal(t, beyond, describeFolder(t, outside))
	assert.False(t, s.stored("private"))
}

func TestHiddenFilesAreNeverCopiedAndMoveBack(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir -p api/node_modules/x api/vault; echo TOKEN=first >api/.env; echo second >api/vault/key; echo third >api/node_modules/x/y; echo a >api/a")
	s.scope.Hide.Patterns = map[string][]string{s.dir: {"vault/"}}
	s.scope.Covered = []string{s.dir + "/api/.env", s.dir + "/api/vault"}
	before := s.files()
	id := s.begin()
	s.sh("mv api old; echo x >api; echo TOKEN=fourth >.env.local")
	s.end(id, time.Time{})
	s.undo(id)
	after := s.files()
	assert.Contains(t, after, ".env.local", "the host may have written it")
	delete(after, ".env.local")
	assert.Equal(t, before, after)
	for _, content := range []string{"first", "second", "third", "fourth"} {
		assert.False(t, s.stored(content), content)
	}
}

func TestATrackedEnvFileIsRestoredWithItsRepository(t *testing.T) {
	t.Parallel()
	s := newScene(t, "git init -q; c .env")
	before := s.files()
	s.box("rm -rf .git; echo changed >.env")
	s.undo("")
	assert.Equal(t, before, s.files())
}

func TestOnlyWhatIsRegenerableOrExpendableIsSkipped(t *testing.T) {
	t.Parallel()
	const tag = "echo Signature: 8a477f597d28d172789f06886806bc55 >"
	s := newScene(t, `git init -q; mkdir -p vendor/node_modules; c vendor/node_modules/kept
		for d in node_modules target unsigned .venv/lib mixed src/__pycache__ out later; do mkdir -p $d; echo x >$d/f; done
		echo x | tee unsigned/CACHEDIR.TAG .venv/pyvenv.cfg mixed/pyvenv.cfg src/x.log >src/keep.log; `+tag+`target/CACHEDIR.TAG`)
	s.scope.Expendable = []string{"/out/", "*.log", "!keep.log"}
	s.box(tag + "later/CACHEDIR.TAG")
	s.box("rm -rf ./* .venv")
	s.undo("")
	assert.Equal(t, "later/f mixed/f src/keep.log unsigned/f vendor/node_modules/kept",
		s.sh("find . -name .git -prune -o -type f ! -name '*.TAG' ! -name '*.cfg' -printf '%P\n' | sort | xargs"))
}

func TestABoxThatWasNotSeenToEnd(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir box; for f in a box/b c; do echo 0 >$f; done")
	id := s.begin()
	s.sh("sleep 0.02; echo 1 >a; rm box/b")
	assert.Equal(t, []string{"revert a", "restore box/b"}, s.lines(s.plan("").Changes), "while it runs")

	require.NoError(t, history.In(s.state).Update(id, func(e *history.Entry) { e.Watched, e.Start = true, e.Start.Add(-time.Second) }))
	assert.Equal(t, []string{"revert a changed since", "restore box/b changed since"}, s.lines(s.plan("").Changes), "with no word of its end")

	ended := time.Now()
	time.Sleep(50 * time.Millisecond)
	s.sh("echo 2 >c; echo 2 >d")
	assert.Equal(t, 2, s.end(id, ended).Changes.Total())
	assert.Equal(t, []string{"revert a", "restore box/b", "revert c changed since", "remove d changed since"}, s.lines(s.plan("").Changes))
}

func TestWhatWasDeletedAfterAnUnseenEndIsAskedAbout(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir -p box mine/old; echo 0 | tee box/a mine/b >mine/old/c; git init -q mine/repo; cd mine/repo; c d")
	before := s.files()
	id := s.begin()
	s.sh("rm box/a")
	ended := time.Now()
	s.sh("sleep 0.05; rm -rf mine/*")
	s.end(id, ended)
	// The folders' times no longer count.
	s.sh("touch box/new; rm box/new")

	assert.Subset(t, s.apply(s.plan(id), false), []string{"restore mine/b changed since", "restore mine/old/c changed since", "restore mine/repo/d changed since"})
	assert.Equal(t, "box/a", s.sh("find box mine -mindepth 1"))
	assert.Empty(t, s.apply(s.plan(id), true))
	assert.Equal(t, before, s.files())
}

func TestAnUndoThatIsCutShortGoesOn(t *testing.T) {
	t.Parallel()
	s := newScene(t, mixed)
	before := s.files()
	id, _ := s.box("rm -rf ./*")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.plan("").Apply(ctx, false)
	require.ErrorIs(t, err, context.Canceled)

	// This is what a kill leaves.
	_, release, err := s.plan("").record(history.In(s.state))
	require.NoError(t, err)
	entries, err := history.In(s.state).All(nil)
	require.NoError(t, err)
	release()
	require.NoError(t, os.WriteFile(filepath.Join(s.state.Dir(), "history-v1", "boxes", entries[1].Box), []byte(entries[1].ID), 0o600))
	s.sh("echo x >run; chmod 755 run; echo half >.boxbuild-undo-" + id)

	s.undo("")
	assert.Equal(t, before, s.files())
}

func TestADeletedFileKeepsItsTimeAndARevertedOneIsNew(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 | tee a >b; touch -d 2020-01-02 a b")
	s.box("rm a; echo 1 >b")
	s.undo("")
	assert.Equal(t, "./a", s.sh("find . -type f ! -newermt 2020-01-03"))
}

func TestPipesAndSocketsHoldNothingUp(t *testing.T) {
	t.Parallel()
	s := newScene(t, `mkdir d; echo a >a; mkfifo pipe d/CACHEDIR.TAG; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'`)
	_, summary := s.box("rm a pipe socket; mkfifo a new")
	assert.Empty(t, summary.Loss())
	assert.Equal(t, []string{"restore pipe not kept"}, s.apply(s.plan(""), false))
	assert.Equal(t, "a f\nd d", s.sh("find . -mindepth 1 -maxdepth 1 -printf '%P %y\n' | sort"))
}

func TestWhatABoxHasClosedIsRestored(t *testing.T) {
	t.Parallel()
	if !asOrdinaryUser(t) {
		return
	}
	s := newScene(t, mixed+"; mkdir frozen; echo f >frozen/f; chmod 555 frozen")
	t.Cleanup(func() { s.sh("chmod -R u+rwx .") })
	before := s.files()
	s.box("chmod u+w frozen; rm -r frozen; echo 1 >src/deep/b; mkdir -p new/x; echo 1 >new/x/y; chmod 0 src/deep/b src/deep src new/x new; chmod 500 .")
	assert.Equal(t, "0", s.sh("stat -c %a src"), "looking leaves it closed")
	s.undo("")
	assert.Equal(t, before, s.files())
}

func TestAnUnreadableFileSurvivesDeletion(t *testing.T) {
	t.Parallel()
	if !asOrdinaryUser(t) {
		return
	}
	s := newScene(t, "echo closed >a; chmod 0 a")
	s.box("rm -f a")
	assert.Contains(t, s.warnings[0], "a: over the checkpoint's budget or unreadable")
	s.undo("")
	assert.Equal(t, "0\nclosed", s.sh("stat -c %a a; chmod 600 a; cat a"))
}

func TestWhatHasNoCopyMovesBackUnderAnyName(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir data cfg node_modules; echo x | tee data/a model node_modules/a; echo K=1 >cfg/.env")
	s.scope.Expendable, s.scope.Covered = []string{"/data/", "model"}, []string{s.dir + "/cfg/.env"}
	before := s.files()
	for _, script := range []string{"mv data old; mv model weights", "mv cfg other"} {
		s.box(script)
		s.undo("")
		assert.Equal(t, before, s.files(), script)
	}
	s.box("rm -r node_modules; sleep 0.02; mkdir new")
	assert.Equal(t, []string{"remove new"}, s.lines(s.plan("").Changes), "whichever inode it has")
}

func TestAFolderIsKeptOnceGitTracksIt(t *testing.T) {
	t.Parallel()
	s := newScene(t, "git init -q; c a; mkdir node_modules; echo x >node_modules/a")
	s.box(":")
	s.sh("c node_modules/a; echo edited >node_modules/a")
	s.box("rm -r node_modules")
	s.undo("")
	assert.Equal(t, "edited", s.sh("cat node_modules/a"))
}

func TestAnUndoCopiesNoFileThatItLeavesAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 >a")
	s.box("echo 1 >a")
	s.sh("echo hidden-since >private")
	s.undo("")
	assert.False(t, s.stored("hidden-since"))
}

func TestAFolderThatCameAfterAnUnseenEndIsAskedAbout(t *testing.T) {
	t.Parallel()
	elsewhere := t.TempDir() + "/photos"
	s := newScene(t, "mkdir "+elsewhere+"; echo x >"+elsewhere+"/a")
	id := s.begin()
	s.sh("mkdir made; echo x >made/a")
	ended := time.Now()
	s.sh("sleep 0.05; mv " + elsewhere + " .")
	s.end(id, ended)
	assert.Equal(t, []string{"remove made", "remove photos changed since", "remove photos/a changed since"}, s.lines(s.plan("").Changes))
}

func TestABoxThatRunsOnIsUndoneAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 | tee a >b")
	s.begin()
	for _, name := range []string{"a", "b"} {
		s.sh("sleep 0.02; rm " + name)
		s.undo("")
		assert.Equal(t, "a\nb", s.sh("ls"))
	}
}

func TestAnUndoLeavesOtherFoldersOutOfItsCheckpoint(t *testing.T) {
	t.Parallel()
	s := newScene(t, "mkdir -p src docs/deep; echo 0 >src/a; echo 0 >docs/deep/b; echo 0 >docs/c")
	s.box("echo 1 >src/a")
	plan := s.plan("")
	s.sh("echo mine >docs/deep/b; rm docs/c; mkdir new; echo mine >new/d")
	edited := s.files()

	assert.Zero(t, s.killedUndo(plan).Changes.Total())
	assert.False(t, s.stored("mine"))

	s.apply(plan, false)
	s.undo("")
	assert.Equal(t, edited, s.files())
	s.box("rm -r docs new")
	s.undo("")
	assert.Equal(t, edited, s.files(), "the next box's checkpoint has what the undo did not look at")
}
