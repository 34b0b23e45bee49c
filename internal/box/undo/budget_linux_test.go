package undo

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/fault"
)

// dataset has 3 MB of images that are each smaller than its one module.
const dataset = `mkdir data src; for i in $(seq 60); do head -c 50000 /dev/urandom >data/$i; done; head -c 200000 /dev/urandom >src/module`

func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size), "this test mounts a tmpfs, which needs root")
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func (s *scene) usage() int64 {
	all, err := checkpoint.List(s.state)
	require.NoError(s.t, err)
	require.Len(s.t, all, 1)
	return all[0].Bytes
}

func TestDataPastTheBudgetSurvivesDeletion(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "1m")
	s := newScene(t, dataset)
	before := s.files()
	s.box(":")
	assert.Less(t, s.usage(), int64(1<<20))
	s.box("rm -r data; echo 1 >src/module")
	require.Len(t, s.warnings, 1, "it is said once")
	assert.Regexp(t, "^data: over the checkpoint's budget", s.warnings[0])
	s.undo("")
	assert.Equal(t, before, s.files())

	_, summary := s.box("echo 1 >data/7; rm data/8")
	assert.Equal(t, "deleted 1 untracked file, and overwrote data/7, which the checkpoint had no room for", summary.Loss())
	assert.Equal(t, []string{"revert data/7 not kept"}, s.apply(s.plan(""), true))
	assert.Equal(t, before["data/8"], s.files()["data/8"])

	t.Setenv(checkpoint.BudgetVariable, "10m")
	s.box("echo 1 >data/9")
	s.undo("")
	assert.Equal(t, before["data/9"], s.files()["data/9"], "a larger budget copies what was linked")
}

func TestWhatTheUserDeletesFreesItsRoom(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "1m")
	s := newScene(t, dataset)
	s.box("head -c 5000000 /dev/urandom >output")
	s.sh("rm -r data output")
	require.NoError(t, checkpoint.Trim(t.Context(), s.state, s.dir))
	assert.Less(t, s.usage(), int64(1<<20))
}

func TestOnAnotherDiskWhatHasNoRoomIsNamed(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "1m")
	s := sceneIn(t, t.TempDir(), smallDisk(t, "64m"))
	s.sh(dataset + "; head -c 2000000 /dev/urandom >src/model")
	s.box("head -c 2000000 /dev/urandom >output")
	assert.Equal(t, []string{s.dir + "/data", s.dir + "/src/model"}, s.unkept)
	assert.Regexp(t, "^remove output what is there now cannot be backed up", strings.Join(s.apply(s.plan(""), true), ""))

	s.scope.Expendable = []string{"data/", "model", "output"}
	s.box(":")
	assert.Empty(t, s.unkept)
}

func TestReflinksHoldWhatIsPastTheBudget(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "1m")
	disk := t.TempDir()
	host := newScene(t, "truncate -s 400m image; mkfs.xfs -q image; mount -o loop image "+disk+"; mkdir "+disk+"/work")
	t.Cleanup(func() { host.sh("umount " + disk) })
	s := sceneIn(t, disk+"/work", disk+"/state")
	s.sh(dataset + "; head -c 5000000 /dev/urandom >app.db")
	before := s.files()
	s.box("echo 1 >data/7; rm data/8; printf xx | dd of=app.db conv=notrunc 2>/dev/null")
	s.undo("")
	assert.Equal(t, before, s.files())
	assert.Empty(t, s.warnings)
}

