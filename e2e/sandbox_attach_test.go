package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

func TestSandboxAgentOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	repo, dropped := testbox.Workspace(t), make(chan struct{})
	work := mockmodel.Write("/workspace/r/done.txt", "written with nobody watching")
	work.Text, work.Hold = "BeforeTheDrop", dropped
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{work, mockmodel.Say("AfterTheDrop")}})
	u.up("w", append(model.Flags(), "--repo", "r="+repo)...)

	count := func(command string) string {
		return strings.TrimSpace(u.run("exec", "w", "pgrep", "-cf", "^opencode "+command).Stdout)
	}

	screen := u.attach("w")
	screen.shows("Ask anything")
	screen.press("\x1b[200~typed-by-the-test\x1b[201~")
	screen.shows("-test")
	screen.press("\r")
	u.await("the question", func() bool { return model.Heard("user", "typed-by-the-test") })

	screen.drop()
	close(dropped)
	u.await("the agent's work", func() bool { _, err := os.Stat(filepath.Join(repo, "done.txt")); return err == nil })

	screen = u.attach("w")
	screen.shows("AfterTheDrop")
	u.await("the first TUI to go", func() bool { return count("attach") == "1" })
	screen.press("\x03")
	assert.NoError(t, screen.cmd.Wait())
	assert.Equal(t, screen.settings, screen.stty())
	assert.Equal(t, "0", count("attach"))
	assert.Equal(t, "1", count("serve"))

	// Whoever reaches the server can run commands, so it listens on loopback alone.
	assert.Equal(t, "7F", u.sh("w", `cat /proc/net/tcp* | awk '$4 == "0A" {sub(/:.*/, "", $2); print substr($2, 7)}' | sort -u`))
	assert.Contains(t, u.must("logs", "w"), "listening on http://127.0.0.1")
}
