package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

func TestSandboxGuardsGit(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	repo := testbox.Workspace(t)
	identity := []string{"--repo", "r=" + repo, "-e", "GIT_USER_NAME=n", "-e", "GIT_USER_EMAIL=n@example.com"}
	said := func(args ...string) string {
		t.Helper()
		out := u.run(args...)
		require.Zero(t, out.Code, out.Stderr)
		return out.Stderr
	}

	u.up("open", append(identity, "--writable-git")...)
	u.sh("open", "cd r; git init -q; git config alias.st status; echo SECRET=1 >keys.env")
	assert.Empty(t, said("destroy", "open"))
	gitFiles := func() []string {
		names, err := filepath.Glob(filepath.Join(repo, ".git", "[cghm]*"))
		require.NoError(t, err)
		return names
	}
	untouched := gitFiles()

	u.must(append([]string{"create", "w", "--env-file", filepath.Join(repo, "keys.env")}, identity...)...)
	assert.Equal(t, untouched, gitFiles(), "creating leaves nothing in the repository")
	const blocked = `cd r
		for file in .git/hooks/pre-commit .git/config .git/commondir; do (echo x >>$file) 2>/dev/null && echo wrote $file; done
		mv .git moved 2>/dev/null && echo moved
		cat keys.env; git commit -q --allow-empty -m work
	`
	u.must("start", "w")
	assert.Empty(t, u.sh("w", blocked))
	assert.Empty(t, said("stop", "w"), "ordinary work is no news")
	assert.Equal(t, untouched, gitFiles())

	// The guard stands again after a restart, and what it cannot block is
	// reported even if the sandbox ended by itself in between.
	u.must("start", "w")
	assert.Empty(t, u.sh("w", blocked+"echo true >.envrc"))
	u.run("exec", "w", "pkill", "-KILL", "sandbox-main")
	u.await("its end", func() bool { return u.listed("w").Status == runtime.StatusError })
	u.must("start", "w")
	assert.Contains(t, said("stop", "w"), filepath.Join(repo, ".envrc"))
	assert.Empty(t, said("stop", "w"))

	u.must("start", "w")
	u.sh("w", "git init -q r/nested; echo true >r/nested/.git/hooks/post-checkout; chmod +x r/nested/.git/hooks/post-checkout")
	report := said("destroy", "w")
	assert.Contains(t, report, "nested/.git/hooks/post-checkout")
	assert.NotContains(t, report, ".envrc")
	assert.Equal(t, untouched, gitFiles())
}
