package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
)

// runIn prepares 'boxbuild run' with dir as its current folder.
func runIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	testbox.Image(t)
	cmd := testbox.Command(t, append([]string{"run"}, args...)...)
	cmd.Dir = dir
	return cmd
}

// startRun returns once the command has printed the line "ready".
func startRun(t *testing.T, cmd *exec.Cmd) (stdout *bufio.Reader) {
	t.Helper()
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	if cmd.Stderr == nil {
		cmd.Stderr = t.Output()
	}
	require.NoError(t, cmd.Start())
	stdout = bufio.NewReader(pipe)
	line, err := stdout.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	return stdout
}

func runEngine(t *testing.T) *engine.Client {
	t.Helper()
	c, err := engine.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// runContainers lists the containers of the runs on a workspace.
func runContainers(t *testing.T, c *engine.Client, workspace string) []container.Summary {
	t.Helper()
	list, err := c.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", "boxbuild.run="+workspace)})
	require.NoError(t, err)
	return list.Items
}

// runReport runs a script that prints KEY=VALUE lines.
func runReport(t *testing.T, cmd *exec.Cmd, script string) map[string]string {
	t.Helper()
	cmd.Args = append(cmd.Args, "sh", "-c", script)
	report := map[string]string{}
	for line := range strings.Lines(testbox.Must(t, cmd)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		report[key] = value
	}
	return report
}

const runLimitsScript = `cd /sys/fs/cgroup
if [ -e memory.max ]; then
	echo memory=$(cat memory.max); echo swap=$(cat memory.swap.max); echo pids=$(cat pids.max)
	echo quota=$(cut -d' ' -f1 cpu.max | sed s/max/-1/)
else
	memory=$(cat memory/memory.limit_in_bytes)
	echo memory=$memory; echo swap=$(($(cat memory/memory.memsw.limit_in_bytes) - memory)); echo pids=$(cat pids/pids.max)
	echo quota=$(cat cpu/cpu.cfs_quota_us)
fi
`

func TestRunIsolation(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	got := runReport(t, runIn(t, dir), runLimitsScript+`
		sed -nE 's/^(CapEff|CapBnd|NoNewPrivs|Seccomp):\s*/\1=/p' /proc/self/status
		[ "$(id -u)" != 0 ] && echo root=no
		awk '$2 == "/" { print "rootfs=" substr($4, 1, 2) }' /proc/mounts
		df -m --output=target,size /tmp /dev/shm | awk 'NR > 1 { print $1 "=" $2 }'
		[ "$(stat -f -c %T "$TMPDIR")" != tmpfs ] && echo scratch=disk
		for d in /tmp "$TMPDIR"; do cp /bin/true $d/t && $d/t && echo "exec $d=yes"; done
		getent hosts host.docker.internal >/dev/null && echo host=mapped
		(true &); (true &)
		for try in $(seq 100); do ps -eo stat= | grep -q Z || { echo zombies=none; break; }; sleep 0.1; done
		echo login=$(bash -lc 'command -v ruff python3') $(sh -lc 'command -v ruff')`)
	assert.Equal(t, map[string]string{
		"memory": "4294967296", "swap": "0", "pids": "1024", "quota": "-1",
		"CapEff": "0000000000000000", "CapBnd": "0000000000000000", "NoNewPrivs": "1", "Seccomp": "2",
		"root": "no", "rootfs": "ro", "/tmp": "128", "/dev/shm": "256", "scratch": "disk",
		"exec /tmp": "yes", "exec /var/tmp": "yes", "host": "mapped", "zombies": "none",
		"login": "/usr/local/bin/ruff /usr/bin/python3 /usr/local/bin/ruff",
	}, got)
	assert.Empty(t, runContainers(t, runEngine(t), dir))
}

func TestRunLimitFlagsAndOOM(t *testing.T) {
	t.Parallel()
	out := testbox.Run(t, runIn(t, testbox.Workspace(t), "-m", "64m", "--cpus", "1", "--pids-limit", "50",
		"sh", "-c", runLimitsScript+`python3 -c 'b"x" * 2**30'; exit $?`))
	assert.Equal(t, "memory=67108864\nswap=0\npids=50\nquota=100000\n", out.Stdout)
	assert.Equal(t, 137, out.Code)
	assert.Contains(t, out.Stderr, "out of memory")
	assert.Contains(t, out.Stderr, "64MiB; raise it, as in --memory")
}

func TestRunPipesAndExitCodes(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)

	input := strings.Repeat("hi\r\n\x00\xff\x10\x11", 1<<19)
	cmd := runIn(t, dir, "sh", "-c", "cat; echo apart >&2; exit 7")
	cmd.Stdin = strings.NewReader(input)
	out := testbox.Run(t, cmd)
	assert.True(t, out.Stdout == input, "%d bytes in, %d out", len(input), len(out.Stdout))
	assert.Equal(t, "apart\n", out.Stderr)
	assert.Equal(t, 7, out.Code)

	cmd = runIn(t, dir, "head", "-c", "2")
	cmd.Stdin = strings.NewReader(input)
	assert.Equal(t, testbox.Outcome{Stdout: "hi"}, testbox.Run(t, cmd), "input that is left unread")

	for command, code := range map[string]int{"no-such-command": 127, "/etc/passwd": 126, "opencode": 2} {
		out := testbox.Run(t, runIn(t, dir, command))
		assert.Equal(t, code, out.Code, out.Stderr)
		assert.Contains(t, out.Stderr, command)
	}
	assert.Contains(t, testbox.Run(t, runIn(t, dir)).Stderr, "opencode run")

	cmd = runIn(t, dir, "python3", "-c", "while True: print('y')")
	cmd.Path, cmd.Args = "/bin/bash", append([]string{"bash", "-c", `"$@" | head -1; exit ${PIPESTATUS[0]}`, "-"}, cmd.Args...)
	assert.Equal(t, testbox.Outcome{Stdout: "y\n", Code: 141}, testbox.Run(t, cmd))
	assert.Empty(t, runContainers(t, runEngine(t), dir))
}

