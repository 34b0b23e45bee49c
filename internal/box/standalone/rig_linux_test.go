package standalone

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/files"
	"boxbuild/internal/testbox"
)

const (
	timeout, tick = time.Minute, 10 * time.Millisecond
	// userHost stands for the user's machine. It is another address than the gateway's own 127.0.0.1.
	userHost = "127.0.0.2"
)

// rig is a gateway and the real helper, which runs from a copy whose folders are the test's own.
type rig struct {
	hasKeeper bool
	t         *testing.T
	dir       string
	settings  plan.GatewaySettings
	// relayPort takes the gateway's connection, and dnsPort the box's lookups.
	relayPort, dnsPort uint16
	log, notes         testbox.Buffer
}

// The copy is written before any test starts a process, which would keep it open for writing and so from being run.
var libexec string

func TestMain(m *testing.M) {
	dir, remove, err := files.TempDir(os.TempDir(), "helper")
	if err == nil {
		libexec, err = dir, copyHelper(dir)
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = remove() }()
	m.Run()
}

// copyHelper makes the scripts use folders below $RIG.
func copyHelper(to string) error {
	from := "../../../llb/rootfs" + contract.Libexec
	if err := os.CopyFS(to+"/boxhelper", os.DirFS(from+"/boxhelper")); err != nil {
		return err
	}
	moved := strings.NewReplacer("/var/tmp", "$RIG", "/workspace", "$RIG/workspace", "/usr/lib/jvm", "$RIG/jvm", "/opt/conda", "$RIG/conda",
		"/etc/ssl/certs/ca-certificates.crt", "/dev/null")
	for _, name := range []string{"helper", "trust.sh", "project-path.sh"} {
		script, err := os.ReadFile(filepath.Join(from, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(to, name), []byte(moved.Replace(string(script))), 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newRig(t *testing.T, network plan.Network) *rig {
	// t.TempDir may be too long for a socket's path.
	dir, remove, err := files.TempDir(os.TempDir(), "gw")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, remove()) })
	r := &rig{t: t, dir: dir, relayPort: freePort(t), dnsPort: freePort(t)}
	for _, name := range []string{"config", "keys", "state", "workspace"} {
		require.NoError(t, os.Mkdir(r.path(name), 0o755))
	}
	r.settings = plan.GatewaySettings{Version: plan.Version, Network: network, Relay: local(r.relayPort), Host: userHost}
	r.save()
	return r
}

var usedPorts sync.Map

// freePort is below the kernel's ephemeral range, so that no connection takes it meanwhile.
func freePort(t *testing.T) uint16 {
	for port := 20000 + os.Getpid()%100*100; port < 32000; port++ {
		if _, used := usedPorts.LoadOrStore(port, true); used {
			continue
		}
		if closeAll, err := listenForProbes([]uint16{uint16(port)}); err == nil {
			closeAll()
			return uint16(port)
		}
	}
	require.FailNow(t, "no port is free")
	return 0
}

func local(port uint16) string { return fmt.Sprint("127.0.0.1:", port) }

func (r *rig) path(names ...string) string { return filepath.Join(r.dir, filepath.Join(names...)) }

func (r *rig) write(name, content string) {
	require.NoError(r.t, files.Write(r.path(name), []byte(content), 0o600))
}

func (r *rig) save() {
	encoded, err := json.Marshal(r.settings)
	require.NoError(r.t, err)
	r.write("config/"+contract.GatewaySettings, string(encoded))
}

func (r *rig) takeKeys(keys map[string]string) {
	encoded, err := json.Marshal(keys)
	require.NoError(r.t, err)
	require.NoError(r.t, TakeKeys(r.path("keys"), bytes.NewReader(encoded)))
}

func (r *rig) options() Options {
	return Options{
		Config: r.path("config"), Keys: r.path("keys"), State: r.path("state"), Log: &r.log,
		AllowCommand: "boxbuild allow --save", HasKeeper: r.hasKeeper,
		Note: func(message string) { _, _ = fmt.Fprintln(&r.notes, message) },
		moveListeners: func(all []helper.Listener) []helper.Listener {
			for i, l := range all {
				if strings.HasPrefix(l.Address, "udp:") {
					all[i].Address = "udp:" + local(r.dnsPort)
				} else if name := map[uint32]string{1: "proxy", 2: "provider"}[l.Service]; name != "" {
					all[i].Address = r.path(name)
				}
			}
			return all
		},
	}
}

func (r *rig) startGateway() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, r.options()) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(r.t, <-ended)
	})
	r.t.Cleanup(stop)
	return stop
}

