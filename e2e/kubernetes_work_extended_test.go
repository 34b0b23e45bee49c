//go:build extended && linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// A claimUser runs the work commands with the role "edit", and with no engine.
type claimUser struct {
	clusterTeam
	work serviceTeam
}

func (k clusterTeam) asClaimUser(t *testing.T, account, settings string) claimUser {
	u := claimUser{clusterTeam: k.withProject(t, "run.network = 'open'\n"+settings)}
	u.work = u.serviceTeam
	u.work.env = slices.Concat(u.env, []string{"KUBECONFIG=" + editorConfig(t, k.cluster, account), "DOCKER_HOST=unix://" + t.TempDir() + "/none"})
	return u
}

// through returns the user with a kubectl whose exec is a pipeline, in which "$@" is the real one.
func (u claimUser) through(pipeline string) serviceTeam {
	dir := u.t.TempDir()
	script := "#!/bin/sh\nset -- " + u.cluster.Kubectl().Path + " \"$@\"\n[ \"$2\" = exec ] || exec \"$@\"\ncd " + dir + "\n" + pipeline + "\n"
	require.NoError(u.t, os.WriteFile(filepath.Join(dir, "kubectl"), []byte(script), 0o755))
	work := u.work
	work.env = append(slices.Clip(work.env), "PATH="+dir+":"+os.Getenv("PATH"))
	return work
}

func (u claimUser) statuses() map[string]runtime.WorkStatus {
	var all []runtime.Work
	require.NoError(u.t, json.Unmarshal([]byte(u.work.must("work", "list", "--json")), &all))
	statuses := map[string]runtime.WorkStatus{}
	for _, w := range all {
		statuses[w.Name] = w.Status
	}
	return statuses
}

// awaitNone waits until a selector finds no object.
func (u claimUser) awaitNone(kinds, selector string) {
	u.t.Helper()
	assert.EventuallyWithT(u.t, func(t *assert.CollectT) {
		out, err := u.cluster.Kubectl("get", kinds, "-l", selector, "-o", "name").Output()
		assert.NoError(t, err)
		assert.Empty(t, string(out))
	}, podTimeout, time.Second)
}

const ofTasks = ",app.kubernetes.io/name=boxbuild-task"

