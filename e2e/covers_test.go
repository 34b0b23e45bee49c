package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/fakeengine"
	"boxbuild/runtime"
)

// coverPrelude waits for what the keeper does in its own time. A box that never gets there fails.
const coverPrelude = `
soon() { tries=0; until "$@"; do [ $((tries += 1)) -lt 1200 ] || { echo "never: $*"; exit 1; }; sleep 0.05; done; }
hidden() { for file; do [ -e "$file" ] && [ ! -s "$file" ] && [ ! -w "$file" ] || return; done; }
guarded() { [ -e "$1" ] && [ ! -w "$1" ]; }
`

// A liveBox is a run or a sandbox that goes on while the host changes its workspace.
type liveBox func(script string) testbox.Outcome

// inEachLiveBox prepares a workspace, and starts a box on it that takes scripts, as a shell would.
func inEachLiveBox(t *testing.T, setup string, test func(t *testing.T, h gitHost, box liveBox)) {
	t.Parallel()
	for _, kind := range []string{"run", "sandbox"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			h := newGitHost(t)
			h.sh(setup)
			identity := []string{"-e", "GIT_USER_NAME=box", "-e", "GIT_USER_EMAIL=box@example.invalid"}
			const prelude = gitPrelude + coverPrelude + "set -e\n"
			if kind == "sandbox" {
				u := newSandboxUser(t)
				u.up("w", append(identity, "--repo", "r="+h.dir, "--image", testbox.Image(t))...)
				test(t, h, func(script string) testbox.Outcome { return u.run("exec", "-w", "r", "w", "sh", "-c", prelude+script) })
				return
			}
			run := runIn(t, h.dir, append(identity, "--image", testbox.Image(t), "sh", "-c", "echo ready; exec sleep infinity")...)
			startRun(t, run)
			defer func() {
				_ = run.Process.Signal(syscall.SIGTERM)
				_ = run.Wait()
			}()
			test(t, h, func(script string) testbox.Outcome {
				return testbox.Run(t, testbox.Command(t, "shell", "--workspace", h.dir, "sh", "-c", prelude+script))
			})
		})
	}
}

func (box liveBox) must(t *testing.T, script string) string {
	t.Helper()
	out := box(script)
	require.Zero(t, out.Code, "%s\n%s", out.Stdout, out.Stderr)
	return out.Stdout
}

func TestHiddenFilesStayHiddenWhileTheHostWorks(t *testing.T) {
	const setup = `repo .; printf '[run]\nhide = ["*.vault", "private/"]\n' >boxbuild.toml; mkdir private; echo s3cret >private/a
git add .; git commit -qm project; echo s3cret >.env; echo s3cret >first.vault; echo s3cret >gone.env`
	inEachLiveBox(t, setup, func(t *testing.T, h gitHost, box liveBox) {
		box.must(t, "hidden .env first.vault gone.env private/a")
		h.sh(`sed -i s/$/-2/ .env first.vault; rm gone.env; echo s3cret >gone.env; echo s3cret >new.vault
mkdir -p deep/er/.aws; echo s3cret >deep/er/.aws/credentials; echo s3cret >private/b; git add private/b; git commit -qm b`)
		assert.Empty(t, box.must(t, `soon hidden .env first.vault gone.env new.vault deep/er/.aws/credentials private/b
! grep -r s3cret .; soon sh -c '[ -z "$(git status --porcelain)" ]'; git add -A; git diff --cached --name-only`))

		// A cover that was put back is put back again.
		h.sh("sed -i s/2/3/ .env")
		box.must(t, "soon hidden .env")
		assert.Equal(t, "s3cret-3", h.sh("cat .env"))
	})
}

func TestWhatGitBringsIsNotCovered(t *testing.T) {
	const setup = `repo .; echo KEY= >.env.example; git add .; git commit -qm template
git switch -qc other; mkdir web; echo URL=public >web/.env; git add .; git commit -qm web; git switch -q main`
	inEachLiveBox(t, setup, func(t *testing.T, h gitHost, box liveBox) {
		box.must(t, "git switch -q other; cp .env.example .env; git clone -q . copy")
		// The keeper has been through the whole tree once it has hidden this.
		h.sh("mkdir -p z/z; echo s3cret >z/z/.env")
		assert.Equal(t, "URL=public\nURL=public\nKEY=\n", box.must(t, "soon hidden z/z/.env; cat web/.env copy/web/.env .env; rm -r .env copy/web; git switch -q main"))
	})
}

