package undo

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
)

// A copy of a mounted disk's image has only what was synced, as after a power cut. With
// noauto_da_alloc, ext4 may write a rename before the file's content, as XFS does.
func TestACheckpointSurvivesAPowerCut(t *testing.T) {
	disk, images := t.TempDir(), t.TempDir()
	live, cut := filepath.Join(images, "live"), filepath.Join(images, "cut")
	s := sceneIn(t, t.TempDir(), filepath.Join(disk, "state"))
	s.sh("truncate -s 32m " + live + "; mkfs.ext4 -q " + live + "; mount -o loop,commit=600,noauto_da_alloc " + live + " " + disk)
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", disk).Run()) })
	s.sh("echo notes >notes; head -c 2000000 /dev/urandom >large")
	before := s.files()

	id := s.begin()
	s.sh("rm notes; echo lost >large")
	require.NoError(t, history.In(s.state).Update(id, func(e *history.Entry) { e.Container = "started" }))
	s.sh("touch " + disk + "/other; sync " + disk + "/other")
	s.sh("cp " + live + " " + cut + "; umount " + disk + "; mount -o loop " + cut + " " + disk)
	s.sh("[ ! -s " + history.In(s.state).File(id) + " ]")
	assert.True(t, history.MayHaveStarted(&s.plan(id).Entry), "or the next run would drop the checkpoint")
	assert.Empty(t, s.apply(s.plan(id), true))
	assert.Equal(t, before, s.files())
}

// Inodes of 128 bytes have times in whole seconds, so the undo begins within a tick of the box's change.
func TestAKilledUndoReportsNoFileThatOnlyHasARecentTime(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	host := newScene(t, "truncate -s 8m image; mkfs.ext4 -q -I 128 image; mount -o loop image "+disk+"; mkdir "+disk+"/work")
	t.Cleanup(func() { host.sh("umount " + disk) })
	s := sceneIn(t, disk+"/work", t.TempDir())
	s.box("echo 1 >a")
	assert.Zero(t, s.killedUndo(s.plan("")).Changes.Total())
}