func (k clusterTeam) aCloneOutlivesItsPod(t *testing.T) {
	u := k.asClaimUser(t, "outlives", "run.private = ['deps']\n")
	u.sh(`mkdir -p deps sub/inner; echo x >deps/x; echo a >a; git add a; git commit -qm a; echo mine >>a; echo KEY=1 >.env; echo VALUE=1 >values
echo "run.hide = ['payroll']" >sub/inner/boxbuild.toml; echo 1 >sub/inner/payroll; head -c 3000000 /dev/urandom >large; chown -R 1000:1000 .`)
	p := u.start("outlives", []string{"--clone", "outlives", "--env-file", "values"}, "sh", "-c", "until [ -e /tmp/end ]; do sleep 0.2; done; echo last >last").running()
	volume := u.kubectl("get", "pvc", "outlives-workspace", "-o", "jsonpath={.spec.volumeName}")
	require.NoError(t, os.Mkdir(u.kubectl("get", "pv", volume, "-o", "jsonpath={.spec.local.path}")+"/lost+found", 0o700))

	// A send whose input is cut leaves the box waiting, and can be repeated, also from a subfolder.
	assert.Contains(t, u.through(`stdbuf -o0 head -c 1000000 | "$@"`).fails(1, "work", "send", "outlives"), "ended early")
	assert.Equal(t, ".boxbuild-sending .git lost+found", p.exec("LC_ALL=C ls -A | xargs"))
	assert.Contains(t, u.work.fails(1, "work", "diff", "outlives"), "'boxbuild work send outlives' completes it")
	send := u.work.command("work", "send", "outlives")
	send.Dir = filepath.Join(u.dir, "sub")
	assert.Contains(t, testbox.Must(t, send), "outlives: sent to editor/default")
	assert.Equal(t, ".git a boxbuild.lock boxbuild.toml large lost+found sub boxbuild.toml", p.exec("{ LC_ALL=C ls -A; ls -A sub/inner; } | xargs"))
	assert.Equal(t, "M a\n?? large\n?? sub/", p.exec("git status --short 2>&1"))
	assert.Equal(t, map[string]runtime.WorkStatus{"outlives": runtime.WorkUnchanged}, u.statuses())
	assert.Contains(t, u.work.fails(1, "work", "discard", "outlives"), "is still running")

	// What the box has git run in a task can neither write to the clone nor open a socket.
	p.exec(`echo '*.probe filter=probe' >.git/info/attributes; echo 1 >x.probe
git config filter.probe.clean 'touch made 2>/dev/null || echo read-only; python3 -c "import socket; socket.socket()" 2>/dev/null || echo closed'`)
	assert.Contains(t, u.work.must("work", "diff", "outlives"), "+read-only\n+closed")
	p.exec("rm x.probe .git/info/attributes; head -c 3000000 /dev/urandom >made")
	assert.Contains(t, u.work.must("work", "send", "outlives"), "was already sent")

	cutOutput := u.through(`mkfifo out; exec 3<&0; "$@" <&3 >out 2>/dev/null & head -c 2000000 <out`)
	assert.Contains(t, cutOutput.fails(1, "work", "apply", "outlives"), "ended early")
	assert.NoFileExists(t, filepath.Join(u.dir, "made"))

	started := filepath.Join(t.TempDir(), "started")
	diff := u.through("touch "+started+"; exec sleep 1000").command("work", "diff", "outlives")
	diff.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, diff.Start())
	require.Eventually(t, func() bool { return os.Remove(started) == nil }, podTimeout, 100*time.Millisecond)
	assert.Contains(t, u.kubectl("get", "pods", "-l", p.selector()+ofTasks, "-o", "jsonpath={..matchFields[0].values}"), p.get("{.spec.nodeName}"))
	require.NoError(t, syscall.Kill(-diff.Process.Pid, syscall.SIGINT))
	require.Error(t, diff.Wait())
	u.awaitNone("pods", p.selector()+ofTasks)

	u.sh("echo b >b; git add b; git commit -qm b")
	assert.Contains(t, u.work.must("work", "sync", "outlives"), "merged")
	assert.Equal(t, "b", p.exec("cat b; touch /tmp/end"))
	require.Equal(t, "Succeeded", p.leaves("Running"))
	assert.Contains(t, u.work.must("work", "diff", "outlives"), "+last")
	u.kubectl("delete", "pods", "-l", p.selector())
	assert.Contains(t, u.work.fails(1, "work", "discard", "outlives"), "never applied")
	u.work.must("work", "apply", "outlives")
	assert.Equal(t, "last\n", u.read("last"))
	u.work.must("work", "discard", "outlives")
	u.awaitNone("pods,pvc,configmaps,services,networkpolicies", p.selector())
	u.kubectl("get", "secret", "outlives-keys", "outlives-keys-env")
	assert.Empty(t, u.sh("git for-each-ref 'refs/boxbuild*'"))
}

func (k clusterTeam) aSendOverwritesNothing(t *testing.T) {
	u := k.asClaimUser(t, "sender", "")
	free, taken := u.start("free", []string{"--clone", "free"}, "sh", "-c", "echo work >work"), u.start("taken", nil).running()
	// Another machine's mark is no licence to clear the folder.
	taken.exec("echo mine >notes; echo other >.boxbuild-sending")
	out := testbox.Run(t, u.work.command("work", "send", "taken", "free"))
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stdout, "free: sent")
	assert.Contains(t, out.Stderr, `cannot send the clone taken: its workspace has other content ("notes")`)
	assert.Equal(t, "mine\nother", taken.exec("cat notes .boxbuild-sending"))
	require.Equal(t, "Succeeded", free.leaves("Pending", "Running"))
	assert.Equal(t, map[string]runtime.WorkStatus{"free": runtime.WorkUnapplied}, u.statuses())

	stored := u.kubectl("get", "configmap", "free-task", "-o", "json")
	u.apply(strings.ReplaceAll(stored, "/team/box", "/team/none"))
	assert.Regexp(t, "cannot start in .*(ErrImagePull|ImagePullBackOff).*team/none", u.work.fails(1, "work", "diff", "free"))
	u.awaitNone("pods", free.selector()+ofTasks)
}