func TestAFullDiskGivesNoCheckpoint(t *testing.T) {
	t.Parallel()
	s := sceneIn(t, t.TempDir(), smallDisk(t, "4m"))
	s.sh("echo 0 >a; echo 0 >b")
	earlier, _ := s.box("rm a")
	open := s.begin()
	s.sh("echo 1 >b")
	filler := filepath.Join(s.state.Dir(), "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 4<<20), 0o600), syscall.ENOSPC)

	_, err := checkpoint.Begin(t.Context(), s.state, "refused", s.scope, s.warn)
	require.ErrorIs(t, err, fault.ErrNoCheckpoint)
	assert.Regexp(t, "is full; free some space.*Spec.Expendable='\\*'", err)
	_, err = checkpoint.Open(t.Context(), s.state, "refused", s.warn)
	assert.ErrorIs(t, err, checkpoint.ErrNone)
	_, err = checkpoint.End(t.Context(), s.state, open, checkpoint.EndOptions{Warn: s.warn})
	assert.ErrorIs(t, err, syscall.ENOSPC)
	scope := s.scope
	scope.Expendable = []string{"*"}
	_, err = checkpoint.Begin(t.Context(), s.state, "admitted", scope, s.warn)
	assert.NoError(t, err)

	require.NoError(t, os.Remove(filler))
	s.undo(open)
	s.undo(earlier)
	assert.Equal(t, "0\n0", s.sh("cat a b"))
}

func TestAnUndoOnAFullDiskTruncatesNothing(t *testing.T) {
	t.Parallel()
	s := sceneIn(t, smallDisk(t, "4m"), t.TempDir())
	s.sh("head -c 2000000 /dev/urandom >a")
	before := s.files()
	id, _ := s.box("echo 1 >a")
	s.sh("head -c 3500000 /dev/zero >filler")
	assert.Regexp(t, "^revert a .*no space left", strings.Join(s.apply(s.plan(id), false), ""))
	assert.Equal(t, "a\nfiller\n1", s.sh("ls -A; cat a; rm filler"))
	s.undo(id)
	assert.Equal(t, before, s.files())
}

func TestASparseFileTakesOnlyItsData(t *testing.T) {
	t.Parallel()
	const write = "dd of=disk conv=notrunc bs=1G 2>/dev/null seek="
	s := newScene(t, "truncate -s 100G disk; echo first | "+write+"70")
	_, summary := s.box("touch disk")
	assert.Zero(t, summary.Changes.Total())
	s.box("echo second | " + write + "90")
	s.undo("")
	assert.Less(t, s.usage(), int64(1<<20))
	assert.Equal(t, "107374182400\nfirst", s.sh(`stat -c %s disk; [ $(stat -c %b disk) -lt 1000 ]
		for at in 70 90; do dd if=disk bs=1K skip=${at}M count=1 2>/dev/null | tr -d '\0'; done`))
	assert.Empty(t, s.warnings)
}

func TestAFileThatKeepsChangingIsSaidToBe(t *testing.T) {
	t.Parallel()
	s := newScene(t, "head -c 50000000 /dev/zero >busy")
	busy, err := os.OpenFile(filepath.Join(s.dir, "busy"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	written := make(chan struct{})
	go func() {
		defer close(written)
		for _, err := busy.WriteString("x"); err == nil; _, err = busy.WriteString("x") {
		}
	}()
	// The writer may go without a processor for as long as one copy takes.
	var id string
	for try := 0; !strings.Contains(strings.Join(s.warnings, ""), "busy: kept changing while"); try++ {
		require.Less(t, try, 20)
		id = s.begin()
	}
	require.NoError(t, busy.Close())
	<-written
	s.sh("rm busy")
	s.end(id, time.Time{})
	assert.Equal(t, []string{"restore busy it was changing when it was copied, so this may mix two versions"}, s.lines(s.plan(id).Changes))
}

func TestACopyThatACrashCutShortIsNotClaimed(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo 0 >a; echo 0 >b")
	lost, _ := s.box("rm a")
	s.sh("truncate -s 0 " + s.state.Dir() + "/checkpoints-v1/*/copies/*")
	assert.Equal(t, []string{"restore a not kept"}, s.lines(s.plan(lost).Changes))
	s.box("rm b")
	s.undo("")
	s.sh("echo damaged >>$(echo " + s.state.Dir() + "/checkpoints-v1/*/latest)")
	s.box("rm b")
	s.undo("")
	assert.Equal(t, "0", s.sh("cat b"))
}

func TestOldVersionsStayWithinTheBudgetAndLargeOnesGoFirst(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "5m")
	const rewrite = "head -c 2000000 /dev/urandom >app.db"
	s := newScene(t, "echo notes >notes; "+rewrite)
	small, _ := s.box("rm notes")
	oldest, _ := s.box(rewrite)
	for range 8 {
		s.box(rewrite)
	}
	assert.Less(t, s.usage(), int64(10<<20))
	assert.Equal(t, []string{"revert app.db not kept"}, s.lines(s.plan(oldest).Changes))
	s.undo("")
	s.undo(small)
	assert.Equal(t, "notes", s.sh("cat notes"))
}

func TestSmallFilesDoNotPinTheirPacks(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "2m")
	s := newScene(t, ":")
	for range 20 {
		s.box("head -c 900000 /dev/urandom >bundle; echo lasting >$(mktemp -p .)")
	}
	assert.Less(t, s.usage(), int64(5<<20))
	before := s.files()
	s.box("rm ./*")
	s.undo("")
	assert.Equal(t, before, s.files())
}

func TestCheckpointsExpire(t *testing.T) {
	t.Parallel()
	s := newScene(t, "echo old >a; echo new >b")
	old, _ := s.box("rm a")
	s.sh("find " + s.state.Dir() + "/checkpoints-v1 -type f | xargs touch -d '31 days ago'")
	s.box("rm b")
	_, err := NewPlan(t.Context(), s.state, Options{ID: old}, s.warn)
	assert.ErrorContains(t, err, "over 30 days old")
	s.undo("")

	s.sh("find " + s.state.Dir() + "/checkpoints-v1 -type f | xargs touch -d '31 days ago'")
	other := sceneIn(t, t.TempDir(), s.state.Dir())
	other.box(":")
	all, err := checkpoint.List(s.state)
	require.NoError(t, err)
	require.Len(t, all, 1, "a box in any folder clears up")
	assert.Empty(t, s.sh("find "+s.state.Dir()+"/checkpoints-v1 -name '*.json'"))

	other.begin()
	assert.ErrorIs(t, checkpoint.Remove(t.Context(), s.state, other.dir), fault.ErrConflict)
}

func TestARepositoryPastTheBudgetSurvivesGitsTouch(t *testing.T) {
	t.Setenv(checkpoint.BudgetVariable, "1m")
	s := newScene(t, "git init -q; head -c 2000000 /dev/urandom >a; c a; git rm -q a; c b; git gc -q")
	before := s.git()
	_, summary := s.box("sleep 1; c b; git revert --no-edit HEAD; rm -rf .git")
	assert.Empty(t, summary.Unrestorable)
	s.undo("")
	assert.Equal(t, before, s.git())
}
