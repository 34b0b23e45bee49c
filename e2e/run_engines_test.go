//go:build engines

package e2e

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

var rootEngines = map[string]func(testing.TB) *daemons.Engine{
	"Docker28": daemons.StartNewDocker,
	"Podman":   func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, false) },
}

// Streams and signals are where engines differ most.
func TestEnginesStreamsAndSignals(t *testing.T) {
	for name, start := range rootEngines {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			dir := testbox.Workspace(t)
			run := func(script string) *exec.Cmd {
				cmd := testbox.Command(t, "run", "--workspace", dir, "--network", "none", "bash", "-c", script)
				cmd.Env = append(cmd.Env, "DOCKER_HOST="+d.Host)
				return cmd
			}

			input := strings.Repeat("hi\r\n\x00\xff\x10\x11", 1<<19)
			scripts := map[string]string{"cat": input}
			if name != "Podman" {
				// Podman may hang up first: docs/troubleshooting.md has this among its limits.
				scripts["head -c 2"] = "hi"
			}
			for script, want := range scripts {
				cmd := run(script)
				cmd.Stdin = strings.NewReader(input)
				out := testbox.Run(t, cmd)
				assert.Zero(t, out.Code, out.Stderr)
				assert.True(t, out.Stdout == want, "%s: %d bytes", script, len(out.Stdout))
			}

			cmd := run(`sh -c 'echo ready; exec sleep 30'; echo carried on`)
			stdout := startRun(t, cmd)
			require.NoError(t, cmd.Process.Signal(os.Interrupt))
			rest, _ := io.ReadAll(stdout)
			assert.Empty(t, rest)
			assert.EqualError(t, cmd.Wait(), "exit status 130")

			cmd = run(`stty size
				until [ "$(stty size)" = "44 122" ]; do sleep 0.1; done; echo asleep; exec sleep 600`)
			term := startOnTerminal(t, cmd)
			term.until("33 111")
			require.NoError(t, pty.Setsize(term.master, &pty.Winsize{Rows: 44, Cols: 122}))
			term.until("asleep")
			term.press("\x1a")
			term.until("^Z")
			term.press("\x03")
			assert.EqualError(t, cmd.Wait(), "exit status 130")
			assert.Equal(t, term.settings, term.stty())
		})
	}
}

func TestEnginesPutACoverBack(t *testing.T) {
	for name, start := range rootEngines {
		t.Run(name, func(t *testing.T) {
			d, h := start(t), newGitHost(t)
			h.sh("repo .; echo s3cret >.env")
			run, stderr := h.box(coverPrelude+"echo ready; soon test -e go; soon hidden .env new.env; soon guarded .git/config", "--network", "none"), &strings.Builder{}
			run.Env, run.Stderr = append(run.Env, "DOCKER_HOST="+d.Host), stderr
			startRun(t, run)
			h.asOwner("sed -i s/$/2/ .env; echo s3cret >new.env; git config pull.rebase true; touch go")
			assert.NoError(t, run.Wait(), stderr.String())
			t.Run("history", func(t *testing.T) { historyListsTheStockBox(t, "DOCKER_HOST="+d.Host) })
		})
	}
}
