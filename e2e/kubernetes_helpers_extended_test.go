//go:build extended && linux

package e2e

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

const podTimeout = 3 * time.Minute

// A clusterTeam has a cluster, and a registry that the cluster pulls from.
type clusterTeam struct {
	serviceTeam
	registry *daemons.Registry
	cluster  *daemons.Cluster
	node     *daemons.Node
	// certs serve every name that serve is given. The team's machines trust them.
	certs daemons.Certs
}

func newClusterTeam(t *testing.T, names ...string) clusterTeam {
	k := clusterTeam{registry: daemons.StartRegistry(t), cluster: daemons.StartCluster(t), certs: daemons.NewCertsFor(t, names)}
	k.node = k.cluster.AddNode(t, k.registry)
	k.t = t
	k.kubectl("create", "secret", "docker-registry", "login", "--from-file", ".dockerconfigjson="+k.registry.DockerConfig+"/config.json")
	return k
}

// withProject returns the team in a new repository, whose box is pushed.
func (k clusterTeam) withProject(t *testing.T, settings string) clusterTeam {
	// With the default weight, the scheduler would fit one box on each processor.
	k.serviceTeam = newServiceTeam(t, "image.registry = '"+k.registry.Host+"/team/box'\nrun.cpu-shares = 10\n"+settings)
	k.env = slices.Concat(k.env, k.cluster.Env(), []string{
		"DOCKER_CONFIG=" + k.registry.DockerConfig,
		"GIT_CONFIG_GLOBAL=" + hostFile(t, "[safe]\ndirectory = *\n[user]\nname = test\nemail = test@example.invalid\n"),
	})
	k.must("pins", "update")
	k.must("image", "--push")
	k.sh("git init -q; git add .; git commit -qm first")
	// The build needed this machine's own authorities.
	k.env = append(k.env, "SSL_CERT_FILE="+k.certs.CA)
	return k
}

func (k clusterTeam) sh(script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = k.dir, append(os.Environ(), k.env...)
	return testbox.Must(k.t, cmd)
}

func (k clusterTeam) kubectl(args ...string) string {
	k.t.Helper()
	return testbox.Must(k.t, k.cluster.Kubectl(args...))
}

func (k clusterTeam) apply(manifests string) {
	k.t.Helper()
	cmd := k.cluster.Kubectl("apply", "-f", "-")
	cmd.Stdin = strings.NewReader(manifests)
	testbox.Must(k.t, cmd)
}

// serve returns the NAME:PORT of a new server with TLS, and the ADDRESS:PORT behind it.
func (k clusterTeam) serve(name string, handler http.Handler) (site, address string) {
	pair, err := tls.LoadX509KeyPair(k.certs.ServerCert, k.certs.ServerKey)
	require.NoError(k.t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	k.t.Cleanup(server.Close)
	port := k.node.Expose(k.t, server.Listener.Addr().String())
	return name + ":" + port, k.node.Host + ":" + port
}

// A pod is an exported box.
type pod struct {
	clusterTeam
	name, manifests string
}

// start applies a box's Secrets and manifests. Its Pods last as long as the test.
func (k clusterTeam) start(name string, flags []string, command ...string) pod {
	k.t.Helper()
	if !slices.Contains(flags, "--clone") {
		flags = append([]string{"--name", name}, flags...)
	}
	flags = append([]string{"--pull-secret", "login"}, flags...)
	p := pod{k, name, k.must(slices.Concat([]string{"export", "kubernetes"}, flags, command)...)}
	k.t.Cleanup(func() {
		if k.t.Failed() {
			for _, verb := range [][]string{{"describe", "pods"}, {"logs", "--all-containers", "--prefix", "--ignore-errors", "--tail", "40"}} {
				out, _ := k.cluster.Kubectl(append(verb, "-l", p.selector())...).CombinedOutput()
				k.t.Logf("%s", out)
			}
		}
		k.kubectl("delete", "pods", "--wait=false", "-l", p.selector())
	})
	k.apply(k.must(append([]string{"export", "secret"}, flags...)...))
	k.apply(p.manifests)
	return p
}

func (p pod) selector() string { return "app.kubernetes.io/instance=" + p.name }

func (p pod) gateway() pod {
	p.name += "-gateway"
	return p
}

func (p pod) get(path string) string { return p.kubectl("get", "pod", p.name, "-o", "jsonpath="+path) }

// leaves waits until the Pod is in none of these phases, and returns the next.
func (p pod) leaves(phases ...string) (phase string) {
	p.t.Helper()
	for deadline := time.Now().Add(podTimeout); time.Now().Before(deadline); time.Sleep(500 * time.Millisecond) {
		if phase = p.get("{.status.phase}"); !slices.Contains(phases, phase) {
			break
		}
	}
	return phase
}

func (p pod) running() pod {
	p.t.Helper()
	require.Equal(p.t, "Running", p.leaves("Pending"))
	return p
}

// exec runs a script in the box, as a user of 'kubectl exec' would.
func (p pod) exec(script string) string {
	p.t.Helper()
	return p.kubectl("exec", p.name, "--", contract.Entrypoint, "sh", "-c", script)
}

// prints waits until a script prints this, since a cluster applies Services and policies in its own time.
func (p pod) prints(want, script string) {
	p.t.Helper()
	got := p.exec(script)
	for deadline := time.Now().Add(time.Minute); got != want && time.Now().Before(deadline); got = p.exec(script) {
		time.Sleep(500 * time.Millisecond)
	}
	assert.Equal(p.t, want, got, script)
}

// connects prints, for each HOST:PORT, whether a client that knows of no proxy gets a connection.
func connects(addresses ...string) string {
	return `for to in ` + strings.Join(addresses, " ") + `; do timeout 3 bash -c "</dev/tcp/${to%:*}/${to#*:}" 2>/dev/null && echo open || echo closed; done | xargs`
}

// process returns the folder in /proc of the Pod's first container's first process.
func (p pod) process() string {
	_, id, _ := strings.Cut(p.get("{.status.containerStatuses[0].containerID}"), "://")
	groups, err := filepath.Glob("/proc/[0-9]*/cgroup")
	require.NoError(p.t, err)
	for _, file := range groups {
		if group, _ := os.ReadFile(file); id != "" && strings.Contains(string(group), id) {
			return filepath.Dir(file)
		}
	}
	p.t.Fatalf("no process is in the container %q of %s", id, p.name)
	return ""
}
