//go:build engines

// Package engines is the conformance suite: what a user does on each kind of
// host. It makes several cold builds, so `make test-engines` runs it apart from
// the other tests.
package engines

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestMain(m *testing.M) { testbox.Main(m) }

// A user has a home, the binary alone in a folder, and no other program.
type user struct {
	credential *syscall.Credential // nil for root
	binary     string
	home       string
	env        []string
}

func newUser(t *testing.T, credential *syscall.Credential, env ...string) *user {
	dir := daemons.PublicDir(t)
	u := &user{credential: credential, binary: dir + "/boxbuild", home: daemons.PublicDir(t)}
	testbox.Must(t, exec.Command("install", testbox.Binary(t), u.binary))
	u.env = append([]string{"PATH=" + dir, "HOME=" + u.home}, env...)
	for _, entry := range os.Environ() {
		// These say how the machine reaches the package registries.
		for _, prefix := range []string{"BOXBUILD_APT_", "BOXBUILD_HARNESS=", "SSL_CERT_", "PIP_INDEX_URL=", "NPM_CONFIG_REGISTRY=", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY="} {
			if strings.HasPrefix(strings.ToUpper(entry), prefix) {
				u.env = append(u.env, entry)
			}
		}
	}
	u.own(t, u.home)
	return u
}

// ordinary is a user who is not root, in the groups of the given files.
func ordinary(t *testing.T, groupsOf ...string) *syscall.Credential {
	credential := &syscall.Credential{Uid: daemons.UID, Gid: daemons.UID}
	for _, path := range groupsOf {
		info, err := os.Stat(strings.TrimPrefix(path, "unix://"))
		require.NoError(t, err)
		gid := info.Sys().(*syscall.Stat_t).Gid
		require.NotZero(t, gid, "%s belongs to no docker group", path)
		credential.Groups = append(credential.Groups, gid)
	}
	return credential
}

// uid owns the user's projects. Root works on uid 1000's, as it would under sudo.
func (u *user) uid() int {
	if u.credential == nil {
		return 1000
	}
	return int(u.credential.Uid)
}

func (u *user) own(t *testing.T, path string) {
	require.NoError(t, os.Chown(path, u.uid(), u.uid()))
}

func (u *user) project(t *testing.T, name string) string {
	dir := filepath.Join(u.home, name)
	require.NoError(t, os.Mkdir(dir, 0o755))
	u.own(t, dir)
	return dir
}

func (u *user) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), u.binary, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = filepath.Dir(u.binary), u.env, &syscall.SysProcAttr{Credential: u.credential}
	return cmd
}

func (u *user) must(t *testing.T, args ...string) string {
	t.Helper()
	return testbox.Must(t, u.command(t, args...))
}

// image is what `boxbuild image --json` tells.
type image struct {
	Ref, ConfigDigest, Digest string
	DiffIDs                   []string
	Built                     bool
	progress                  string
}

func build(t *testing.T, cmd *exec.Cmd) image {
	t.Helper()
	cmd.Args = append(cmd.Args, "--json", "--progress", "plain")
	out := testbox.Run(t, cmd)
	require.Zero(t, out.Code, out.Stderr)
	built := image{progress: out.Stderr}
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &built))
	return built
}

// requireReference compares an image with that of root's buildkitd.
func requireReference(t *testing.T, built image, builder string) {
	t.Helper()
	require.Contains(t, built.progress, "building with "+builder)
	want := build(t, testbox.Command(t, "image"))
	require.Equal(t, want.DiffIDs, built.DiffIDs)
	require.Equal(t, want.ConfigDigest, built.ConfigDigest)
	require.Equal(t, want.Ref, built.Ref)
	t.Logf("%s: %s", builder, built.ConfigDigest)
}

// atUsualSocket lets the user find a daemon with no setting but XDG_RUNTIME_DIR.
func (u *user) atUsualSocket(t *testing.T, address, name string) {
	link := filepath.Join(u.home, "run", name)
	require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o755))
	require.NoError(t, os.Symlink(strings.TrimPrefix(address, "unix://"), link))
	u.env = append(u.env, "XDG_RUNTIME_DIR="+filepath.Join(u.home, "run"))
}
