package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// noProxyVariables makes every client in a script one that knows of no proxy.
const noProxyVariables = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY\n"

// searchScript counts the files, variables and processes of a box that hold a secret. It is not given the secret itself.
func searchScript(secret string) string {
	return fmt.Sprintf("echo found=$(grep -rlas -e '[%s]%s' /proc/[0-9]*/environ /proc/[0-9]*/cmdline /workspace /tmp /var/tmp /var/lib/box /home /etc /run /mnt | wc -l)\n", secret[:1], secret[1:])
}

// speaksFirst is a server on the host's loopback that speaks first, as many databases do.
func speaksFirst(t *testing.T) (port string) {
	listener := serveTCP(t, "127.0.0.1", func(conn net.Conn) { _, _ = io.WriteString(conn, "hello\n") })
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestADefaultBoxHasNoKeyAndNoRoute(t *testing.T) {
	t.Parallel()
	server := egressName(egressServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the host's server was reached") }).Listener)
	cmd := runIn(t, testbox.Workspace(t), "-e", "SERVER="+server)
	cmd.Env = append(cmd.Env, "OPENCODE_API_KEY="+egressKey)
	assert.Equal(t, map[string]string{
		"found": "0", "interfaces": "lo", "routes4": "0", "routes6": "0", "host": "0", "direct": "7",
		"proxied": "boxbuild allow " + server, "named": "boxbuild allow unlisted.example", "git": "boxbuild allow unlisted.example", "ssh": "boxbuild allow unlisted.example:22",
	}, runReport(t, cmd, searchScript(egressKey)+egressRoutesScript+`
		told() { grep -o 'boxbuild allow [^ ]*'; }
		echo proxied=$(curl -s -d "$OPENCODE_API_KEY" http://$SERVER/ | told)
		echo git=$(git ls-remote https://unlisted.example/a.git 2>&1 | told)
		echo ssh=$(ssh unlisted.example 2>&1 | told)
		`+noProxyVariables+`
		echo named=$(curl -s https://unlisted.example/ | told)
		curl -s -d "$OPENCODE_API_KEY" http://$SERVER/; echo direct=$?`))
}

func TestClientsNeedNoProxy(t *testing.T) {
	t.Parallel()
	secure, ca := egressTLSServer(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = io.WriteString(w, req.URL.Path) }))
	site, port := egressName(secure.Listener), speaksFirst(t)
	dir := testbox.Workspace(t)
	// A bundle that the user names has to go on counting, beside the gateway's.
	own, ownCA := egressTLSServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "trusted") }))
	bundle, err := os.ReadFile(ownCA)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own ca.crt"), bundle, 0o644))

	cmd := runIn(t, dir, "--allow", "GET "+site+"/docs/**", "--allow", "localhost:"+port, "--allow", egressName(own.Listener),
		"-e", "SITE="+site, "-e", "PORT="+port, "-e", "OWN="+egressName(own.Listener), "-e", "CURL_CA_BUNDLE=/workspace/own ca.crt", "sh", "-c", noProxyVariables+`
		connect() { python3 -c 'import socket, sys; print(socket.create_connection(sys.argv[1:]).recv(5).decode())' "$@" 2>&1 | tail -1; }
		connect host.docker.internal $PORT
		python3 -c 'import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())' https://$SITE/docs/a
		curl -sS --path-as-is https://$SITE/docs/x/../b; echo
		curl -sS --path-as-is https://$SITE/docs/../admin | grep -o 'boxbuild allow.*'
		curl -sS https://$OWN; echo
		connect db.unlisted.example 5432`)
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+ca)
	out := testbox.Run(t, cmd)
	assert.Equal(t, []string{
		"hello", "/docs/a", "/docs/b", "boxbuild allow 'GET " + site + "/admin'", "trusted", "ConnectionRefusedError: [Errno 111] Connection refused", "",
	}, strings.Split(out.Stdout, "\n"), out.Stderr)
	assert.Contains(t, out.Stderr, "db.unlisted.example was looked up, and is not on the allowlist (--allow db.unlisted.example:PORT)")
}

func TestASecretStaysOutsideInEveryMode(t *testing.T) {
	t.Parallel()
	const secret = "tok-kept-outside-7d41"
	quote := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		sent := req.Header.Get("X-Token") + password
		_, _ = fmt.Fprint(w, sent == secret, " ", sent)
	})
	secure, ca := egressTLSServer(t, quote)
	site := egressName(secure.Listener)
	p := newTeam(t, fmt.Sprintf("[secrets.TOKEN]\nhosts = [%q]\n", site))

	missing := p.run("run", "true")
	assert.Equal(t, 125, missing.Code)
	assert.Contains(t, missing.Stderr, "the secret TOKEN has no value; set that variable, in the environment or ./.env")

	p.write(".env", "TOKEN="+secret+"\n")
	blanked := "true " + strings.Repeat("*", len(secret))
	for mode, answer := range map[string]string{"allowlist": blanked, "open": blanked, "none": ""} {
		cmd := p.command("run", "--network", mode, "--env-file", ".env", "-e", "SITE="+site, "-e", "COPY=Bearer "+secret)
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+ca)
		assert.Equal(t, map[string]string{"found": "0", "header": answer, "basic": answer}, runReport(t, cmd, searchScript(secret)+`
			echo "header=$(curl -s -H "X-Token: $TOKEN" https://$SITE/)"
			`+noProxyVariables+`
			echo "basic=$(curl -s -u "me:$TOKEN" https://$SITE/)"`), mode)
	}
	assert.NotContains(t, p.must("history", "--json"), secret)

	other := egressName(egressServer(t, quote).Listener)
	assert.Contains(t, p.must("run", "--allow", other, "sh", "-c", `curl -s -H "X-Token: $TOKEN" http://`+other), "false boxbuild-placeholder")
	assert.Contains(t, p.must("run", "sh", "-c", `curl -s -H "X-Token: $TOKEN" https://`+site), "does not verify")
}

func TestABadRuleOrSecretGetsItsLine(t *testing.T) {
	t.Parallel()
	p := newTeam(t, "")
	for file, want := range map[string]string{
		"[run]\nallow = [\n  'a.example',\n  'GTE b.example',\n]\n":  `boxbuild.toml:4: .*"GTE" is not an HTTP method; write one host in each entry`,
		"[run]\nallow = ['GET a.example/x?y=1']\n":                   `boxbuild.toml:2: .*leave out the query`,
		"[secrets.TOKEN]\nhosts = [\n  'a.example',\n  '*',\n]\n":    `boxbuild.toml:4: .*a secret for \* would go to whichever host the box chose; name the hosts`,
		"\n[secrets.TOKEN]\n":                                        `boxbuild.toml:2: the secret TOKEN needs from 1 to 100 hosts`,
		"[secrets.TOKEN]\nhosts = ['a.example']\nvalue = 's3cret'\n": `boxbuild.toml:3: unknown key "secrets.TOKEN.value"`,
		"[run]\njoin = 'shop_default'\n":                             `boxbuild.toml:2: .*add network = "open"`,
	} {
		p.write("boxbuild.toml", file)
		out := p.run("run", "true")
		assert.NotZero(t, out.Code)
		assert.Regexp(t, want, out.Stderr)
	}
}
