package e2e

import (
	"bufio"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

func TestAnAgentSettlesAConflictAfterASync(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	c.sh("echo mine >notes.txt")
	testbox.Must(t, c.in("x", "echo theirs >a; git add -A; git commit -qm 'The agent was here'"))

	c.must("work", "apply", "x", "-b", "r")
	c.sh("git branch -qD r")
	assert.Contains(t, c.fails(1, "work", "discard", "x"), "never applied")

	// The rule is newer than the clone.
	c.sh(`printf '[run]\nhide = ["keys/"]\n' >boxbuild.toml; mkdir keys; echo SECRET >keys/new; echo ours >a; git add a keys; commit; echo KEY=SECRET >.env`)
	assert.Contains(t, c.fails(1, "work", "apply", "x"), "boxbuild work sync x")
	c.sh("git merge --abort")
	assert.Contains(t, c.fails(1, "work", "sync", "x"), "left conflicts in a")
	c.sh("rm boxbuild.toml")
	assert.NotContains(t, testbox.Must(t, c.in("x", "git cat-file --batch-all-objects --batch; echo both >a")), "SECRET")

	assert.Regexp(t, `^modified +a +\+1 -1\nx: `, c.must("work", "diff", "x", "--stat"))
	c.must("work", "apply", "x")
	assert.Equal(t, "both\nSECRET\n?? .env\n?? notes.txt\n1", c.sh("cat a keys/new; git status -s; git log --format=%s | grep -c 'The agent was here'"))
	assert.Equal(t, runtime.WorkApplied, c.list()[0].Status)
	c.must("work", "discard", "x")
}

func TestADiffThatIsCutOffLeavesNoFolder(t *testing.T) {
	t.Parallel()
	c, temporary := newCloner(t), t.TempDir()
	testbox.Must(t, c.in("x", "seq 200000 >long"))
	left := func() []os.DirEntry {
		entries, _ := os.ReadDir(temporary)
		return entries
	}
	for _, kill := range []bool{false, true} {
		cmd := c.with("TMPDIR="+temporary).boxbuild("work", "diff", "x")
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)
		require.NotEmpty(t, left())
		if kill {
			require.NoError(t, cmd.Process.Kill())
		} else {
			require.NoError(t, output.Close())
		}
		require.Error(t, cmd.Wait())
		require.Eventually(t, func() bool { return len(left()) == 0 }, time.Minute, 10*time.Millisecond)
	}
	c.must("work", "discard", "x", "--yes")
}
