package daemons

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// node sees copies of the kernel settings that a kubelet would change on the whole machine.
const node = `for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	echo 0 >"run/${setting##*/}"; mount --bind "run/${setting##*/}" /proc/sys/$setting
done
for folder in /run /var/log /var/lib; do mount -t tmpfs none $folder; done
mount --make-rshared /
containerd --config containerd.toml &
until ctr version >/dev/null 2>&1; do sleep 0.1; done
ctr --namespace k8s.io images import pause-image.tar
kube-controller-manager --kubeconfig "$1" --secure-port 0 --leader-elect=false --kube-api-qps 200 --controllers \
	persistentvolume-binder-controller,persistentvolumeclaim-protection-controller,node-lifecycle-controller,endpointslice-controller,garbage-collector-controller &
kube-scheduler --kubeconfig "$1" --secure-port 0 --leader-elect=false &
kube-proxy --kubeconfig "$1" --hostname-override node --oom-score-adj 0 --conntrack-max-per-core 0 &
"$3" -conf Corefile &
exec kubelet --kubeconfig "$1" --config kubelet.yaml --root-dir "$PWD/kubelet" --hostname-override node --node-ip "$2"`

// volumes is how many claims a node can bind. A volume is not used again.
const volumes = 48

// Node is a real kubelet on containerd, with kube-proxy, CoreDNS, and the controllers that place a
// Pod, bind its claims, fill its Services and delete what has lost its owner. It has a network namespace of
// its own, whose only route leads to Host. NetworkPolicies are ignored until [Node.EnforcePolicies].
type Node struct {
	*Daemon
	// Host is this machine as Pods see it. The cluster's DNS gives it for every name under ".test".
	Host string
	// Address is the node's own, where the cluster's DNS listens.
	Address string

	cluster *Cluster
}

// AddNode starts the cluster's node, which can pull from the registry by the name that it has here.
func (c *Cluster) AddNode(t testing.TB, registry *Registry) *Node {
	t.Helper()
	network, cable := startNetwork(t)
	network.Lend(c.address)
	network.Lend(registry.Host)
	d := newDaemon(t)
	n := &Node{Daemon: d, Host: cable.near.String(), Address: cable.far.String(), cluster: c}
	write(t, d.path("containerd.toml"), fmt.Sprintf(`version = 2
root = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = %q }
`, d.path("containerd"), d.path("cni")))
	write(t, d.path("cni/pods.conf"), `{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipMasq": true,
"ipam": {"type": "host-local", "subnet": "198.18.253.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}`)
	write(t, d.path("Corefile"), fmt.Sprintf(`cluster.local {
	kubernetes {
		kubeconfig %s test
	}
}
. {
	template IN A test {
		answer "{{ .Name }} 60 IN A %s"
	}
	template ANY ANY test {
		rcode NOERROR
	}
	template ANY ANY {
		rcode NXDOMAIN
	}
}
`, c.config, n.Host))
	write(t, d.path("kubelet.yaml"), fmt.Sprintf(`
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [%s]
clusterDomain: cluster.local
resolvConf: ""
healthzPort: 0
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: %q}}
authorization: {mode: AlwaysAllow}
oomScoreAdj: 0
failSwapOn: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {}
featureGates: {KubeletInUserNamespace: true}
`, n.Address, c.certs.CA))
	pause := BusyboxImage(t, v1.Config{Entrypoint: []string{"/busybox", "sleep", "1d"}})
	require.NoError(t, tarball.WriteToFile(d.path("pause-image.tar"), name.MustParseReference("localhost/pause:1"), pause))
	d.env, d.networkOf = c.env, network
	d.argv = []string{"sh", "-ec", node, "sh", c.config, n.Address, filepath.Join(testbox.Root(t), ".tools", "coredns", "bin", "coredns")}
	d.ready = func(context.Context) error {
		return c.Kubectl("wait", "--for", "condition=Ready", "node/node").Run()
	}
	d.Start()
	t.Cleanup(d.Kill)

	var manifests string
	for i := range volumes {
		folder := d.path(fmt.Sprint("volume", i))
		require.NoError(t, os.Mkdir(folder, 0o755))
		manifests += fmt.Sprintf(`---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
`, filepath.Base(folder), folder)
	}
	testbox.Must(t, c.Kubectl("create", "-f", write(t, d.path("volumes.yaml"), manifests)))
	return n
}

// Expose lets Pods reach a server on this machine's loopback, at the returned port of Host.
func (n *Node) Expose(t testing.TB, address string) (port string) {
	t.Helper()
	listener, err := net.Listen("tcp", n.Host+":0")
	require.NoError(t, err)
	forwardAll(t, listener, address)
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// EnforcePolicies starts kube-router's policy controller, for the rest of the node's life. As on a
// real cluster, it filters a new Pod only once the kubelet has reported that Pod's address.
func (n *Node) EnforcePolicies() {
	n.t.Helper()
	d := newDaemon(n.t)
	d.networkOf = n.networkOf
	d.argv = []string{Tool(n.t, "kube-router"), "--kubeconfig", n.cluster.config, "--hostname-override", "node",
		"--run-router=false", "--run-service-proxy=false", "--service-cluster-ip-range", serviceRange}
	d.ready = func(context.Context) error {
		return n.inNetwork("iptables", "--list-rules", "KUBE-NWPLCY-DEFAULT").Run()
	}
	d.Start()
	n.t.Cleanup(d.Kill)
}

// BusyboxImage has one file, /busybox.
func BusyboxImage(t testing.TB, config v1.Config) v1.Image {
	t.Helper()
	busybox, err := os.ReadFile(Tool(t, "busybox"))
	require.NoError(t, err)
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	require.NoError(t, errors.Join(w.AddFS(fstest.MapFS{"busybox": {Data: busybox, Mode: 0o755}}), w.Close()))
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(files.Bytes(), types.DockerUncompressedLayer))
	require.NoError(t, err)
	return image
}
