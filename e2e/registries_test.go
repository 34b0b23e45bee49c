package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

const registryPassword = "pa55-of-the-host"

// showSettings prints every variable and file in which a box could have been given a login.
const showSettings = `{ cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rh '' /mnt/boxbuild/registries /tmp ~/.npmrc ~/.netrc; } 2>/dev/null | tr '\0' '\n'; echo`

func assertNoLogin(t *testing.T, shown string) {
	t.Helper()
	assert.Contains(t, shown, "HOME=/home/box")
	assert.NotContains(t, shown, registryPassword)
	assert.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte("me:"+registryPassword)))
}

// privateRegistry serves those who log in, and fails the test if a write reaches it.
func privateRegistry(t *testing.T, mux *http.ServeMux) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch login := req.Header.Get("Authorization"); {
		case req.Method != http.MethodGet && req.Method != http.MethodHead && !strings.Contains(req.URL.Path, "/security/"):
			t.Errorf("the registry got %s %s", req.Method, req.URL.Path)
		case login != web.Basic("me", registryPassword) && login != "Bearer "+registryPassword:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// hostFile returns the path of a file that no box has.
func hostFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "settings")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// startTLS returns the file of the server's CA. The server gets a name, which pip's TLS needs.
func startTLS(t *testing.T, server *httptest.Server) string {
	certs := daemons.NewCerts(t)
	pair, err := tls.LoadX509KeyPair(certs.ServerCert, certs.ServerKey)
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	server.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return certs.CA
}

func withLogin(address string) string {
	return strings.Replace(address, "//", "//me:"+registryPassword+"@", 1)
}

func privatePythonIndex(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	pythonIndex(t, mux, "team", "the mirror", false)
	return privateRegistry(t, mux)
}

const installAlpha = `pip install -q --disable-pip-version-check --target "$TMPDIR/lib" alpha && PYTHONPATH=$TMPDIR/lib "$TMPDIR/lib/bin/alpha"; `

func TestTheLoginOfThePythonIndexStaysOutOfTheBox(t *testing.T) {
	t.Parallel()
	server := privatePythonIndex(t)
	ca := startTLS(t, server)
	index := server.URL + "/team/simple"
	for _, c := range []struct{ name, mode, setting string }{
		{"pip.conf", "allowlist", "PIP_CONFIG_FILE=" + hostFile(t, "[global]\nindex-url = "+withLogin(index))},
		{"the variable", "open", "PIP_INDEX_URL=" + withLogin(index)},
		{".netrc", "allowlist", "NETRC=" + hostFile(t, "machine localhost login me password "+registryPassword)},
		{"no network", "none", "PIP_CONFIG_FILE=" + hostFile(t, "[global]\nproxy = "+withLogin("http://proxy.example")+"\nindex-url = "+withLogin(index))},
	} {
		t.Run(c.name, func(t *testing.T) {
			script, want := installAlpha, "alpha from the mirror\n"
			if c.mode == "none" {
				script, want = `echo "$PIP_INDEX_URL"; `, index+"\n"
			}
			cmd := runIn(t, testbox.Workspace(t), "--network", c.mode, "sh", "-c", script+showSettings)
			cmd.Env = append(cmd.Env, "PIP_CERT="+ca, "PIP_INDEX_URL=", "PIP_EXTRA_INDEX_URL=",
				"PIP_CONFIG_FILE="+hostFile(t, "[global]\nindex-url = "+index), c.setting)
			out := testbox.Run(t, cmd)
			assert.True(t, strings.HasPrefix(out.Stdout, want), out.Stderr)
			assertNoLogin(t, out.Stdout)
		})
	}
}

func TestASandboxFindsTheLoginOfItsIndexAtEachStart(t *testing.T) {
	t.Parallel()
	server := privatePythonIndex(t)
	server.Start()
	u := newSandboxUser(t)
	u.env = append(u.env, "PIP_INDEX_URL="+withLogin(server.URL)+"/team/simple", "PIP_EXTRA_INDEX_URL=")
	u.up("w", "--network", "allowlist")
	shown := u.sh("w", installAlpha+"set +e; "+showSettings)
	assert.Contains(t, shown, "alpha from the mirror")
	assertNoLogin(t, shown)
}

func TestTheLoginOfTheHostsProxyStaysOutOfTheBox(t *testing.T) {
	t.Parallel()
	proxy := egressServer(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != web.Basic("me", registryPassword) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		_, _ = fmt.Fprintln(w, "proxied", req.Host)
	})
	for variable, flags := range map[string][]string{
		"http_proxy": {"--network", "allowlist", "--allow", "site.example"}, "HTTP_PROXY": {"--network", "open"}, "ALL_PROXY": {"--network", "open"},
	} {
		t.Run(variable, func(t *testing.T) {
			cmd := runIn(t, testbox.Workspace(t), append(flags, "sh", "-c", "curl -sS http://site.example/; "+showSettings)...)
			cmd.Env = append(cmd.Env, "http_proxy=", "HTTP_PROXY=", "https_proxy=", "HTTPS_PROXY="+withLogin(proxy.URL), variable+"="+withLogin(proxy.URL))
			out := testbox.Run(t, cmd)
			assert.True(t, strings.HasPrefix(out.Stdout, "proxied site.example\n"), "%.300s\n%s", out.Stdout, out.Stderr)
			assertNoLogin(t, out.Stdout)
		})
	}
}

func npmInstallsAPrivateScopeAndCannotPublish(t *testing.T, image string) {
	mux := http.NewServeMux()
	npmRegistry(t, mux, "scope", "@team/alpha")
	server := privateRegistry(t, mux)
	ca := startTLS(t, server)
	registry := server.URL + "/scope/"
	key := strings.TrimPrefix(registry, "https:") + ":_authToken"
	npmrc := hostFile(t, fmt.Sprintf("cafile=%s\n@team:registry=%s\n%s=%s\n", ca, registry, key, registryPassword))
	dir := filledWorkspace(t, map[string]string{"package.json": `{"name": "@team/app", "version": "1.0.0"}`})
	// npm does not try to publish without a token, so the box brings one of its own.
	cmd := runIn(t, dir, "--image", image, "--network", "allowlist", "-e", "NPM_CONFIG_UPDATE_NOTIFIER=false", "sh", "-c",
		`npm install --no-audit @team/alpha >&2; jq -r .description node_modules/@team/alpha/package.json; npm publish "--$0=own" >&2 || echo refused; `+showSettings, key)
	cmd.Env = append(cmd.Env, "NPM_CONFIG_USERCONFIG="+npmrc)
	out := testbox.Run(t, cmd)
	assert.True(t, strings.HasPrefix(out.Stdout, "scope\nrefused\n"), out.Stderr)
	assert.Contains(t, out.Stderr, "403")
	assertNoLogin(t, out.Stdout)

	lock, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(lock), server.URL)
}
