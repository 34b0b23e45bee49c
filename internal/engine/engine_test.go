package engine

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/fakeengine"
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

func connectFake(t *testing.T, opts fakeengine.Options) (*Client, *fakeengine.Engine) {
	cleanHost(t)
	fake := fakeengine.Start(t, opts)
	c, err := ConnectTo(t.Context(), fake.Host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c, fake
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
	podman := fakeengine.Start(t, fakeengine.Options{Podman: true})

	_, err := connectFirst(t.Context(), []endpoint{usualEndpoint(stale)})
	require.ErrorIs(t, err, ErrUnavailable)
	require.ErrorContains(t, err, "podman.socket")

	c, err := connectFirst(t.Context(), []endpoint{usualEndpoint(stale), usualEndpoint(strings.TrimPrefix(podman.Host, "unix://"))})
	require.NoError(t, err)
	assert.True(t, c.Podman())
	assert.False(t, c.Remote())
	assert.EqualValues(t, 1, podman.Requests.Load(), "one ping tells the kind")
}

func TestPodmansExecIsDecoded(t *testing.T) {
	c, _ := connectFake(t, fakeengine.Options{Podman: true, Before: func(_ string, w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/exec/id/json" {
			return false
		}
		_, _ = io.WriteString(w, `{"ExitCode":3, "Pid":42, "DetachKeys":"ctrl-p,ctrl-q"}`)
		return true
	}})
	result, err := c.ExecInspect(t.Context(), "id", client.ExecInspectOptions{})
	require.NoError(t, err)
	require.Equal(t, client.ExecInspectResult{ExitCode: 3, PID: 42}, result)
	_, err = c.ExecInspect(t.Context(), "gone", client.ExecInspectOptions{})
	assert.True(t, errdefs.IsNotFound(err), err)
}

func TestPodmansLimitsComeFromItsOwnInfo(t *testing.T) {
	for controllers, want := range map[string]Limits{
		"cpu io memory pids": {Memory: true, Swap: true, Pids: true, CPUs: true, CPUShares: true},
		"memory pids":        {Memory: true, Swap: true, Pids: true},
		"":                   {},
	} {
		c, _ := connectFake(t, fakeengine.Options{Podman: true, Controllers: strings.Fields(controllers)})
		facts, err := c.Facts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, facts.Limits, controllers)
	}
}

func TestPlatformIsAskedOnce(t *testing.T) {
	c, arm := connectFake(t, fakeengine.Options{APIVersion: "1.52", MinAPIVersion: "1.44"})
	for range 2 {
		platform, err := c.Platform(t.Context())
		require.NoError(t, err)
		require.Equal(t, "linux/arm64", platform)
	}
	require.EqualValues(t, 2, arm.Requests.Load())
}

func TestUnusableEngines(t *testing.T) {
	cleanHost(t)
	for want, opts := range map[string]fakeengine.Options{
		"Linux containers": {OS: "windows"},
		"the oldest":       {APIVersion: "1.39"},
		// An engine that is unwell still names its version.
		"no container engine": {Before: func(_ string, w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "starting", http.StatusInternalServerError)
			return true
		}},
	} {
		_, err := ConnectTo(t.Context(), fakeengine.Start(t, opts).Host)
		assert.ErrorContains(t, err, want)
	}
}

func TestGivingUpOnASilentEngineNamesIt(t *testing.T) {
	cleanHost(t)
	ctx, giveUp := context.WithCancel(t.Context())
	silent := fakeengine.Start(t, fakeengine.Options{Before: func(_ string, _ http.ResponseWriter, r *http.Request) bool {
		time.AfterFunc(1100*time.Millisecond, giveUp)
		fakeengine.Hang(r)
		return true
	}})
	_, err := ConnectTo(ctx, silent.Host)
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, silent.Host+" has not answered")
}

func TestMutualTLS(t *testing.T) {
	cleanHost(t)
	certs := daemons.NewCerts(t)
	pair, err := tls.LoadX509KeyPair(certs.ServerCert, certs.ServerKey)
	require.NoError(t, err)
	ca, err := os.ReadFile(certs.CA)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(fakeengine.Start(t, fakeengine.Options{}).Handler)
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