func TestTheHostsGitSettingsStayGuarded(t *testing.T) {
	inEachLiveBox(t, "repo .", func(t *testing.T, h gitHost, box liveBox) {
		for _, change := range []string{
			"git config pull.rebase true",
			"git config core.pager host-pager",
			"git remote add origin https://me:s3cret@example.invalid/r.git",
		} {
			// The host's user is the box's, so that only a mount can keep the box out.
			h.asOwner(change)
			box.must(t, "soon guarded .git/config; ! (setting .git/config) 2>/dev/null")
		}
		assert.Equal(t, "true\nhttps://example.invalid/r.git\n", box.must(t, "! grep s3cret .git/config; git config pull.rebase; git remote get-url origin"))

		h.asOwner("printf '#!/bin/sh\\n' >.git/hooks/pre-commit; git config core.hooksPath tools/hooks 2>/dev/null; :")
		box.must(t, "soon guarded .git/config")
		assert.Equal(t, "host-pager\ntools/hooks", h.sh("git config core.pager; git config core.hooksPath; test -s .git/hooks/pre-commit"))
	})
}

// asOwner is sh as the workspace's owner.
func (h gitHost) asOwner(script string) {
	h.t.Helper()
	cmd := h.command(script)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
		cmd.Env = append(cmd.Env, "HOME=/nonexistent", "GIT_CONFIG_GLOBAL="+os.DevNull)
		require.NoError(h.t, os.Chmod(filepath.Dir(h.dir), 0o755))
	}
	testbox.Must(h.t, cmd)
}

