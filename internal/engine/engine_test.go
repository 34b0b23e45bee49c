package engine

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// cleanHost clears every setting that names an engine, and returns the new home.
func cleanHost(t *testing.T) string {
	home := daemons.PublicDir(t)
	for _, entry := range os.Environ() {
		if key, _, _ := strings.Cut(entry, "="); strings.HasPrefix(key, "DOCKER_") || strings.HasPrefix(key, "CONTAINER_") {
			t.Setenv(key, "")
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_RUNTIME_DIR", home)
	return home
}

func put(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func addContext(t *testing.T, home, name, host string) {
	put(t, fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", home, sha256.Sum256([]byte(name))),
		fmt.Sprintf(`{"Name":%q,"Metadata":{},"Endpoints":{"docker":{"Host":%q}}}`, name, host))
}

// fake answers pings with the given headers, and counts its requests.
type fake struct {
	headers  map[string]string
	requests atomic.Int32
}

func (f *fake) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	f.requests.Add(1)
	w.Header().Set("Api-Version", "1.41")
	for key, value := range f.headers {
		w.Header().Set(key, value)
	}
	_, _ = io.WriteString(w, `{"Arch":"arm64", "ExitCode":3, "Pid":42, "DetachKeys":"ctrl-p,ctrl-q"}`)
}

func (f *fake) listen(t *testing.T) string {
	l, err := net.Listen("unix", filepath.Join(daemons.PublicDir(t), "s"))
	require.NoError(t, err)
	server := &http.Server{Handler: f}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Addr().String()
}

func TestEachSettingOutranksTheOneBefore(t *testing.T) {
	home := cleanHost(t)
	is := func(want string) {
		t.Helper()
		found, err := find()
		require.NoError(t, err)
		require.Len(t, found, 1, "a named engine has no substitute")
		require.Equal(t, want, found[0].host)
	}

	addContext(t, home, "current", "unix:///current")
	put(t, home+"/.docker/config.json", `{"currentContext":"current"}`)
	is("unix:///current")

	t.Setenv("CONTAINER_HOST", "ssh://core@far:2222/run/podman/podman.sock")
	is("ssh://core@far:2222/run/podman/podman.sock")

	put(t, home+"/.config/containers/podman-connections.json", `{"Connection":{"Connections":{"c":{"URI":"unix:///connection"}}}}`)
	t.Setenv("CONTAINER_CONNECTION", "c")
	is("unix:///connection")

	addContext(t, home, "named", "ssh://far")
	t.Setenv("DOCKER_CONTEXT", "named")
	is("ssh://far")

	t.Setenv("DOCKER_HOST", "far:2375")
	is("tcp://far:2375")
}

func TestDefaultContextOverridesTheCurrentOne(t *testing.T) {
	put(t, cleanHost(t)+"/.docker/config.json", `{"currentContext":"gone"}`)
	_, err := find()
	require.ErrorContains(t, err, `Docker context "gone"`)

	t.Setenv("DOCKER_CONTEXT", "default")
	found, err := find()
	require.NoError(t, err)
	require.True(t, found[0].usual)
}

func TestBadSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"DOCKER_HOST=/run/docker.sock":     "write unix:///run/docker.sock",
		"DOCKER_HOST=ftp://far":            "must start with unix://",
		"DOCKER_HOST=ssh://me:secret@far":  "password is not supported",
		"DOCKER_HOST=unix:///nonexistent":  "nothing listens at unix:///nonexistent (from DOCKER_HOST)",
		"DOCKER_CONTEXT=nope":              "docker context ls",
		"CONTAINER_CONNECTION=nope":        "podman system connection list",
		"CONTAINER_HOST=ssh://me:secret@x": "password is not supported",
	} {
		t.Run(setting, func(t *testing.T) {
			cleanHost(t)
			key, value, _ := strings.Cut(setting, "=")
			t.Setenv(key, value)
			_, err := Connect(t.Context())
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "secret")
		})
	}
}