// process is a running helper.
type process struct {
	*exec.Cmd
	out      testbox.Buffer
	exitCode func() int
}

// startHelper runs a command line of package helper, with the rig's port and gate.
func (r *rig) startHelper(command []string, more ...string) *process {
	var args []string
	for _, arg := range command[1:] {
		if arg == fmt.Sprint(contract.RelayPort) {
			arg = fmt.Sprint(r.relayPort)
		} else if strings.HasPrefix(arg, "/tmp/") {
			arg = r.path("gate")
		}
		args = append(args, arg)
	}
	p := &process{Cmd: exec.Command(filepath.Join(libexec, "helper"), append(args, more...)...)}
	p.Env = []string{"RIG=" + r.dir, "PATH=" + r.path("workspace/.venv/.active") + ":/usr/bin:/bin"}
	p.Stdout, p.Stderr = &p.out, &p.out
	require.NoError(r.t, p.Start())
	p.exitCode = sync.OnceValue(func() int {
		defer time.AfterFunc(timeout, func() { _ = p.Process.Kill() }).Stop()
		_ = p.Wait()
		return p.ProcessState.ExitCode()
	})
	r.t.Cleanup(func() { p.terminate() })
	return p
}

func (p *process) terminate() int {
	_ = p.Process.Signal(syscall.SIGTERM)
	return p.exitCode()
}

// start runs both ends, and waits until the box has its network.
func (r *rig) start() (relay *process, stopGateway func()) {
	relay, stopGateway = r.startHelper(helper.AcceptGateway()), r.startGateway()
	r.awaitGate(true)
	return relay, stopGateway
}

func (r *rig) awaitGate(open bool) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return files.Exists(r.path("gate")) == open }, timeout, tick, "%s", &r.notes)
}

func (r *rig) await(text string, in fmt.Stringer) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return strings.Contains(in.String(), text) }, timeout, tick, "%q is not in %s", text, in)
}

// client is a program in the box. It trusts only the bundle that the relay had written when it started.
func (r *rig) client(service string) *http.Client {
	bundle, _ := os.ReadFile(r.path(".ca-certificates.crt"))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(bundle)
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", r.path(service)) },
		TLSClientConfig:   &tls.Config{RootCAs: trusted},
		DisableKeepAlives: true,
	}
	if service == "proxy" {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy"})
	}
	return &http.Client{Transport: transport, Timeout: timeout}
}

// request is sent each time it is printed, and prints as the status and the body.
type request struct {
	client                 *http.Client
	method, address, token string
}

func (r request) String() string {
	sent := map[string]string{"POST": "{}"}[r.method]
	req, err := http.NewRequest(r.method, r.address, strings.NewReader(sent))
	if err != nil {
		return err.Error()
	}
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func (r *rig) get(address string) request { return request{r.client("proxy"), "GET", address, ""} }

// serveAt starts a server on one address of the loopback, and returns its port. The gateway trusts one with TLS.
func (r *rig) serveAt(host string, withTLS bool, handle http.HandlerFunc) int {
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(r.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handle}}
	r.t.Cleanup(server.Close)
	if withTLS {
		server.StartTLS()
		r.write("config/"+contract.GatewayCertificates, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	} else {
		server.Start()
	}
	return listener.Addr().(*net.TCPAddr).Port
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}
