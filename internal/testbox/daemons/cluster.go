package daemons

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"boxbuild/internal/testbox"
)

// Cluster is a real kube-apiserver with its etcd, on loopback.
type Cluster struct {
	*Daemon
	address, config string
	certs           Certs
}

const serviceRange = "198.18.255.0/24"

// StartCluster starts one whose namespace "default" enforces the restricted Pod Security level.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	certs, address := NewCerts(t), FreeAddress(t)
	c := &Cluster{Daemon: newDaemon(t), address: address, certs: certs}
	_, port, _ := net.SplitHostPort(address)
	token := filepath.Base(c.Dir) + "-token"
	c.config = write(t, c.path("kubeconfig"), fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
`, address, certs.CA, token))
	write(t, c.path("tokens.csv"), token+",admin,1,system:masters\n")
	const servers = `etcd --unsafe-no-fsync --log-level error --listen-client-urls "$1" --advertise-client-urls "$1" --listen-peer-urls "$2" &
exec kube-apiserver --etcd-servers "$1" --bind-address 127.0.0.1 --secure-port "$3" --tls-cert-file "$4" --tls-private-key-file "$5" \
	--token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range "$8" --advertise-address 198.18.254.1 \
	--service-account-issuer test --service-account-key-file "$4" --service-account-signing-key-file "$5" \
	--kubelet-preferred-address-types InternalIP --kubelet-client-certificate "$6" --kubelet-client-key "$7"`
	c.env = []string{"PATH=" + kubernetesTools(t) + ":" + os.Getenv("PATH")}
	c.argv = []string{"sh", "-ec", servers, "sh", "http://" + FreeAddress(t), "http://" + FreeAddress(t), port, certs.ServerCert, certs.ServerKey, certs.ClientCert, certs.ClientKey, serviceRange}
	c.ready = func(context.Context) error { return c.Kubectl("get", "namespace", "default").Run() }
	c.Start()
	t.Cleanup(c.Kill)
	testbox.Must(t, c.Kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"))
	testbox.Must(t, c.Kubectl("create", "serviceaccount", "default"))
	return c
}

func kubernetesTools(t testing.TB) string {
	return filepath.Join(testbox.Root(t), ".tools", "kubernetes", "bin")
}

// Env has the variables with which a program's own kubectl reaches the cluster.
func (c *Cluster) Env() []string {
	return append([]string{"KUBECONFIG=" + c.config, "KUBECACHEDIR=" + c.path("kubectl")}, c.env...)
}

// Kubectl prepares a command of the cluster's administrator.
func (c *Cluster) Kubectl(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(kubernetesTools(c.t), "kubectl"), append([]string{"--kubeconfig", c.config, "--cache-dir", c.path("kubectl")}, args...)...)
}
