package daemons

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// Remote is a dockerd on a simulated remote machine, with its own address, name and
// sshd. SSH and TLS are the variables that select it.
type Remote struct {
	*Engine
	SSH, TLS []string
}

// StartRemote starts a Remote on which the given folders are empty.
func StartRemote(t testing.TB, unseen ...string) *Remote {
	t.Helper()
	e := newEngine(t)
	// A /30 of the range that is set aside for tests of networks.
	n := rand.IntN(1 << 14)
	near, far := net.IPv4(198, 19, byte(n>>6), byte(n<<2+1)), net.IPv4(198, 19, byte(n>>6), byte(n<<2+2))
	certs := NewCerts(t, far)
	for _, key := range []string{"host-key", "user-key"} {
		testbox.Must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", e.path(key)))
	}
	const machine = `hostname far
while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done
mkdir -p /run/sshd
/usr/sbin/sshd -f /dev/null -h "$PWD/host-key" -o AuthorizedKeysFile="$PWD/user-key.pub" \
	-o AuthenticationMethods=publickey -o StrictModes=no -o PidFile=none
shift; exec "$@"`
	e.dockerd(Tool(t, "dockerd"), "{}")
	e.argv = slices.Concat([]string{"unshare", "--uts", "sh", "-ec", machine, "sh"}, unseen, []string{"--"}, e.argv,
		[]string{"--host", "tcp://0.0.0.0:2376", "--tlsverify", "--tlscacert", certs.CA, "--tlscert", certs.ServerCert, "--tlskey", certs.ServerKey})
	e.Start()

	const cable = `ip link add "$1" type veth peer name eth0 netns "$2"
ip address add "$3/30" dev "$1"; ip link set "$1" up
nsenter --target "$2" --net sh -ec "ip address add $4/30 dev eth0; ip link set eth0 up"`
	testbox.Must(t, exec.Command("sh", "-ec", cable, "sh", fmt.Sprint("boxbuild", n), strconv.Itoa(e.process.Pid), near.String(), far.String()))

	// ssh finds ~/.ssh through /etc/passwd, so only a wrapper can give it other settings.
	wrapper := write(t, e.path("bin/ssh"), fmt.Sprintf("#!/bin/sh\nexec %s -F /dev/null -i %s -o UserKnownHostsFile=%s -o StrictHostKeyChecking=accept-new -o LogLevel=error \"$@\"\n",
		Tool(t, "ssh"), e.path("user-key"), e.path("known-hosts")))
	require.NoError(t, os.Chmod(wrapper, 0o755))
	return &Remote{
		Engine: e,
		SSH:    []string{"DOCKER_HOST=ssh://root@" + far.String() + e.path("run/engine.sock"), "PATH=" + e.path("bin") + ":" + os.Getenv("PATH")},
		TLS:    []string{"DOCKER_HOST=tcp://" + far.String() + ":2376", "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH=" + certs.Dir},
	}
}
