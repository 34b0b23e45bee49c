package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/mockmodel"
)

const egressKey = "sk-kept-outside-the-box-5f1c"

func egressServer(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

// egressEnv puts the provider and the index on this machine.
func egressEnv(t *testing.T) []string {
	index := egressServer(t, func(w http.ResponseWriter, req *http.Request) { _, _ = io.WriteString(w, "index") })
	return []string{
		"BOXBUILD_ALLOW=", "BOXBUILD_PROVIDER_URL=" + egressServer(t, http.NotFound).URL,
		"PIP_INDEX_URL=" + index.URL + "/simple", "PIP_EXTRA_INDEX_URL=",
	}
}

func egressRun(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := runIn(t, dir, args...)
	cmd.Env = append(cmd.Env, egressEnv(t)...)
	return cmd
}

// egressName is a server on the host's loopback, as a box names it.
func egressName(listener net.Listener) string {
	return fmt.Sprint("host.docker.internal:", listener.Addr().(*net.TCPAddr).Port)
}

// serveTCP handles one connection after another on a free port of host, and closes each.
func serveTCP(t *testing.T, host string, handle func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handle(conn)
			_ = conn.Close()
		}
	}()
	return listener
}

func egressFreePort(t *testing.T) string {
	return strings.TrimPrefix(daemons.FreeAddress(t), "127.0.0.1:")
}

func TestEgressAgentWorksWithoutHoldingTheKey(t *testing.T) {
	t.Parallel()
	dir, log := testbox.Workspace(t), filepath.Join(t.TempDir(), "log")
	// The key is where users keep it: in the folder that the box is given.
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("OPENCODE_API_KEY="+egressKey+"\n"), 0o644))
	// The pattern matches the key without being it.
	pattern := "[s]" + egressKey[1:]
	search := `grep -rlas -e "$1" /proc/[0-9]*/environ /proc/[0-9]*/cmdline /workspace /tmp /var/tmp /var/lib/box /dev/shm /home /etc /run`
	hold := make(chan struct{})
	model := mockmodel.Start(t, mockmodel.Options{Key: egressKey, Script: []mockmodel.Step{
		mockmodel.Write("/workspace/made.txt", "by the agent"),
		mockmodel.Bash(fmt.Sprintf(`find() { %s | wc -l; }; echo "key=$(find '%s')"; [ "$(find "$OPENCODE_API_KEY")" -gt 0 ] && echo search=works`, search, pattern)),
		{Text: "The task is finished.", Hold: hold},
	}})
	// The user's own configuration adds a model to opencode's own provider.
	const config = `{"model": "opencode/m1", "small_model": "opencode/m1", // mine
		"provider": {"opencode": {"models": {"m1": {"provider": {"npm": "@ai-sdk/openai-compatible"}}}}}}`
	cmd := egressRun(t, dir, "--provider-url", model.URL, "--egress-log", log, "-e", "OPENCODE_CONFIG_CONTENT="+config,
		"-e", "COPY=Bearer "+egressKey, "opencode", "run", "make a file")
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !model.Heard("tool", "key=") {
		select {
		case err := <-ended:
			require.FailNow(t, "opencode ended early", "%v\n%s%s", err, &stdout, &stderr)
		case <-time.After(50 * time.Millisecond):
		}
	}

	engine := runEngine(t)
	boxes := runContainers(t, engine, dir)
	require.Len(t, boxes, 1)
	inspected, err := engine.ContainerInspect(t.Context(), boxes[0].ID, client.ContainerInspectOptions{})
	require.NoError(t, err)
	assert.Contains(t, string(inspected.Raw), "OPENCODE_API_KEY=boxbuild-placeholder")
	close(hold)
	require.NoError(t, <-ended, &stderr)

	assert.Contains(t, stdout.String(), "The task is finished.")
	assert.FileExists(t, filepath.Join(dir, "made.txt"))
	assert.True(t, model.Heard("tool", "key=0\nsearch=works"), &stderr)
	assert.True(t, model.Heard("system", "boxbuild allow"), "the agent is told how the network works")
	for _, request := range model.Requests() {
		assert.False(t, request.Refused)
		assert.NotEmpty(t, request.Header.Get("X-Opencode-Session"))
	}
	logged, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Contains(t, string(logged), `"kind":"provider"`)
	assert.NotContains(t, string(logged), `"refused"`, "opencode itself wants no other host")
	assert.NotContains(t, string(inspected.Raw)+string(logged)+stdout.String()+stderr.String(), egressKey)
}

