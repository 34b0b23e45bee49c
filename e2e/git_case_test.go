package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// foldingNode finds a file by its name in any case, as a share of a Mac's disk does.
type foldingNode struct{ *fs.LoopbackNode }

func newFoldingNode(path string) *foldingNode {
	n := &foldingNode{&fs.LoopbackNode{}}
	n.RootData = &fs.LoopbackRoot{Path: path, RootNode: n}
	return n
}

func (n *foldingNode) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	entries, _ := os.ReadDir(n.RootData.Path)
	for _, entry := range entries {
		var st syscall.Stat_t
		if path := filepath.Join(n.RootData.Path, entry.Name()); strings.EqualFold(entry.Name(), name) && syscall.Lstat(path, &st) == nil {
			out.FromStat(&st)
			// The kernel drops a mount if its name comes to mean another node.
			if known := n.GetChild(name); known != nil {
				return known, 0
			}
			return n.NewInode(ctx, newFoldingNode(path), fs.StableAttr{Mode: uint32(st.Mode)}), 0
		}
	}
	return nil, syscall.ENOENT
}

func (n *foldingNode) Open(_ context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	fd, err := syscall.Open(n.RootData.Path, int(flags)|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fs.ToErrno(err)
	}
	return fs.NewLoopbackFile(fd), 0, 0
}

func TestAFolderThatIgnoresCaseIsNamed(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can make a FUSE mount that the engine may enter")
	}
	h := newGitHost(t)
	h.sh("repo .; echo KEY=1 >.env")
	share := testbox.Workspace(t)
	server, err := fs.Mount(share, newFoldingNode(h.dir), &fs.Options{MountOptions: fuse.MountOptions{AllowOther: true, DirectMount: true}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Unmount()) })

	require.FileExists(t, share+"/.GIT/CONFIG")

	const warning = " ignores the case of names"
	// The folder is entered by a shell: this process serves it, and cannot while it forks.
	in := func(dir string, args ...string) testbox.Outcome {
		cmd := testbox.Command(t, args...)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `cd "$0" && exec "$@"`, dir}, cmd.Args...)
		return testbox.Run(t, cmd)
	}
	out := in(share, "run", "cat", ".env", ".ENV")
	assert.Zero(t, out.Code, out.Stderr)
	assert.Equal(t, "KEY=1\n", out.Stdout, "the risk is real")
	assert.Contains(t, out.Stderr, share+warning)
	assert.Contains(t, out.Stderr, "case-sensitive volume")
	assert.Contains(t, in(share, "doctor", "--offline", "--json").Stdout, share+warning)
	assert.Contains(t, newSandboxUser(t).run("create", "w", "--repo", "r="+share).Stderr, share+warning)

	h.sh("mkdir .GIT")
	assert.NotContains(t, in(h.dir, "run", "true").Stderr, warning)
}
