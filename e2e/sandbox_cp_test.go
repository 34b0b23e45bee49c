package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// hostScript runs a script in a folder of the host.
func hostScript(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	return testbox.Must(t, cmd)
}

// failureCode runs a command that must fail, and returns the code in its JSON.
func (u *sandboxUser) failureCode(exit int, args ...string) string {
	u.t.Helper()
	out := u.run(append([]string{args[0], "--json"}, args[1:]...)...)
	assert.Equal(u.t, exit, out.Code, "%v: %s", args, out.Stderr)
	var printed struct {
		Error struct{ Code, Message string }
	}
	require.NoError(u.t, json.Unmarshal([]byte(out.Stdout), &printed))
	assert.Contains(u.t, out.Stderr, printed.Error.Message)
	return printed.Error.Code
}

func TestSandboxCopyKeepsATreeBothWays(t *testing.T) {
	t.Parallel()
	u, host := newSandboxUser(t), t.TempDir()
	t.Cleanup(func() { hostScript(t, host, "chmod -R u+w .") })
	u.up("w", "--user", "1234")
	hostScript(t, host, `mkdir -p src/empty src/locked; cd src; echo a >a; echo b >'-b c\n'; echo l >locked/l; ln -s a link
		head -c 3000000 /dev/urandom >large; chmod 750 a; chmod 555 locked; touch -t 200102030405.06 a locked`)
	const describe = `find . ! -type l -printf '%p %m %T@\n' -o -printf '%p %l\n' | LC_ALL=C sort; cksum large`
	want := hostScript(t, host+"/src", describe)

	assert.Equal(t, runtime.Copied{Path: "/workspace/src", Files: 5, Bytes: 3000006, Skipped: []runtime.Skipped{}},
		sandboxJSON[runtime.Copied](u, "cp", host+"/src", "w:"))
	assert.Equal(t, want, u.sh("w", "cd src; "+describe))
	assert.Empty(t, u.sh("w", "find src ! -uid 1234"))
	assert.Empty(t, u.must("cp", "w:src", host+"/back"))
	assert.Equal(t, want, hostScript(t, host+"/back", describe))

	// Each form of a destination, as for docker cp.
	hostScript(t, host, "mkdir -p small/d into; echo 1 >small/d/one; echo old >into/old; ln -s small/d/one link")
	u.sh("w", "mkdir into; echo old >into/old")
	for _, c := range [][2]string{{"small", "into"}, {"small/.", "into"}, {"small", "into/new"}, {"small/d/one", "into/"}, {"small/d/one", "into/old"}} {
		u.must("cp", host+"/"+c[0], "w:"+c[1])
		u.must("cp", "w:into/"+c[0], host+"/"+c[1])
	}
	const all = "into/d/one:1\ninto/new/d/one:1\ninto/old:1\ninto/one:1\ninto/small/d/one:1"
	assert.Equal(t, all, u.sh("w", "grep -r . into | sort"))
	assert.Equal(t, all, hostScript(t, host, "grep -r . into | sort"))
	u.must("cp", "-L", host+"/link", "w:/tmp")
	assert.Equal(t, "1", u.sh("w", "cat /tmp/link"))
	assert.Contains(t, u.refused(2, "cp", "w:src/link", host), "--follow-link")
	u.must("cp", "-L", "w:src/link", host+"/followed")
	assert.Equal(t, "a", hostScript(t, host, "cat followed"))

	assert.Contains(t, u.refused(1, "cp", "w:into/small", host+"/into"), "--overwrite")
	u.must("cp", "--overwrite", "w:into/small", host+"/into")

	// A tar stream goes out, and in again.
	in := u.command("cp", "-", "w:/var/tmp")
	in.Stdin = strings.NewReader(u.run("cp", "w:src", "-").Stdout)
	testbox.Must(t, in)
	assert.Equal(t, want, u.sh("w", "cd /var/tmp/src; "+describe))

	assert.Equal(t, "not_found", u.failureCode(1, "cp", "w:none", host))
	assert.Equal(t, "not_found", u.failureCode(1, "cp", host+"/none", "w:"))
	assert.Equal(t, "not_found", u.failureCode(1, "cp", host+"/followed", "w:none/"))
	assert.Equal(t, "not_found", u.failureCode(1, "cp", "other:a", host))
	assert.Equal(t, "conflict", u.failureCode(1, "cp", host+"/small", "w:into/old"))
	assert.Equal(t, "invalid", u.failureCode(2, "cp", "-", "w:"))
	assert.Equal(t, "usage", u.failureCode(2, "cp", "w:src", "-"))
	assert.Equal(t, "usage", u.failureCode(2, "cp", "w:a", "w:b"))
	u.must("stop", "w")
	assert.Equal(t, "not_running", u.failureCode(1, "cp", "w:src", host))
}