func TestEgressInstallsAStackFromTheRealIndex(t *testing.T) {
	t.Parallel()
	out := testbox.Run(t, runIn(t, testbox.Workspace(t), "--provider-url", egressServer(t, http.NotFound).URL,
		"sh", "-c", `setup.sh web >&2 && .venv/bin/python -c 'import flask; print("installed")'`))
	assert.Equal(t, "installed\n", out.Stdout, out.Stderr)
	assert.NotContains(t, out.Stderr, "refused")
}

// egressRoutesScript shows from the kernel's own tables that a packet has
// nowhere to go, be it DNS, IPv6 or meant for the host. It sends none.
const egressRoutesScript = `
echo interfaces=$(grep -l -x -e up -e unknown /sys/class/net/*/operstate | cut -d/ -f5)
echo routes4=$(tail -n +2 /proc/net/route | wc -l)
echo routes6=$(cat /proc/net/ipv6_route 2>/dev/null | grep -c -v ' lo$')
echo host=$(grep host.docker.internal /etc/hosts | grep -c -v ^127)
`

func TestEgressNoneHasNoWayOut(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, testbox.Workspace(t), "--network", "none")
	assert.Equal(t, map[string]string{
		"interfaces": "lo", "routes4": "0", "routes6": "0", "resolvers": "0", "host": "0",
		"ssh": "ssh cannot work with --network none", "self": "127.0.0.1", "local": "127.0.0.1", "name": "box", "listeners": "0", "proxy": "",
	}, runReport(t, cmd, egressRoutesScript+`
		echo resolvers=$(cat /proc/net/udp /proc/net/udp6 2>/dev/null | grep -c '^ *[0-9]*:')
		echo ssh=$(ssh unlisted.invalid 2>&1 | grep -o 'ssh cannot work with --network [a-z]*')
		echo local=$(python3 -c 'import socket; print(socket.gethostbyname("localhost"))'); echo name=$(cat /etc/hostname)
		echo self=$(python3 -c 'import socket; print(socket.gethostbyname(socket.gethostname()))'); echo listeners=$(tail -n +2 /proc/net/tcp | wc -l); echo proxy=$https_proxy`))
}

func TestEgressToolsWorkWithNoSetUp(t *testing.T) {
	t.Parallel()
	served := t.TempDir()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	testbox.Must(t, exec.Command(git, "init", "--quiet", "--bare", filepath.Join(served, "repo.git")))
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=box"}}
	secure, ca := egressTLSServer(t, backend)
	unlisted := egressServer(t, func(http.ResponseWriter, *http.Request) { t.Error("an unlisted server was reached") })
	allowed, other := egressName(secure.Listener), egressName(unlisted.Listener)

	state := t.TempDir()
	cmd := egressRun(t, testbox.Workspace(t), "--allow", allowed, "-e", "ALLOWED="+allowed, "-e", "OTHER="+other, "sh", "-c", `
		echo first=$(curl -sS "$PIP_INDEX_URL/")
		`+egressRoutesScript+`
		git init -q repo && cd repo && git -c user.name=a -c user.email=a@a.example commit -q --allow-empty -m pushed
		git push -q https://$ALLOWED/repo.git HEAD:refs/heads/box
		echo curl=$(curl -sS https://$ALLOWED/repo.git/info/refs | cut -f2)
		echo told=$(curl -s http://$OTHER/ | grep -o 'boxbuild allow .*')
		echo pip=$(pip download --retries 0 https://$OTHER/a-1-py3-none-any.whl 2>&1 | grep -o -m1 'boxbuild allow [a-z0-9.:]*')
		kill $(pgrep -x relay) && echo relay=killed
		echo again=$(curl -s --retry 60 --retry-delay 1 --retry-all-errors "$PIP_INDEX_URL/")`)
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+state, "GIT_SSL_CAINFO="+ca)
	out := testbox.Run(t, cmd)
	assert.Equal(t, []string{
		"first=index", "interfaces=lo", "routes4=0", "routes6=0", "host=0",
		"curl=refs/heads/box", "told=boxbuild allow " + other, "pip=boxbuild allow " + other, "relay=killed", "again=index", "",
	}, strings.Split(out.Stdout, "\n"), out.Stderr)
	assert.Equal(t, "pushed", testbox.Must(t, exec.Command(git, "-C", filepath.Join(served, "repo.git"), "log", "--format=%s", "box")))
	assert.Contains(t, out.Stderr, "2x "+other+" is not on the allowlist (--allow "+other+")")

	logs, err := filepath.Glob(filepath.Join(state, "boxbuild/egress-v1/*.jsonl"))
	require.NoError(t, err)
	require.Len(t, logs, 1)
	assert.Contains(t, out.Stderr, logs[0])
	logged, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	var seen []string
	for line := range strings.Lines(string(logged)) {
		var e struct{ Kind, Target, Verdict string }
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		seen = append(seen, e.Kind+" "+e.Target+" "+e.Verdict)
	}
	assert.Subset(t, seen, []string{"tunnel " + allowed + " allowed", "http " + other + " refused"})
}

