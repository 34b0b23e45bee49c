package daemons

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// Registry is the reference container registry on loopback, over plain HTTP.
// It demands a password for every request.
type Registry struct {
	*Daemon
	Host           string // 127.0.0.1:PORT, the first part of an image's name
	User, Password string
	// DockerConfig is for DOCKER_CONFIG: a folder as `docker login` leaves it.
	DockerConfig string
}

// StartRegistry starts an empty registry.
func StartRegistry(t testing.TB) *Registry {
	t.Helper()
	r := &Registry{Daemon: newDaemon(t), Host: FreeAddress(t), User: "tester", Password: rand.Text()}
	hash, err := bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost)
	require.NoError(t, err)
	r.argv = []string{Tool(t, "docker-registry"), "serve", write(t, r.path("config.yml"), fmt.Sprintf(`
version: 0.1
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q}
auth: {htpasswd: {realm: test, path: %q}}
`, r.path("data"), r.Host, write(t, r.path("htpasswd"), r.User+":"+string(hash)+"\n")))}
	r.ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	r.DockerConfig = r.Login(r.Password)
	r.Start()
	return r
}

// Login returns a folder for DOCKER_CONFIG that holds the given password.
func (r *Registry) Login(password string) string {
	r.t.Helper()
	dir := PublicDir(r.t)
	auth := base64.StdEncoding.EncodeToString([]byte(r.User + ":" + password))
	write(r.t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, auth))
	return dir
}
