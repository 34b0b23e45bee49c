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
kube-controller-manager --kubeconfig "$1" --secure-port 0 --leader-elect=false --controllers persistentvolume-binder-controller,node-lifecycle-controller &
kube-scheduler --kubeconfig "$1" --secure-port 0 --leader-elect=false &
exec kubelet --kubeconfig "$1" --config kubelet.yaml --root-dir "$PWD/kubelet" --hostname-override localhost`

// AddNode adds a real kubelet on containerd, with the controllers that place a Pod and bind
// its claims. Its network plugin enforces no policy.
func (c *Cluster) AddNode(t testing.TB, volumes int) {
	t.Helper()
	d := newDaemon(t)
	_, port, _ := net.SplitHostPort(FreeAddress(t))
	write(t, d.path("containerd.toml"), fmt.Sprintf(`version = 2
root = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = %q }
`, d.path("containerd"), d.path("cni")))
	write(t, d.path("cni/pods.conf"), `{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "198.18.253.0/24"}}`)
	write(t, d.path("kubelet.yaml"), fmt.Sprintf(`
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
port: %s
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
`, port, c.certs.CA))
	writePauseImage(t, d.path("pause-image.tar"))
	d.env = c.env
	d.argv = []string{"sh", "-ec", node, "sh", c.config}
	d.ready = func(context.Context) error {
		return c.Kubectl("wait", "--for", "condition=Ready", "node/localhost").Run()
	}
	d.Start()
	t.Cleanup(d.Kill)

	for i := range volumes {
		folder := d.path(fmt.Sprint("volume", i))
		require.NoError(t, os.Mkdir(folder, 0o755))
		testbox.Must(t, c.Kubectl("apply", "-f", write(t, folder+".yaml", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
`, filepath.Base(folder), folder))))
	}
}

// writePauseImage makes the image that holds a Pod's namespaces.
func writePauseImage(t testing.TB, file string) {
	busybox, err := os.ReadFile(Tool(t, "busybox"))
	require.NoError(t, err)
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	require.NoError(t, errors.Join(w.AddFS(fstest.MapFS{"sleep": {Data: busybox, Mode: 0o755}}), w.Close()))
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/sleep", "1d"}},
	})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(files.Bytes(), types.DockerUncompressedLayer))
	require.NoError(t, err)
	require.NoError(t, tarball.WriteToFile(file, name.MustParseReference("localhost/pause:1"), image))
}
