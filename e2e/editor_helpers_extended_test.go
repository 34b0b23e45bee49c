//go:build extended

package e2e

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// An editor is the Dev Container CLI, on a team's project. It has none of the variables that the export had.
type editor struct {
	serviceTeam
	// own is the rest of its environment.
	own  []string
	data string
}

func newEditor(t *testing.T, file string, own ...string) *editor {
	e := &editor{serviceTeam: newServiceTeam(t, file), own: own, data: t.TempDir()}
	e.must("pins", "update")
	t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(e.dir, composeFile)); err == nil {
			if t.Failed() {
				t.Log(testbox.Run(t, e.compose("logs", "--tail", "20")).Stdout)
			}
			testbox.Must(t, e.compose("down", "--volumes", "--timeout", "1"))
			// A keeper that waits for a box leaves with its folder.
			starts, _ := filepath.Glob(filepath.Join(e.state(), "editors-v1/*/*/open-*"))
			for _, ticket := range starts {
				_ = os.Remove(ticket)
			}
			await(e.t, "the keepers' end", func() bool { return len(e.keepers()) == 0 })
		}
	})
	return e
}

func (e *editor) tool(path string) string { return filepath.Join(testbox.Root(e.t), ".tools", path) }

func (e *editor) state() string {
	return filepath.Join(strings.TrimPrefix(e.env[0], "XDG_STATE_HOME="), "boxbuild")
}

func (e *editor) cli(verb string, args ...string) *exec.Cmd {
	cmd := exec.Command(e.tool("node/bin/node"), append([]string{
		e.tool("editor/bin/devcontainer"), verb, "--workspace-folder", e.dir,
		"--docker-compose-path", e.tool("compose/bin/docker-compose"), "--user-data-folder", e.data,
	}, args...)...)
	cmd.Env = append(os.Environ(), e.own...)
	return cmd
}

func (e *editor) up(args ...string) {
	e.t.Helper()
	require.Contains(e.t, testbox.Must(e.t, e.cli("up", args...)), `"outcome":"success"`)
}

// refused returns what a failed start has printed.
func (e *editor) refused() string {
	e.t.Helper()
	out := testbox.Run(e.t, e.cli("up"))
	require.NotZero(e.t, out.Code, out.Stdout)
	return out.Stderr
}

func (e *editor) sh(script string) string {
	e.t.Helper()
	return testbox.Must(e.t, e.cli("exec", "sh", "-c", script))
}

func (e *editor) compose(args ...string) *exec.Cmd {
	return exec.Command(e.tool("compose/bin/docker-compose"), append([]string{"-f", filepath.Join(e.dir, composeFile)}, args...)...)
}

// container is "" for a service that does not run.
func (e *editor) container(service string) string {
	return testbox.Must(e.t, e.compose("ps", "--quiet", service))
}

func (e *editor) docker(args ...string) testbox.Outcome {
	return testbox.Run(e.t, exec.Command("docker", args...))
}

func (e *editor) project() string {
	return regexp.MustCompile(`(?m)^name: "?([\w-]+)`).FindStringSubmatch(e.read(composeFile))[1]
}

func (e *editor) keepers() (pids []int) {
	name := "boxbuild-editor-keeper\x00" + e.project() + "\x00"
	all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range all {
		if line, _ := os.ReadFile(file); string(line) == name {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// onBridge has a server on loopback answer at the engine's bridge too, where a gateway in a container finds the host.
func onBridge(t *testing.T, server *httptest.Server) *httptest.Server {
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	listener, err := net.Listen("tcp", net.JoinHostPort(testbox.BridgeAddress(), port))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	if server.TLS != nil {
		listener = tls.NewListener(listener, server.TLS)
	}
	go func() { _ = server.Config.Serve(listener) }()
	return server
}
