//go:build engines

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// Streams and signals are where engines differ most, and they need only a shell
// and the entrypoint.
func TestEnginesStreamsAndSignals(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *daemons.Engine{
		"Docker28": daemons.StartNewDocker,
		"Podman":   func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, false) },
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			image := d.ImportPrograms(t, "localhost/shell:latest", "stty", "sleep", "head", "cat", "mkdir", "bash")
			dir := filepath.Join(testbox.Workspace(t), "a, b:c")
			require.NoError(t, os.Mkdir(dir, 0o755))
			testbox.Must(t, exec.Command("install", testbox.Root(t)+"/llb/rootfs/usr/local/libexec/boxbuild/entrypoint", dir))
			chownThroughEngine(t, dir, "1000:1000")
			run := func(script string) *exec.Cmd {
				cmd := testbox.Command(t, "run", "--workspace", dir, "--image", image, "--network", "none", "./entrypoint", "bash", "-c", script)
				cmd.Env = append(cmd.Env, "DOCKER_HOST="+d.Host)
				return cmd
			}

			input := strings.Repeat("hi\r\n\x00\xff\x10\x11", 1<<19)
			for script, want := range map[string]string{"cat": input, "head -c 2": "hi"} {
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