func TestEgressPublishesPortsAndEndsWithTheGateway(t *testing.T) {
	t.Parallel()
	dir, port := testbox.Workspace(t), egressFreePort(t)
	cmd := egressRun(t, dir, "-p", port+":8000", "sh", "-c", `
		echo served >page; python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &
		echo ready
		while curl -sf "$PIP_INDEX_URL/" >/dev/null; do touch connected; sleep 0.2; done
		while pgrep -x relay >/dev/null; do sleep 0.2; done
		touch cut-off`)
	// Another test's run would remove the orphan before it has noticed.
	records := "XDG_STATE_HOME=" + t.TempDir()
	cmd.Env = append(cmd.Env, records)
	startRun(t, cmd)
	exists := func(name string) func() bool {
		return func() bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		}
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		resp, err := http.Get("http://127.0.0.1:" + port + "/page")
		require.NoError(c, err)
		defer func() { _ = resp.Body.Close() }()
		body, _ := io.ReadAll(resp.Body)
		assert.Equal(c, "served\n", string(body))
	}, 2*time.Minute, 100*time.Millisecond)

	busy := testbox.Run(t, egressRun(t, dir, "-p", port+":8000", "true"))
	assert.Equal(t, 125, busy.Code)
	assert.Contains(t, busy.Stderr, "-p PORT:8000")

	require.Eventually(t, exists("connected"), 2*time.Minute, 50*time.Millisecond)
	require.NoFileExists(t, filepath.Join(dir, "cut-off"))
	killLeavingTheBox(t, cmd)
	require.Error(t, cmd.Wait())
	assert.Eventually(t, exists("cut-off"), 2*time.Minute, 50*time.Millisecond)
	// The next run removes the box that the killed one left.
	next := runIn(t, dir, "true")
	next.Env = append(next.Env, records)
	testbox.Must(t, next)
}

func TestEgressRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	for want, args := range map[string][]string{
		"where ssh has no route":        {"--network", "none", "--ssh-agent"},
		"--join needs --network open":   {"--join", "bridge"},
		"carries only TCP":              {"-p", "5353/udp"},
		"-p cannot work":                {"--network", "none", "-p", "8000"},
		"no effect with --network open": {"--network", "open", "--allow", "a.example"},
		"not a URL":                     {"--allow", "https://a.example/"},
		"SSH_AUTH_SOCK is not set":      {"--ssh-agent"},
		"is not valid JSON":             {"-e", "OPENCODE_CONFIG_CONTENT={"},
	} {
		cmd := egressRun(t, dir, slices.Concat(args, []string{"touch", "ran"})...)
		cmd.Env = append(cmd.Env, "SSH_AUTH_SOCK=")
		out := testbox.Run(t, cmd)
		assert.NotZero(t, out.Code)
		assert.Contains(t, out.Stderr, want)
	}
	assert.NoFileExists(t, filepath.Join(dir, "ran"))
	assert.Empty(t, runContainers(t, runEngine(t), dir))
}

func TestEgressFailsClosedInAnImageWithNoRelay(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	image := spoiledBox(t, "rm /usr/local/libexec/boxbuild/boxhelper/relay.py")
	out := testbox.Run(t, egressRun(t, dir, "--image", image, "touch", "ran"))
	assert.Equal(t, 125, out.Code)
	assert.Contains(t, out.Stderr, "the gateway cannot start its relay in the box")
	assert.NoFileExists(t, filepath.Join(dir, "ran"))
	assert.Empty(t, runContainers(t, runEngine(t), dir))
}

// egressTLSServer has a certificate for the host's name in a box. It returns the
// file that makes a client trust it.
func egressTLSServer(t *testing.T, handler http.Handler) (*httptest.Server, string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: []string{"host.docker.internal"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))

	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, ca
}
