package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// threadFiles returns the content of one file for each thread of a process.
func threadFiles(pid int, name string) (contents []string) {
	paths, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/" + name)
	for _, path := range paths {
		// The thread may have ended.
		if content, err := os.ReadFile(path); err == nil {
			contents = append(contents, string(content))
		}
	}
	return contents
}

// stopperOf returns the id and the command line of a process's stopper, or 0.
func stopperOf(pid int) (stopper int, command string) {
	for child := range strings.FieldsSeq(strings.Join(threadFiles(pid, "children"), " ")) {
		if command, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(command), "box-stopper") {
			stopper, _ = strconv.Atoi(child)
			return stopper, string(command)
		}
	}
	return 0, ""
}

// killWithItsStopper kills both at once, as the end of their cgroup would.
func killWithItsStopper(t *testing.T, pid int) {
	// Or it would replace the stopper.
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	require.Eventually(t, func() bool {
		states := threadFiles(pid, "stat")
		return strings.Count(strings.Join(states, ""), ") T ") == len(states)
	}, time.Minute, 5*time.Millisecond)
	if stopper, _ := stopperOf(pid); stopper != 0 {
		require.NoError(t, syscall.Kill(stopper, syscall.SIGKILL))
	}
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func killLeavingTheBox(t *testing.T, run *exec.Cmd) {
	stopper, _ := stopperOf(run.Process.Pid)
	require.NotZero(t, stopper)
	killWithItsStopper(t, run.Process.Pid)
}

// leaseHolder returns the one process that has a lease open. The name may have wildcards.
func leaseHolder(t *testing.T, name string) int {
	pid, err := strconv.Atoi(testbox.Must(t, exec.Command("sh", "-c", `find /proc/[0-9]*/fd -lname "*/$0" 2>/dev/null | cut -d/ -f3`, strings.TrimPrefix(name, "/"))))
	require.NoError(t, err)
	return pid
}

// awaitBoxEnd asks only the engine, since a command of boxbuild's would start a new keeper.
func awaitBoxEnd(t *testing.T, id string) {
	require.Eventually(t, func() bool {
		state, _ := exec.Command("docker", "inspect", "--format={{.State.Running}}", id).Output()
		return string(state) == "false\n"
	}, time.Minute, 100*time.Millisecond, "the box ends with no further command")
}

func TestASandboxEndsWithItsKeeper(t *testing.T) {
	t.Parallel()
	u, dir := newSandboxUser(t), testbox.Workspace(t)
	box := u.up("w", "--repo", "r="+dir)
	keeper := leaseHolder(t, box.ID+".lock")
	first, command := stopperOf(keeper)
	require.NotZero(t, first)
	assert.NotContains(t, command, "boxbuild", "a kill by that name spares it")

	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	var second int
	u.await("the stopper's replacement", func() bool { second, _ = stopperOf(keeper); return second != 0 && second != first })
	u.sh("w", "echo kept >/workspace/note")

	// A logout sends this to every process.
	require.NoError(t, syscall.Kill(second, syscall.SIGTERM))
	require.NoError(t, syscall.Kill(keeper, syscall.SIGTERM))
	awaitBoxEnd(t, box.ContainerID)
	ended := u.listed("w")
	assert.Equal(t, []any{runtime.StatusError, "its keeper was killed"}, []any{ended.Status, ended.Error})

	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("s3cret"), 0o644))
	u.must("start", "w")
	assert.Equal(t, "kept", u.sh("w", "cat /workspace/r/.env /workspace/note"))

	require.NoError(t, os.Remove(filepath.Join(u.state, "boxbuild", "leases-v1", box.ID+".lock")))
	awaitBoxEnd(t, box.ContainerID)
}

func TestAnEditorsBoxCannotOutliveItsKeeper(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, "")
	p.env = append(p.env, "BOXBUILD_IMAGE="+testbox.Image(t), "BOXBUILD_NETWORK=none")
	p.write(".devcontainer.json", "{}")
	p.must("export", "devcontainer")
	p.must(startCommand(p)...)
	box := startBox(p, "stopper-"+strconv.FormatInt(time.Now().UnixNano(), 10))
	// The box suspends the command that would end it from inside.
	testbox.Must(t, exec.Command("docker", "exec", box, "sh", "-c",
		"sh "+contract.EditorStart+" || exit; timeout 60 sh -c 'until grep -qs box[[:space:]]ends, /proc/[0-9]*/cmdline; do sleep 0.1; done' && kill -s STOP -- -1"))

	keeper := leaseHolder(t, strings.TrimPrefix(p.env[0], "XDG_STATE_HOME=")+"/boxbuild/leases-v1/editor-*")
	require.NoError(t, syscall.Kill(keeper, syscall.SIGKILL))
	awaitBoxEnd(t, box)
}
