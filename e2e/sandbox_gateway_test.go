package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

const (
	firstKey, secondKey = "the-first-real-key-of-a-sandbox", "the-second-real-key-of-a-sandbox"
	// askWhichKey has a whichKey provider tell the box which key has reached it.
	askWhichKey = `curl -sS -d {} -H "Authorization: Bearer $OPENCODE_API_KEY" "$(printenv OPENCODE_CONFIG_CONTENT | jq -r .provider.opencode.options.baseURL)/chat/completions" | jq -r .key`
)

// whichKey returns the address of a provider, each of whose replies counts 7 tokens.
func whichKey(t *testing.T) string {
	return egressServer(t, func(w http.ResponseWriter, r *http.Request) {
		name := map[string]string{"Bearer " + firstKey: "first", "Bearer " + secondKey: "second"}[r.Header.Get("Authorization")]
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"key":%q,"usage":{"prompt_tokens":7,"completion_tokens":0}}`, name)
	}).URL + "/v1"
}

func keyFile(t *testing.T, key string) string {
	return hostFile(t, "OPENCODE_API_KEY="+key+"\n")
}

// withKey is the same user in a shell that has the key.
func (u *sandboxUser) withKey(key string) *sandboxUser {
	other := *u
	other.env = append(append([]string{}, u.env...), "OPENCODE_API_KEY="+key)
	return &other
}

// gatewayProcess returns the process that holds the lease of a sandbox's gateway, or 0.
func (u *sandboxUser) gatewayProcess(box runtime.Sandbox) (pid int) {
	u.t.Helper()
	info, err := os.Stat(filepath.Join(u.state, "boxbuild", "leases-v1", box.ID+"-gateway.lock"))
	if err != nil {
		return 0
	}
	locks, err := os.ReadFile("/proc/locks")
	require.NoError(u.t, err)
	for line := range strings.Lines(string(locks)) {
		if f := strings.Fields(line); f[3] == "WRITE" && strings.HasSuffix(f[5], fmt.Sprint(":", info.Sys().(*syscall.Stat_t).Ino)) {
			pid, _ = strconv.Atoi(f[4])
		}
	}
	return pid
}

func (u *sandboxUser) killGateway(box runtime.Sandbox) {
	u.t.Helper()
	pid := u.gatewayProcess(box)
	require.NotZero(u.t, pid)
	killWithItsStopper(u.t, pid)
	u.await("the gateway's end", func() bool { return u.gatewayProcess(box) == 0 })
}

func TestASandboxNeedsNoSecondCommand(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"no folder": nil, "a folder": {"--repo", "r=" + testbox.Workspace(t)}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newSandboxUser(t)
			flags = append(flags, "--network", "allowlist", "--provider-url", whichKey(t), "--env-file", keyFile(t, firstKey))
			box := u.up("w", append(flags, "--", "sh", "-c", askWhichKey+"; sleep infinity")...)
			assert.Equal(t, "first", u.sh("w", askWhichKey), "the key is found where create had found it")
			u.await("the sandbox's command", func() bool { return strings.Contains(u.must("logs", "w"), "first") })
			assert.Contains(t, u.sh("w", "curl -s http://refused.invalid/"), "refused.invalid")

			keeper := u.gatewayProcess(box)
			u.must("start", "w")
			assert.Equal(t, keeper, u.gatewayProcess(box))
			arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", keeper))
			require.NoError(t, err)
			assert.Equal(t, "boxbuild-keeper\x00w\x00", string(arguments))
			assert.NotContains(t, u.sh("w", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || :"), firstKey)
			assert.NotContains(t, string(u.containerOf(box).Raw), firstKey)

			u.await("the summary to be kept", func() bool {
				return exec.Command("grep", "-rq", "refused.invalid", filepath.Join(u.state, "boxbuild", "sandboxes")).Run() == nil
			})
			u.killGateway(box)
			assert.Equal(t, "first", u.sh("w", askWhichKey), "an exec brings it back")
			u.killGateway(box)
			u.must("start", "w", "--env-file", keyFile(t, secondKey))
			require.NotZero(t, u.gatewayProcess(box))
			assert.Equal(t, "second", u.sh("w", askWhichKey+"; curl -so /dev/null http://later.invalid/"))
			u.assertNotStored(firstKey)
			u.assertNotStored(secondKey)

			report := u.run("stop", "w").Stderr
			for _, want := range []string{"refused.invalid", "later.invalid", "tokens"} {
				assert.Contains(t, report, want)
			}
			assert.NotContains(t, report, "Network.", "settings have their flags' names")
			assert.Zero(t, u.gatewayProcess(box))
			assert.Empty(t, u.run("stop", "w").Stderr)
			u.must("destroy", "w")
			left, _ := filepath.Glob(filepath.Join(u.state, "boxbuild", "*", "*", box.ID+"*"))
			more, _ := filepath.Glob(filepath.Join(u.state, "boxbuild", "*", box.ID+"*"))
			assert.Empty(t, append(left, more...))
		})
	}
}

func TestASandboxWithoutItsKeyWaitsForAMonitor(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	box := sandboxJSON[runtime.Sandbox](u.withKey(firstKey), "create", "w", "--network", "allowlist", "--provider-url", whichKey(t), "--", "sh", "-c", askWhichKey+"; sleep infinity")
	started := u.run("start", "w")
	assert.Zero(t, started.Code)
	assert.Regexp(t, "no gateway.*sandbox monitor.*OPENCODE_API_KEY.*--env-file", started.Stderr)

	// The second monitor finds the box as the first, which was killed, left it.
	first := u.watch("monitor", "--env-file", keyFile(t, firstKey))
	u.await("the sandbox's command, which waits for the gateway", func() bool { return strings.Contains(u.must("logs", "w"), "first") })
	u.killGateway(box)
	require.Error(t, first.cmd.Wait())
	monitor := u.withKey(secondKey).watch("monitor")
	u.await("the second monitor", func() bool { return u.run("exec", "w", "sh", "-c", askWhichKey).Stdout == "second\n" })

	// A monitor that runs serves a start, even if that has a key of its own.
	u.must("stop", "w")
	assert.Empty(t, u.withKey(firstKey).run("start", "w").Stderr)
	assert.Equal(t, monitor.cmd.Process.Pid, u.gatewayProcess(box))
	assert.Equal(t, "second", u.sh("w", askWhichKey+"; curl -so /dev/null http://refused.invalid/"))

	require.NoError(t, monitor.interrupt())
	assert.Contains(t, monitor.String(), "refused.invalid")
	u.await("the keeper to take over", func() bool { return u.run("exec", "w", "sh", "-c", askWhichKey).Stdout == "first\n" })
}

func TestAMonitorReplacesAKeeperOnlyForAnotherKey(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	create := []string{"--network", "allowlist", "--provider-url", whichKey(t)}
	keyless := u.watch("monitor")
	u.awaitText(keyless, "monitoring")
	box := u.withKey(firstKey).up("w", create...)
	keeper := u.gatewayProcess(box)
	assert.NotEqual(t, keyless.cmd.Process.Pid, keeper)
	assert.Equal(t, "first", u.sh("w", askWhichKey))
	require.NoError(t, keyless.interrupt())
	assert.NotContains(t, keyless.String(), "cannot")

	seen := filepath.Join(u.state, "boxbuild", "sandboxes", "keepers-v1", box.ID+".seen")
	require.NoError(t, os.RemoveAll(seen))
	same := u.withKey(firstKey).watch("monitor")
	u.await("the monitor's decision", func() bool { _, err := os.Stat(seen); return err == nil })
	assert.NoFileExists(t, filepath.Join(u.state, "boxbuild", "leases-v1", box.ID+"-monitor.lock"))
	require.NoError(t, same.interrupt())

	other := u.withKey(secondKey).watch("monitor")
	u.await("the other key", func() bool { return u.run("exec", "w", "sh", "-c", askWhichKey).Stdout == "second\n" })
	assert.Equal(t, other.cmd.Process.Pid, u.gatewayProcess(box))
	require.NoError(t, other.interrupt())
	u.await("the keeper to take over again", func() bool { return u.gatewayProcess(box) == keeper })
}

type fixedKey string

func (k fixedKey) Key(string) string { return string(k) }

func TestAProgramStartsASandboxWithTheKeyThatItGaveToCreate(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	_, err := u.api.Create(t.Context(), "w", runtime.CreateOptions{Spec: runtime.Spec{
		Image: u.image, Env: map[string]string{"OPENCODE_API_KEY": firstKey},
		Network: runtime.Network{Mode: runtime.NetworkAllowlist, ProviderURL: whichKey(t)},
	}})
	require.NoError(t, err)
	_, err = u.api.Start(t.Context(), "w")
	require.NoError(t, err)
	assert.Equal(t, "first", u.sh("w", askWhichKey))
	u.assertNotStored(firstKey)

	// A monitor with a log of its own gets the connections, as it did when it was the only gateway.
	var log sandboxWatcher
	var monitor sync.WaitGroup
	defer monitor.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	monitor.Go(func() {
		_ = u.api.Monitor(ctx, runtime.MonitorOptions{Gateway: runtime.Gateway{Keys: fixedKey(firstKey), Log: &log}})
	})
	u.await("the monitor's log", func() bool {
		u.run("exec", "w", "sh", "-c", askWhichKey)
		return strings.Contains(log.String(), `"kind":"provider"`)
	})
}

func TestASandboxWhosePortIsTakenDoesNotStart(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	port := egressFreePort(t)
	u.must("create", "w", "--network", "allowlist", "-p", port+":8000", "--", "sh", "-c", "echo began; exec python3 -m http.server")
	taken, err := net.Listen("tcp", "127.0.0.1:"+port)
	require.NoError(t, err)
	assert.Contains(t, u.refused(1, "start", "w"), port)
	assert.Equal(t, runtime.StatusError, u.listed("w").Status)
	assert.NotContains(t, u.must("logs", "w"), "began")

	require.NoError(t, taken.Close())
	u.must("start", "w")
	u.await("the published server", func() bool {
		resp, err := http.Get("http://127.0.0.1:" + port)
		return err == nil && resp.Body.Close() == nil
	})
}

func TestASandboxDoesNotStartWithoutItsKeyOrSecret(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	const token = "the-token-of-this-sandbox"
	server := egressName(egressServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+token)
	}).Listener)
	complete := u.withKey(firstKey)
	complete.env = append(complete.env, "SHOP_TOKEN="+token)
	box := sandboxJSON[runtime.Sandbox](complete, "create", "w", "--provider-url", whichKey(t), "--secret", "SHOP_TOKEN="+server)
	assert.Regexp(t, "OPENCODE_API_KEY and SHOP_TOKEN.*--env-file FILE", u.refused(2, "start", "w"))
	assert.Equal(t, runtime.StatusCreating, u.listed("w").Status)

	keyless := u.watch("monitor")
	u.awaitText(keyless, "monitoring")
	assert.Contains(t, u.withKey(firstKey).refused(2, "start", "w"), "made with SHOP_TOKEN")
	assert.False(t, u.listed("w").Running)
	require.NoError(t, keyless.interrupt())

	complete.must("start", "w")
	const ask = `curl -sS -H "Authorization: Bearer $SHOP_TOKEN" http://`
	assert.Equal(t, "true", u.sh("w", ask+server))
	u.killGateway(box)
	offline := u.run("exec", "w", "echo", "still reachable")
	assert.Contains(t, offline.Stderr, "SHOP_TOKEN")
	assert.Equal(t, "still reachable\n", offline.Stdout)
	assert.Equal(t, "true", complete.sh("w", ask+server))
	assert.NotContains(t, string(u.containerOf(box).Raw), token)
	u.assertNotStored(token)
}

func TestAStartTakesASecretOnlyFromWhereItCame(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	server := egressName(egressServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, strings.TrimSuffix(r.Header.Get("Token"), "-token"))
	}).Listener)
	u.env = append(u.env, "SHOP_TOKEN=broad-token")
	withLogin := *u
	withLogin.env = append(slices.Clone(u.env), "PIP_INDEX_URL=http://me:the-password@localhost:9/simple")
	withLogin.must("create", "w", "-e", "SHOP_TOKEN=narrow-token", "--secret", "SHOP_TOKEN="+server)
	assert.Contains(t, u.refused(2, "start", "w"), "SHOP_TOKEN")

	file := filepath.Join(t.TempDir(), "secrets.env")
	require.NoError(t, os.WriteFile(file, []byte("SHOP_TOKEN=narrow-token\n"), 0o600))
	started := u.run("start", "w", "--env-file", file)
	assert.Contains(t, started.Stderr, "your login for http://localhost:9")
	assert.Equal(t, "narrow", u.sh("w", `curl -sS -H "Token: $SHOP_TOKEN" http://`+server))
}

func TestAStartTakesNoKeyFromAFileThatItsSandboxCanRead(t *testing.T) {
	t.Parallel()
	u, l := newSandboxUser(t), newLaptop(t)
	u.withKey(firstKey).must("create", "w", "--repo", "r="+l.dir, "--provider-url", whichKey(t))
	for _, name := range []string{"keys.txt", ".env"} {
		l.write(name, "OPENCODE_API_KEY="+secondKey)
	}
	assert.Contains(t, u.refused(2, "start", "w", "--env-file", filepath.Join(l.dir, "keys.txt")), "can read")
	u.must("start", "w", "--env-file", filepath.Join(l.dir, ".env"))
	assert.Equal(t, "second", u.sh("w", "cat r/.env; "+askWhichKey))
}
