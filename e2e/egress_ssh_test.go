package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// startSSHD serves the current user, with one key, at an address
// of the host. Each connection gets an sshd in inetd mode, so there is
// no daemon to wait for or to leave behind. It returns the box's HOST:PORT.
func startSSHD(t *testing.T, address, publicKey string) string {
	dir := t.TempDir()
	const sshd = "/usr/sbin/sshd"
	require.FileExists(t, sshd, "install openssh-server")
	if os.Geteuid() == 0 {
		require.NoError(t, os.MkdirAll("/run/sshd", 0o755)) // As root, it insists on this folder.
	}
	hostKey := filepath.Join(dir, "host_key")
	testbox.Must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", hostKey))

	listener := serveTCP(t, address, func(conn net.Conn) {
		if socket, err := conn.(*net.TCPConn).File(); err == nil {
			session := exec.CommandContext(t.Context(), sshd, "-i", "-f", os.DevNull, "-h", hostKey, "-E", filepath.Join(dir, "log"),
				"-o", "AuthorizedKeysFile="+publicKey, "-o", "AuthenticationMethods=publickey", "-o", "StrictModes=no")
			session.Stdin, session.Stdout = socket, socket
			_ = session.Run()
			_ = socket.Close()
		}
	})
	return egressName(listener)
}

func TestEgressGitPushWithTheHostsSSHAgent(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	dir, err := os.MkdirTemp("", "ssh") // Short enough for a socket's path.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	key, socket, repo := filepath.Join(dir, "key"), filepath.Join(dir, "agent"), filepath.Join(dir, "repo.git")
	testbox.Must(t, exec.Command("git", "init", "--quiet", "--bare", repo))
	testbox.Must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key))

	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	require.NoError(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	require.Eventually(t, func() bool {
		add := exec.Command("ssh-add", key)
		add.Env = []string{"SSH_AUTH_SOCK=" + socket}
		return add.Run() == nil
	}, time.Minute, 20*time.Millisecond)
	require.NoError(t, os.Remove(key), "only the agent has the key")

	me, err := user.Current()
	require.NoError(t, err)
	onBridge, onLoopback := startSSHD(t, testbox.BridgeAddress(), key+".pub"), startSSHD(t, "127.0.0.1", key+".pub")
	workspace := testbox.Workspace(t)
	push := func(server string, flags ...string) map[string]string {
		remote := fmt.Sprintf("ssh://%s@%s%s", me.Username, server, repo)
		// The uid is one that the image does not know and that does not own the agent.
		cmd := runIn(t, workspace, append(flags, "--user", "1234:1234", "-e", "REMOTE="+remote)...)
		cmd.Env = append(cmd.Env, "SSH_AUTH_SOCK="+socket)
		return runReport(t, cmd, `
			cd /tmp && git init -q repo && cd repo && git -c user.name=a -c user.email=a@a.example commit -q --allow-empty -m pushed
			ssh-add -D 2>/dev/null && echo keys=deleted
			echo push=$(git push "$REMOTE" HEAD:refs/heads/box-${BOXBUILD_NETWORK-open} 2>&1 | grep -o -e 'Permission denied' -e 'Connection refused' -e 'new branch')`)
	}
	assert.Equal(t, map[string]string{"push": "Permission denied"}, push(onLoopback, "--allow", onLoopback))
	assert.Equal(t, map[string]string{"push": "Connection refused"}, push(onLoopback, "--ssh-agent"))
	assert.Equal(t, map[string]string{"push": "new branch"}, push(onLoopback, "--allow", onLoopback, "--ssh-agent"))
	assert.Equal(t, map[string]string{"push": "new branch"}, push(onBridge, "--network", "open", "--ssh-agent"))
	assert.Equal(t, "pushed", testbox.Must(t, exec.Command("git", "-C", repo, "log", "--format=%s", "box-allowlist")))
}