func TestRunPassesSignals(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)

	// bash outwaits an interrupt unless its child gets it too.
	cmd := runIn(t, dir, "bash", "-c", `sh -c 'echo ready; exec sleep 600'; echo carried on`)
	stdout := startRun(t, cmd)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(stdout)
	assert.Empty(t, rest)
	assert.EqualError(t, cmd.Wait(), "exit status 130")

	cmd = runIn(t, dir, "sh", "-c", `trap 'echo tidied; exit 3' TERM; echo ready; while :; do sleep 0.1; done`)
	stdout = startRun(t, cmd)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	rest, _ = io.ReadAll(stdout)
	assert.Equal(t, "tidied\n", string(rest))
	assert.EqualError(t, cmd.Wait(), "exit status 3")
	assert.Empty(t, runContainers(t, runEngine(t), dir))
}

func TestRunKeepsStateForEachWorkspace(t *testing.T) {
	t.Parallel()
	const script = `for d in ~/.cache ~/.local/state ~/.local/share/opencode /tmp $TMPDIR; do echo >>$d/visits; wc -l <$d/visits; done | xargs`
	one, other := testbox.Workspace(t), testbox.Workspace(t)
	assert.Equal(t, "1 1 1 1 1", testbox.Must(t, runIn(t, one, "sh", "-c", script)))
	assert.Equal(t, "2 2 2 1 1", testbox.Must(t, runIn(t, other, "--workspace", one, "sh", "-c", script)))
	assert.Equal(t, "1 1 1 1 1", testbox.Must(t, runIn(t, other, "sh", "-c", script)))
}

func TestRunPublishesOnLoopback(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"allowlist", "open"} {
		dir := testbox.Workspace(t)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "page"), []byte("served"), 0o644))
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)

		out := testbox.Run(t, runIn(t, dir, "--network", mode, "-p", port+":8000", "true"))
		assert.Equal(t, 125, out.Code)
		assert.Contains(t, out.Stderr, "is taken")
		assert.Empty(t, runContainers(t, runEngine(t), dir))
		require.NoError(t, taken.Close())

		cmd := runIn(t, dir, "--network", mode, "-p", port+":8000", "sh", "-c", "echo ready; exec python3 -m http.server 8000")
		startRun(t, cmd)
		require.Eventually(t, func() bool {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s/page", port))
			if err != nil {
				return false
			}
			defer func() { _ = response.Body.Close() }()
			body, _ := io.ReadAll(response.Body)
			return string(body) == "served"
		}, time.Minute, 100*time.Millisecond)
		_, err = net.Dial("tcp", "127.0.0.2:"+port)
		assert.Error(t, err, "another address of this machine")
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.EqualError(t, cmd.Wait(), "exit status 143")
	}
}
