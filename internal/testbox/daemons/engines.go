//go:build engines

package daemons

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// engines is where scripts/engines.sh unpacks them.
const engines = "/var/cache/boxbuild-engines"

// UID is the ordinary user of the rootless daemons. It has an account only in
// their mount namespaces, so the machine's own files are never changed.
const UID = 1234

// StartNewDocker starts Debian testing's Docker with the containerd image store.
func StartNewDocker(t testing.TB) *Engine {
	t.Helper()
	e := newEngine(t)
	e.env = []string{"PATH=" + newDockerPath(t)}
	e.dockerd("dockerd", `{"features": {"containerd-snapshotter": true}}`)
	e.Start()
	return e
}

func newDockerPath(t testing.TB) string {
	t.Helper()
	root := engines + "/docker/usr"
	require.DirExists(t, root, "'make test-engines' unpacks it")
	return root + "/sbin:" + root + "/bin:" + os.Getenv("PATH")
}

// runcWithoutSys does to a container with the host's network what rootless Docker has done since
// 29.5, in its removeSysfs. containerd runs it in the container's bundle.
const runcWithoutSys = `#!/usr/bin/python3
import json, os, pathlib, sys
if "create" in sys.argv:
    config = pathlib.Path("config.json")
    spec = json.loads(config.read_text())
    if all(ns["type"] != "network" or "path" in ns for ns in spec["linux"]["namespaces"]):
        spec["mounts"] = [m for m in spec["mounts"] if not m["destination"].startswith("/sys")]
        config.write_text(json.dumps(spec))
os.execvp("runc", sys.argv)
`

// StartRootlessDocker starts Debian testing's Docker as [UID], with the classic store. Unless
// sys is set, it gives a container with the host's network no /sys, as newer versions do.
func StartRootlessDocker(t testing.TB, sys bool) *Engine {
	t.Helper()
	e := newEngine(t)
	e.env = []string{"PATH=" + newDockerPath(t)}
	e.argv = []string{
		Tool(t, "rootlesskit"), "--net=slirp4netns", "--copy-up=/etc", "--copy-up=/run", "--propagation=rslave",
		"sh", "-ec", `rm -f /run/docker /run/containerd /run/xtables.lock; exec "$@"`, "sh",
		"dockerd", "--host", e.Host, "--data-root", e.path("home/data"),
		"--config-file", write(t, e.path("daemon.json"), `{"features": {"containerd-snapshotter": false}}`),
	}
	if !sys {
		require.NoError(t, os.WriteFile(e.path("runc"), []byte(runcWithoutSys), 0o755))
		e.argv = append(e.argv, "--add-runtime", "without-sys="+e.path("runc"), "--default-runtime", "without-sys")
	}
	e.asUser()
	e.Start()
	return e
}

// StartPodman starts Podman's API service, as root or as [UID].
func StartPodman(t testing.TB, rootless bool) *Engine {
	t.Helper()
	e := newEngine(t)
	prefix := engines + "/podman"
	require.DirExists(t, prefix, "'make test-engines' installs it")

	write(t, e.path("home/.config/containers/policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	// Docker needs no setting to reach a registry on loopback over plain HTTP.
	write(t, e.path("home/.config/containers/registries.conf"), "[[registry]]\nlocation = '127.0.0.1'\ninsecure = true\n")
	e.env = []string{
		"PATH=" + prefix + "/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + e.path("home"), "XDG_CONFIG_HOME=" + e.path("home/.config"),
		"CONTAINERS_CONF=" + write(t, e.path("containers.conf"), fmt.Sprintf(`
[containers]
init_path = %q
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
conmon_path = ["%[2]s/bin/conmon"]
helper_binaries_dir = ["%[2]s/bin", "%[2]s/lib/podman", "%[2]s/libexec/podman", "/usr/bin"]
[network]
network_backend = "netavark"
network_config_dir = %[3]q
default_rootless_network_cmd = "slirp4netns"
`, Tool(t, "catatonit"), prefix, e.path("home/networks"))),
	}
	e.argv = []string{
		"podman", "--root", e.path("home/data"), "--runroot", e.path("run/containers"), "--tmpdir", e.path("run/tmp"),
		"system", "service", "--time", "0", e.Host,
	}
	if rootless {
		e.asUser()
	}
	e.argv = append([]string{"sh", "-ec", `ip link set lo up; exec "$@"`, "sh"}, e.argv...)
	e.Start()
	return e
}

// StartRootlessBuildkit starts buildkitd as [UID], under rootlesskit.
func StartRootlessBuildkit(t testing.TB) *Buildkit {
	t.Helper()
	return startRootless(t)
}

// StartArm64Buildkit starts a rootless buildkitd that runs arm64 programs under
// qemu. A user namespace has a binfmt_misc of its own (since Linux 6.7), so the
// machine's is not touched.
func StartArm64Buildkit(t testing.TB) *Buildkit {
	t.Helper()
	const (
		magic = `\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00`
		mask  = `\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff`
		rule  = ":aarch64:M::" + magic + ":" + mask + ":" + engines + "/qemu/usr/bin/qemu-aarch64:FP"
	)
	return startRootless(t, "sh", "-ec",
		`mount -t binfmt_misc none /proc/sys/fs/binfmt_misc; printf %s "$0" >/proc/sys/fs/binfmt_misc/register; exec "$@"`, rule)
}

func startRootless(t testing.TB, inside ...string) *Buildkit {
	t.Helper()
	b := newBuildkit(t)
	program, err := os.ReadFile(b.argv[0])
	require.NoError(t, err)
	// The user may not be able to enter the checkout.
	b.argv[0] = b.path("buildkitd")
	require.NoError(t, os.WriteFile(b.argv[0], program, 0o755))
	b.argv = slices.Concat([]string{Tool(t, "rootlesskit")}, inside, b.argv)
	b.asUser()
	b.Start()
	return b
}

// asUser gives the daemon what a login on an ordinary machine has: an account,
// subordinate ids, a runtime folder and a tun device of the usual mode.
func (d *Daemon) asUser() {
	const login = `
mkdir -p home etc/upper etc/work
mount -t overlay -o lowerdir=/etc,upperdir=etc/upper,workdir=etc/work none /etc
echo "tester:x:$0:$0::$PWD/home:/bin/sh" >>/etc/passwd
echo "tester:x:$0:" >>/etc/group
echo tester:200000:65536 | tee /etc/subuid >/etc/subgid
mount -t tmpfs none /dev/net
mknod -m 666 /dev/net/tun c 10 200
chown "$0:$0" . run
chown -R "$0:$0" home
exec setpriv --reuid "$0" --regid "$0" --clear-groups "$@"`
	d.env = append(d.env, "USER=tester", "HOME="+d.path("home"), "XDG_RUNTIME_DIR="+d.path("run"))
	d.argv = slices.Concat([]string{"sh", "-ec", login, strconv.Itoa(UID)}, d.argv)
}
