//go:build extended

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

const (
	editorKey    = "key-of-the-editor-51c2"
	editorSecret = "secret-of-the-editor-8e07"
	editorValues = "value-of-the-editor-"
)

// editorModel is the mock model. An empty call, as callModel makes, uses up any budget.
func editorModel(t *testing.T) (*mockmodel.Server, string) {
	model := mockmodel.Start(t, mockmodel.Options{Key: editorKey, Script: []mockmodel.Step{mockmodel.Write("/workspace/agent.txt", "hello"), mockmodel.Say("done")}})
	target, err := url.Parse(strings.TrimSuffix(model.URL, "/v1"))
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	return model, onBridge(t, egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		if req.ContentLength != int64(len("{}")) {
			proxy.ServeHTTP(w, req)
			return
		}
		_, _ = io.WriteString(w, `{"usage":{"prompt_tokens":2000000,"completion_tokens":0}}`)
	})).URL + "/v1"
}

// forbiddenServer is on every address of the host, and so on that of any bridge.
func forbiddenServer(t *testing.T) (port int) {
	listener := serveTCP(t, "", func(conn net.Conn) { t.Error("the host's server was reached from", conn.RemoteAddr()) })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestExtendedAnEditorStartsTheExport(t *testing.T) {
	model, modelURL := editorModel(t)
	plain := egressName(onBridge(t, egressServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "plain") })).Listener)
	secure, ca := egressTLSServer(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.URL.Path, " ", req.Header.Get("X-Token") == editorSecret)
	}))
	site, forbidden := egressName(onBridge(t, secure).Listener), forbiddenServer(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	published := free.Addr().(*net.TCPAddr).Port
	require.NoError(t, free.Close())

	e := newEditor(t, fmt.Sprintf(`[run]
allow = [%q, "GET %s/docs/**"]
ports = ["%d:9000"]
max-tokens = 1000000
env-file = "box.vars"
[secrets.TOKEN]
hosts = [%[2]q]
[[setup]]
run = 'curl -fsS localhost:9000/starts >~/set-up; echo "$FILED" >>~/set-up'
`, plain, site, published)+fileService, "SSL_CERT_FILE="+ca, "OPENCODE_API_KEY="+editorKey, "PASSED="+editorValues+"passed", "COPY=Bearer "+editorKey)
	e.write("box.vars", "FILED=\""+editorValues+"it's filed\"\n")
	e.write("kept.txt", "mine")
	e.write("prod.env", "s3cret")
	inDir := exec.Command("sh", "-ec", "git init -q; git config -f .git/config remote.origin.url https://me:s3cret@git.example/a.git; chown -R 1000:1000 .")
	inDir.Dir = e.dir
	testbox.Must(t, inDir)
	e.must("export", "devcontainer", "--provider-url", modelURL, "-e", "PASSED", "-e", "COPY")

	assert.NotZero(t, testbox.Run(t, e.compose("up", "--detach")).Code, "only an editor starts it")
	assert.Contains(t, e.refused(), "the secret TOKEN has no value")
	e.write(".env", "TOKEN="+editorSecret+"\n")
	e.up()
	box := e.container("box")
	e.up()
	require.Equal(t, box, e.container("box"), "the editor only attaches")

	t.Run("is confined, and has what a run has", func(t *testing.T) {
		assert.Equal(t, map[string]string{
			"uid": "1000", "status": "0000000000000000 1 2", "root": "read-only", "own": "read-only", "hooks": "read-only", "secrets": "0",
			"passed": editorValues + "passed", "filed": editorValues + "it's filed", "copy": "Bearer boxbuild-placeholder-the-gateway-holds-the-key",
			"set-up": "start " + editorValues + "it's filed", "branch": "main", "bundle": "/var/tmp/.ca-certificates.crt", "rm": "/usr/local/libexec/boxbuild/private/rm",
		}, runReport(t, e.cli("exec"), `echo uid=$(id -u); echo status=$(grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2)
			write() { touch $1 2>/dev/null || echo read-only; }
			echo root=$(write /usr/x); echo own=$(write .devcontainer/x); echo hooks=$(write .git/hooks/x); echo secrets=$(grep -rl s3cret . | wc -l)
			echo "passed=$PASSED"; echo "filed=$FILED"; echo "copy=$COPY"; echo set-up=$(cat ~/set-up)
			echo branch=$(git config init.defaultBranch); echo bundle=$NODE_EXTRA_CA_CERTS; echo rm=$(command -v rm)`))
	})
	t.Run("holds no key", func(t *testing.T) {
		assert.Equal(t, "found=0\nfound=0", e.sh(searchScript(editorKey)+searchScript(editorSecret)))
		inspected := e.docker(append([]string{"inspect"}, strings.Fields(testbox.Must(t, e.compose("ps", "--all", "--quiet")))...)...)
		require.Contains(t, inspected.Stdout, "boxbuild-placeholder")
		assert.NotRegexp(t, editorKey+"|"+editorSecret+"|filed", inspected.Stdout)
		written := testbox.Run(t, exec.Command("grep", "-rl", "-e", editorKey, "-e", editorSecret, "-e", editorValues, e.dir+"/.devcontainer", e.state()))
		assert.Equal(t, testbox.Outcome{Code: 1}, written)
	})
	t.Run("reaches only what is allowed", func(t *testing.T) {
		assert.Equal(t, map[string]string{
			"proxied": "plain", "named": "plain", "rule": "/docs/a true", "other": "boxbuild allow 'GET " + site + "/admin'",
			"refused": "403", "first": "closed", "bridge": "closed", "engine": "closed",
		}, runReport(t, e.cli("exec"), fmt.Sprintf("PLAIN=%s SITE=%s PORT=%d BRIDGE=%s\n", plain, site, forbidden, testbox.BridgeAddress())+`
			echo proxied=$(curl -sS http://$PLAIN)
			echo refused=$(curl -s -o /dev/null -w '%{http_code}' http://host.docker.internal:$PORT)
			`+noProxyVariables+`
			echo named=$(curl -sS http://$PLAIN)
			echo rule=$(curl -sS -H "X-Token: $TOKEN" https://$SITE/docs/a)
			echo other=$(curl -sS https://$SITE/admin | grep -o 'boxbuild allow.*')
			try() { curl -s -m 4 http://$1:$PORT; case $? in 7 | 28) echo closed ;; esac; }
			# The host would have the first address of the box's network.
			echo first=$(try $(awk '$2 == "box" && $1 !~ /^127/ { sub(/[0-9]+$/, 1, $1); print $1 }' /etc/hosts))
			echo bridge=$(try $BRIDGE)
			# The engine's own name server passes a question on only to the relay, which answers with an address on loopback.
			# With the fix for CVE-2024-29018 it may pass none on, and answers SERVFAIL (2).
			echo engine=$(python3 - <<-END
			import socket
			s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
			s.settimeout(20)
			s.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0\10unlisted\7example\0\0\1\0\1", ("127.0.0.11", 53))
			answer = s.recv(512)
			print("closed" if answer[-4] == 127 or answer[3] & 15 == 2 else answer)
			END
			)`))
		answer, err := http.Get(fmt.Sprint("http://127.0.0.1:", published, "/starts"))
		require.NoError(t, err)
		defer func() { _ = answer.Body.Close() }()
		assert.Equal(t, http.StatusOK, answer.StatusCode)
	})
	t.Run("restarts a service that crashes", func(t *testing.T) {
		require.Zero(t, e.docker("kill", e.container("service-files")).Code)
		await(e.t, "the service", func() bool { return e.sh("curl -s localhost:9000/starts || true") == "start\nstart" })
	})
	t.Run("takes further entries", func(t *testing.T) {
		admin := "GET " + site + "/admin"
		assert.Contains(t, e.must("allow"), admin)
		assert.Contains(t, e.must("allow", "--save", admin), "the editor's box")
		assert.Equal(t, "/admin false", e.sh("curl -sS https://"+site+"/admin"))
		assert.NotContains(t, e.must("allow"), admin)
		e.up()
		assert.Equal(t, box, e.container("box"))
	})
	t.Run("runs the agent within its budget", func(t *testing.T) {
		e.sh("opencode run 'write the file' </dev/null")
		assert.Equal(t, "hello", e.read("agent.txt"))
		assert.True(t, model.Heard("user", "write the file"))
		assert.Contains(t, e.sh(callModel), "2000000")
		// The keeper brings the keys again, and the count lasts.
		require.Zero(t, e.docker("restart", e.container("gateway")).Code)
		await(e.t, "the gateway", func() bool { return strings.Contains(e.sh(callModel+" -m 5 2>&1 || true"), "has used up its budget") })
		await(e.t, "the entries", func() bool { return e.sh("curl -s https://"+site+"/admin || true") == "/admin false" })
	})
	t.Run("keeps its covers", func(t *testing.T) {
		e.write("next", "s3cret again")
		require.NoError(t, os.Rename(filepath.Join(e.dir, "next"), filepath.Join(e.dir, "prod.env")))
		e.write(".env.local", "s3cret too")
		await(e.t, "the covers", func() bool { return e.docker("exec", box, "cat", "prod.env", ".env.local") == testbox.Outcome{} })
	})

	e.sh("rm kept.txt")
	e.must("export", "devcontainer", "--provider-url", modelURL, "--memory", "3g")
	assert.Contains(t, e.refused(), "runs with other settings")

	// That would be a box with no checkpoint.
	e.docker("restart", "--time", "1", box)
	await(e.t, "the keeper's end", func() bool { return len(e.keepers()) == 0 })
	assert.Empty(t, testbox.Must(t, e.compose("ps", "--quiet")))
	assert.Contains(t, e.docker("start", box).Stderr, "bind source path does not exist")
	assert.NoFileExists(t, filepath.Join(e.dir, ".git/commondir"))
	recorded := e.must("history", "--json")
	for _, want := range []string{`"kind": "editor"`, `"status": "ended"`, plain, `"path": "kept.txt"`, "egress-v1"} {
		assert.Contains(t, recorded, want)
	}
	assert.Regexp(t, `"input": 2000\d\d\d`, recorded)
	e.must("undo", "--yes")
	assert.Equal(t, "mine", e.read("kept.txt"))
	assert.NoFileExists(t, filepath.Join(e.dir, "agent.txt"))

	e.up()
	assert.Equal(t, "start\nstart\nstart\n0", e.sh("curl -fsS localhost:9000/starts; grep -rl s3cret . | wc -l"), "the volumes last")
	box = e.container("box")
	e.up("--remove-existing-container")
	assert.NotEqual(t, box, e.container("box"))
	assert.Equal(t, "plain\nstart\nstart\nstart\nstart", e.sh("curl -sS http://"+plain+"; echo; curl -fsS localhost:9000/starts"))

	await(e.t, "the first keeper's end", func() bool { return len(e.keepers()) == 1 })
	require.NoError(t, syscall.Kill(e.keepers()[0], syscall.SIGKILL))
	await(e.t, "the unguarded box's end", func() bool { return e.container("box")+e.container("gateway") == "" })
	e.up()
	assert.Contains(t, e.must("history", "--json"), "its keeper was killed")
}

func TestExtendedAnEditorsBoxHasTheOtherNetworks(t *testing.T) {
	server := onBridge(t, egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintf(w, `{"key":%t}`, req.Header.Get("Authorization") == "Bearer "+editorKey)
	}))
	e := newEditor(t, "", "OPENCODE_API_KEY="+editorKey)
	// The variable stands for a flag, and the editor does not have it.
	export := e.command("export", "devcontainer")
	export.Env = append(export.Env, "BOXBUILD_NETWORK=none")
	testbox.Must(t, export)
	e.up()
	assert.Equal(t, "lo\nfound=0", e.sh("ls /sys/class/net\n"+searchScript(editorKey)))
	testbox.Must(t, e.compose("stop"))

	e.must("export", "devcontainer", "--network", "open", "--provider-url", server.URL)
	e.up()
	assert.Equal(t, "true\n{\"key\":false}found=0", e.sh(askWhichKey+"; curl -sS http://"+egressName(server.Listener)+"\n"+searchScript(editorKey)))
}