func TestAStaleSocketIsPassedOver(t *testing.T) {
	stale := filepath.Join(cleanHost(t), "stale")
	put(t, stale, "")
	podman := &fake{headers: map[string]string{"Libpod-Api-Version": "5.8.2"}}

	_, err := connectFirst(t.Context(), []endpoint{usualEndpoint(stale)})
	require.ErrorIs(t, err, ErrUnavailable)
	require.ErrorContains(t, err, "podman.socket")

	c, err := connectFirst(t.Context(), []endpoint{usualEndpoint(stale), usualEndpoint(podman.listen(t))})
	require.NoError(t, err)
	assert.True(t, c.Podman())
	assert.False(t, c.Remote())
	assert.EqualValues(t, 1, podman.requests.Load(), "one ping tells the kind")
}

func TestPodmansExecIsDecoded(t *testing.T) {
	cleanHost(t)
	podman := &fake{headers: map[string]string{"Libpod-Api-Version": "5.8.2"}}
	c, err := ConnectTo(t.Context(), "unix://"+podman.listen(t))
	require.NoError(t, err)
	result, err := c.ExecInspect(t.Context(), "id", client.ExecInspectOptions{})
	require.NoError(t, err)
	require.Equal(t, client.ExecInspectResult{ExitCode: 3, PID: 42}, result)
}

func TestPlatformIsAskedOnce(t *testing.T) {
	cleanHost(t)
	arm := &fake{}
	c, err := ConnectTo(t.Context(), "unix://"+arm.listen(t))
	require.NoError(t, err)
	for range 2 {
		platform, err := c.Platform(t.Context())
		require.NoError(t, err)
		require.Equal(t, "linux/arm64", platform)
	}
	require.EqualValues(t, 2, arm.requests.Load())
}

func TestUnusableEngines(t *testing.T) {
	cleanHost(t)
	for want, headers := range map[string]map[string]string{
		"Linux containers": {"Ostype": "windows"},
		"the oldest":       {"Api-Version": "1.39"},
	} {
		_, err := ConnectTo(t.Context(), "unix://"+(&fake{headers: headers}).listen(t))
		assert.ErrorContains(t, err, want)
	}
}

func TestMutualTLS(t *testing.T) {
	cleanHost(t)
	certs := daemons.NewCerts(t)
	pair, err := tls.LoadX509KeyPair(certs.ServerCert, certs.ServerKey)
	require.NoError(t, err)
	ca, err := os.ReadFile(certs.CA)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(&fake{})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(ca)
	server.StartTLS()
	defer server.Close()

	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	_, err = Connect(t.Context())
	require.ErrorContains(t, err, "DOCKER_CERT_PATH")

	t.Setenv("DOCKER_CERT_PATH", daemons.NewCerts(t).Dir)
	_, err = Connect(t.Context())
	require.ErrorContains(t, err, "unknown authority")

	t.Setenv("DOCKER_CERT_PATH", certs.Dir)
	_, err = Connect(t.Context())
	require.NoError(t, err)
}

func TestRemote(t *testing.T) {
	for host, want := range map[string]bool{
		"unix:///s": false, "tcp://localhost:2375": false, "tcp://[::1]:2375": false, "ssh://core@127.0.0.1:5000/s": false,
		"tcp://docker:2375": true, "ssh://far": true,
	} {
		assert.Equal(t, want, (&Client{endpoint: endpoint{host: host}}).Remote(), host)
	}
}

func TestOnlyEnforcedLimitsCount(t *testing.T) {
	info := system.Info{MemoryLimit: true, PidsLimit: true, CgroupVersion: "2", SecurityOptions: []string{"name=seccomp,profile=default", "name=rootless"}}
	assert.Equal(t, Limits{Memory: true, Pids: true}, factsOf(info, true).Limits)
	info.CgroupVersion = "1"
	assert.Zero(t, factsOf(info, true).Limits)
}

func TestTheMachinesEngine(t *testing.T) {
	testbox.Long(t)
	c, err := Connect(t.Context())
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	facts, err := c.Facts(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, facts.Version)
	assert.Positive(t, facts.Memory)
	assert.True(t, facts.Seccomp)
}
