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
	var st syscall.Stat_t
	path := n.real(name)
	if err := syscall.Lstat(path, &st); err != nil {
		return nil, fs.ToErrno(err)
	}
	out.FromStat(&st)
	// The kernel drops a mount if its name comes to mean another node.
	if known := n.GetChild(name); known != nil {
		return known, 0
	}
	return n.NewInode(ctx, newFoldingNode(path), fs.StableAttr{Mode: uint32(st.Mode)}), 0
}

func (n *foldingNode) Open(_ context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	fd, err := syscall.Open(n.RootData.Path, int(flags)|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fs.ToErrno(err)
	}
	return fs.NewLoopbackFile(fd), 0, 0
}

func (n *foldingNode) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	path := filepath.Join(n.RootData.Path, name)
	fd, err := syscall.Open(path, int(flags)|syscall.O_CREAT|syscall.O_CLOEXEC, mode)
	if err != nil {
		return nil, nil, 0, fs.ToErrno(err)
	}
	node, errno := n.Lookup(ctx, name, out)
	return node, fs.NewLoopbackFile(fd), 0, errno
}

// Rename works on the entries that the names stand for, and forgets their nodes, which hold paths.
func (n *foldingNode) Rename(ctx context.Context, name string, parent fs.InodeEmbedder, newName string, _ uint32) syscall.Errno {
	to := parent.(*foldingNode)
	from, target := n.real(name), to.real(newName)
	if err := os.Rename(from, target); err != nil {
		return fs.ToErrno(err)
	}
	if moved := n.GetChild(name); moved != nil {
		moved.Operations().(*foldingNode).RootData.Path = target
	}
	return 0
}

func (n *foldingNode) Unlink(_ context.Context, name string) syscall.Errno {
	return fs.ToErrno(syscall.Unlink(n.real(name)))
}

func (n *foldingNode) real(name string) string {
	entries, _ := os.ReadDir(n.RootData.Path)
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			name = entry.Name()
		}
	}
	return filepath.Join(n.RootData.Path, name)
}

func TestAFolderThatIgnoresCase(t *testing.T) {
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

	const state = "cat .git/config; ls .git/hooks"
	before := h.sh(state)
	for _, plant := range []string{
		"echo '# a remark' >>.git/CONFIG; sleep 60",
		"setting .GIT/config", // and at once its end
		"cp .git/config .git/c; setting .git/c; mv .git/c .git/Config; sleep 60",
		"hook .git/HOOKS/pre-commit; sleep 60",
	} {
		out = in(share, "run", "sh", "-c", gitPrelude+plant)
		assert.Equal(t, 125, out.Code, "%s\n%s", plant, out.Stderr)
		assert.Contains(t, out.Stderr, "so they were put back", plant)
		assert.Equal(t, before, h.sh(state), plant)
	}

	u := newSandboxUser(t)
	u.up("w", "--repo", "r="+share)
	out = u.run("exec", "w", "sh", "-c", gitPrelude+"setting r/.git/CONFIG; sleep 60")
	assert.Contains(t, out.Stderr, "so they were put back")
	u.await("its end", func() bool { return !u.listed("w").Running })
	assert.Contains(t, u.listed("w").Error, share+"/.git/config")
	assert.Equal(t, before, h.sh(state))
	u.must("destroy", "w")

	h.sh("mkdir .GIT")
	assert.NotContains(t, in(h.dir, "run", "true").Stderr, warning)
}