func TestABoxThatWritesWhileACoverIsLostIsStopped(t *testing.T) {
	for name, plant := range map[string]string{
		"in place":  `until (setting .git/config) 2>/dev/null; do :; done`,
		"by rename": `cp .git/config .git/c; setting .git/c; python3 -c "$RETRY" 'os.rename(".git/c", ".git/config")'`,
		"kept open": `python3 -c "$RETRY" 'f = open(".git/config", "a"); time.sleep(20); f.write("[core]\nfsmonitor = x\n"); f.close()'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newGitHost(t)
			h.sh("repo .")
			const retry = "RETRY=import os, sys, time\nwhile True:\n try: exec(sys.argv[1]); break\n except OSError: pass"
			cmd, stderr := h.box("echo ready; "+plant+"; sleep 60", "-e", retry), &strings.Builder{}
			cmd.Stderr = stderr
			startRun(t, cmd)
			ended := make(chan error, 1)
			go func() { ended <- cmd.Wait() }()
			// The keeper may win any one race.
			for i := 0; len(ended) == 0; i++ {
				h.asOwner("git config user.name host-" + strconv.Itoa(i) + "; sleep 2")
			}
			assert.Equal(t, 125, cmd.ProcessState.ExitCode(), stderr.String())
			assert.Contains(t, stderr.String(), "the box was stopped")
			assert.NotContains(t, h.sh("cat .git/config"), "fsmonitor")
		})
	}
}

func TestAWriteThroughAHardLinkIsUndone(t *testing.T) {
	inEachLiveBox(t, "repo .; echo true >script; chmod +x script; ln script .git/hooks/pre-commit", func(t *testing.T, h gitHost, box liveBox) {
		out := box("echo planted >>script; sleep 60")
		assert.NotZero(t, out.Code)
		assert.Equal(t, "true", h.sh("timeout 60 sh -c 'while grep -q planted .git/hooks/pre-commit; do sleep 0.05; done'; test -x .git/hooks/pre-commit; cat .git/hooks/pre-commit"))
	})
}

func TestASandboxCoversWhatCameWhileItWasStopped(t *testing.T) {
	t.Parallel()
	h, u := newGitHost(t), newSandboxUser(t)
	h.sh("repo .; mkdir api; echo s3cret >api/.env")
	u.must("create", "w", "--repo", "r="+h.dir, "--", "sh", "-c", "grep -r s3cret r; echo looked; exec sleep infinity")
	h.sh("mv api moved; echo s3cret >.npmrc; git config http.extraheader s3cret; repo later")
	before := h.sh("find . | sort")
	assert.Contains(t, u.run("start", "w").Stderr, ".npmrc")
	u.await("the command", func() bool { return strings.Contains(u.must("logs", "w"), "looked") })
	assert.NotContains(t, u.must("logs", "w"), "s3cret")
	assert.Empty(t, u.sh("w", coverPrelude+"cd r; hidden .npmrc moved/.env && guarded later/.git/config && guarded later/.git/hooks"))

	// A keeper that was killed with its stopper is replaced before the next command runs.
	keeper := leaseHolder(t, u.listed("w").ID+".lock")
	killWithItsStopper(t, keeper)
	u.await("the keeper's end", func() bool { _, err := os.Stat("/proc/" + strconv.Itoa(keeper) + "/fd/0"); return err != nil })
	h.sh("sed -i s/$/2/ .npmrc")
	assert.Empty(t, u.sh("w", "cat r/.npmrc"))

	u.must("stop", "w")
	assert.Equal(t, runtime.StatusStopped, u.listed("w").Status)
	assert.Equal(t, before, h.sh("find . | sort"), "what stood in for the moved file is gone")
}

func TestAnEngineThatPermitsNoNewMountStopsTheBox(t *testing.T) {
	t.Parallel()
	proxy := fakeengine.StartProxy(t, fakeengine.Disguise{Create: func(r *container.CreateRequest) { r.HostConfig.CapAdd = nil }})
	const reason = `the box was stopped: \S+/\.env was replaced or is new.*permits no new mount`
	h := newGitHost(t)
	h.sh("echo s3cret >.env")

	run, stderr := h.box("echo ready; sleep 60"), &strings.Builder{}
	run.Env, run.Stderr = append(run.Env, "DOCKER_HOST="+proxy.Host), stderr
	startRun(t, run)
	h.sh("sed -i s/$/2/ .env")
	_ = run.Wait()
	assert.Equal(t, 125, run.ProcessState.ExitCode())
	assert.Regexp(t, reason, stderr.String())

	u := newSandboxUser(t)
	u.env = append(u.env, "DOCKER_HOST="+proxy.Host)
	u.up("w", "--repo", "r="+h.dir)
	h.sh("sed -i s/$/3/ .env")
	u.await("its end", func() bool { return u.listed("w").Status == runtime.StatusError })
	assert.Regexp(t, reason, u.listed("w").Error)
	u.must("start", "w")
	assert.Empty(t, u.sh("w", "cat r/.env"))
}

// The runtime knows of a box's end before the engine does.
func TestABoxThatEndsAsItIsPausedKeepsItsExitCode(t *testing.T) {
	t.Parallel()
	proxy := fakeengine.StartProxy(t, fakeengine.Disguise{Fail: map[string]string{"pause": "OCI runtime pause failed: container not running: unknown"}})
	run := newGitHost(t).box("echo s3cret >.env; sleep 1; exit 7")
	run.Env = append(run.Env, "DOCKER_HOST="+proxy.Host)
	out := testbox.Run(t, run)
	assert.Equal(t, 7, out.Code, out.Stderr)
}

// A pause can catch a box whose init has begun to exit. On cgroup v1 that init waits
// for the frozen processes, so the box neither ends nor takes a mount.
func TestABoxThatIsPausedAsItEndsKeepsItsResult(t *testing.T) {
	t.Parallel()
	const script = "sleep 600 & echo s3cret >.env; until [ -e paused ]; do :; done; echo last words; exit "
	setup := func(t *testing.T) (h gitHost, engine string) {
		t.Parallel()
		h = newGitHost(t)
		proxy := fakeengine.StartProxy(t, fakeengine.Disguise{Create: func(r *container.CreateRequest) {
			if box := r.HostConfig.PidMode.Container(); box != "" {
				assert.NoError(t, os.WriteFile(filepath.Join(h.dir, "paused"), nil, 0o644))
				letInitExit(t, box, "last words")
			}
		}})
		return h, "DOCKER_HOST=" + proxy.Host
	}
	t.Run("run", func(t *testing.T) {
		h, engine := setup(t)
		run := h.box(script + "7")
		run.Env = append(run.Env, engine)
		out := testbox.Run(t, run)
		assert.Equal(t, 7, out.Code, out.Stderr)
		assert.Equal(t, "last words\n", out.Stdout)
		assert.Contains(t, out.Stderr, "hidden from the box while it ran: .env")
	})
	t.Run("sandbox", func(t *testing.T) {
		h, engine := setup(t)
		u := newSandboxUser(t)
		u.env = append(u.env, engine)
		u.must("create", "w", "--repo", "r="+h.dir, "--", "sh", "-c", "cd r; until [ -e started ]; do sleep 0.05; done; "+script+"0")
		u.must("start", "w")
		h.sh("touch started")
		u.await("its end", func() bool { return !u.listed("w").Running })
		box := u.listed("w")
		assert.Equal(t, runtime.StatusStopped, box.Status, box.Error)
		assert.Equal(t, "its command ended", box.StopReason)
		assert.NotContains(t, u.run("stop", "w").Stderr, "could not be covered")
	})
}

// letInitExit takes a paused box's processes that have mark in their arguments, from its init
// to its command, out of the frozen cgroup. It returns once the init has left its namespaces.
func letInitExit(t *testing.T, box, mark string) {
	const script = `
root=/sys/fs/cgroup/freezer; [ -d $root ] || root=/sys/fs/cgroup
init=$(docker inspect --format '{{.State.Pid}}' "$0")
for pid in $(docker top "$0" | awk -v mark="$1" 'index($0, mark) { print $2 }'); do echo "$pid" >$root/cgroup.procs; done
while [ -e "/proc/$init/ns/mnt" ]; do sleep 0.01; done`
	out, err := exec.Command("timeout", "60", "sh", "-ec", script, box, mark).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestCommandsWaitForABoxThatIsGettingItsCoversBack(t *testing.T) {
	inEachLiveBox(t, "echo s3cret >.env", func(t *testing.T, h gitHost, box liveBox) {
		for range 10 {
			edit := h.command("sleep 0.0$(($$ % 10)); sed -i s/$/2/ .env")
			require.NoError(t, edit.Start())
			assert.Equal(t, "ran\n", box.must(t, "echo ran"))
			require.NoError(t, edit.Wait())
			box.must(t, "soon hidden .env")
		}
	})
}
