package daemons

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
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
	cable := newCable()
	far := cable.far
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
	cable.plugInto(e.Daemon)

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
