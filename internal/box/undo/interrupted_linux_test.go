package undo

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A copy of a mounted disk's image has only what was synced, as after a power cut.
func TestACheckpointSurvivesAPowerCut(t *testing.T) {
	disk, images := t.TempDir(), t.TempDir()
	live, cut := filepath.Join(images, "live"), filepath.Join(images, "cut")
	s := sceneIn(t, t.TempDir(), filepath.Join(disk, "state"))
	s.sh("truncate -s 32m " + live + "; mkfs.ext4 -q " + live + "; mount -o loop,commit=600 " + live + " " + disk)
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", disk).Run()) })
	s.sh("echo notes >notes; head -c 2000000 /dev/urandom >large")
	before := s.files()

	id := s.begin()
	s.sh("rm notes; echo lost >large")
	s.sh("cp " + live + " " + cut + "; umount " + disk + "; mount -o loop " + cut + " " + disk)
	assert.Empty(t, s.apply(s.plan(id), true))
	assert.Equal(t, before, s.files())
}