func TestSandboxCopyHasTheBoxsViewAndRights(t *testing.T) {
	t.Parallel()
	u, host, repo := newSandboxUser(t), t.TempDir(), testbox.Workspace(t)
	hostScript(t, repo, `git init -q; mkdir notes; echo TOKEN=secret >.env; echo secret >notes/plan; echo a >a
		printf '[run]\nhide = ["notes/"]\n' >boxbuild.toml; chown -R "$(stat -c %u:%g .)" .`)
	u.up("w", "--repo", "app="+repo)

	hidden := []runtime.Skipped{{Path: ".env", Reason: runtime.SkipHidden}, {Path: "notes", Reason: runtime.SkipHidden}}
	out := sandboxJSON[runtime.Copied](u, "cp", "w:app", host)
	assert.Equal(t, append(hidden, runtime.Skipped{Path: ".git", Reason: runtime.SkipGit}), out.Skipped)
	assert.Equal(t, "a\nboxbuild.toml", hostScript(t, host, "ls -A app"))
	assert.Contains(t, u.refused(2, "cp", "w:app/.env", host), "is hidden from the sandbox")
	assert.Contains(t, u.refused(2, "cp", "w:app/notes/plan", "-"), "is hidden from the sandbox")
	assert.Equal(t, hidden, sandboxJSON[runtime.Copied](u, "cp", repo, "w:again").Skipped)
	assert.Empty(t, u.sh("w", "grep -rl secret again || true"))

	u.must("cp", "w:app", repo+"/backup")
	assert.Equal(t, "a\nboxbuild.toml", hostScript(t, repo, "ls -A backup; rm -r backup"), "the copy's own temporary folder is not copied")
	assert.Contains(t, u.refused(1, "cp", "w:app/a", repo+"/.env"), "--overwrite")

	// A sandbox that mounts no part of the project knows nothing of its rules.
	u.up("other")
	assert.Equal(t, hidden, sandboxJSON[runtime.Copied](u, "cp", repo, "other:").Skipped)
	assert.Empty(t, u.sh("other", "grep -rl secret . || true"))

	hostScript(t, host, "mkdir -p new/.git/hooks; echo new | tee new/added >new/.git/hooks/pre-commit")
	for _, dest := range []string{"app/.env", "app/.git/config", "app/.git/hooks/pre-commit", "/usr/bin/added"} {
		assert.Contains(t, u.refused(2, "cp", host+"/new/added", "w:"+dest), "cannot write to", dest)
	}
	assert.Contains(t, u.refused(2, "cp", host+"/new/.", "w:app"), "cannot write to")
	assert.NoFileExists(t, filepath.Join(repo, "added"))
	assert.Equal(t, "TOKEN=secret", hostScript(t, repo, "cat .env"))
}

func TestSandboxCopyThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	u, host := newSandboxUser(t), t.TempDir()
	u.up("w", "--user", "1234")
	u.sh("w", "mkdir -p dest src; echo old >dest/first; touch src/a src/z; chmod 0 src/z")

	assert.Contains(t, u.refused(1, "cp", "w:src", host), "Permission denied")
	assert.Empty(t, hostScript(t, host, "ls -A"))

	var stream bytes.Buffer
	archive := tar.NewWriter(&stream)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: "first", Mode: 0o644, Size: 1 << 20}))
	_, err := io.CopyN(archive, rand.Reader, 1<<20)
	require.NoError(t, err)
	unchanged := func() bool { return u.sh("w", "ls -A dest; cat dest/first") == "first\nold" }

	_, err = u.api.CopyTarTo(t.Context(), "w", bytes.NewReader(stream.Bytes()[:700_000]), "dest")
	assert.ErrorIs(t, err, runtime.ErrInvalid)
	u.await("the temporary folder to go", unchanged)

	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cp := u.command("cp", "-", "w:dest")
		input, err := cp.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, cp.Start())
		_, err = input.Write(stream.Bytes())
		require.NoError(t, err)
		u.await("the copy to begin", func() bool { return u.sh("w", "find dest -mindepth 2 -name first") != "" })
		require.NoError(t, cp.Process.Signal(signal))
		assert.Error(t, cp.Wait())
		u.await("the temporary folder to go", unchanged)
	}
}
