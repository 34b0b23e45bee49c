package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
)

// attached is a terminal on a sandbox's agent.
type attached struct {
	*runTerminal
	*sandboxWatcher
	user *sandboxUser
}

func (u *sandboxUser) attach(args ...string) attached {
	screen := &sandboxWatcher{cmd: u.command(append([]string{"attach"}, args...)...)}
	screen.cmd.Env = append(screen.cmd.Env, "TERM=xterm-256color")
	term := startOnTerminal(u.t, screen.cmd)
	go func() { _, _ = io.Copy(screen, term.output) }()
	u.t.Cleanup(func() {
		if u.t.Failed() {
			u.t.Logf("the terminal got: %q", notText.ReplaceAllString(screen.String(), " "))
		}
	})
	return attached{term, screen, u}
}

var notText = regexp.MustCompile(`(\x1b\[[0-?]*[ -/]*[@-~]|\s)+`)

// shows ignores spaces, for which some programs move the cursor.
func (a attached) shows(text string) {
	a.t.Helper()
	a.user.await(text, func() bool {
		return strings.Contains(notText.ReplaceAllString(a.String(), ""), notText.ReplaceAllString(text, ""))
	})
}

// drop is the harshest end of a terminal, which tells nobody.
func (a attached) drop() {
	require.NoError(a.t, a.cmd.Process.Kill())
	_ = a.cmd.Wait()
}

// The agent is bash, in the stock box with the labels that a declaration gives it.
func TestATeamsOwnAgentKeepsItsStateAndOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	made, err := u.engine.ContainerCreate(t.Context(), client.ContainerCreateOptions{Image: u.image})
	require.NoError(t, err)
	image, err := u.engine.ContainerCommit(t.Context(), made.ID, client.ContainerCommitOptions{Changes: []string{
		`CMD ["bash"]`, "LABEL " + contract.LabelAgent + "=custom:bash " + contract.LabelAgentState + `="~/.tool ~/.local/state/tool"`,
	}})
	require.NoError(t, err)
	_, err = u.engine.ContainerRemove(t.Context(), made.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
	require.NoError(t, err)
	u.image = image.ID
	defer func() {
		u.run("destroy", "w")
		_, err := u.engine.ImageRemove(t.Context(), image.ID, client.ImageRemoveOptions{})
		assert.NoError(t, err)
	}()

	repo := testbox.Workspace(t)
	testbox.Must(t, runIn(t, repo, "--image", u.image, "--network", "none", "--", "-c", "echo kept >~/.tool/history"))
	assert.Equal(t, "kept", strings.TrimSpace(testbox.Must(t, runIn(t, repo, "--image", u.image, "--network", "none", "cat", "/home/box/.tool/history"))))
	report := testbox.Must(t, testbox.Command(t, "check", "--image", u.image, "--offline", "--only", "1,2,7"))
	for _, want := range []string{"bash is in PATH", "does not apply", "kept: ~/.tool ~/.local/state/tool", "1 passed, 0 failed, 2 skipped"} {
		assert.Contains(t, report, want)
	}

	u.up("w", "--repo", "r="+repo, "--network", "none")
	first := u.attach("w", "--", "--norc")
	first.shows("bash-")
	// More than is kept for a replay, a mode that must outlast it, and a question to the terminal.
	first.press(`printf '\e[?1003h'; seq 400000; printf '\e[6n'; stty size; until [ -e go ]; do sleep .1; done; touch ~/.tool/a done; echo $((6*7))times` + "\r")
	first.shows("33 111")
	first.drop()
	require.NoError(t, os.WriteFile(filepath.Join(repo, "go"), nil, 0o644))
	u.await("the agent's work", func() bool { _, err := os.Stat(filepath.Join(repo, "done")); return err == nil })

	refused := u.attach("w", "--", "--login")
	refused.shows("is running here already")
	assert.Error(t, refused.cmd.Wait())

	second := u.attach("w")
	second.shows("42times")
	assert.Contains(t, second.String(), "\x1b[?1003h")
	assert.NotContains(t, second.String(), "\x1b[6n")
	third := u.attach("w")
	second.shows("goes on in the sandbox")
	assert.NoError(t, second.cmd.Wait())
	third.shows("42times")
	third.press("\x1c")
	assert.NoError(t, third.cmd.Wait())
	assert.Equal(t, third.settings, third.stty())

	last := u.attach("w")
	last.shows("42times")
	last.press("exit 7\r")
	assert.EqualError(t, last.cmd.Wait(), "exit status 7")
}
