package e2e

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

const forgeToken = "token-that-stays-outside-7d41"

// A forge serves public.git, other.git and private.git over TLS. The last, and any push, needs the token.
type forge struct {
	gitHost
	// host is its name in a box.
	host string
	env  []string
}

func newForge(t *testing.T) forge {
	h := newGitHost(t)
	h.sh(`repo "$OUTSIDE/source"; for name in public other private; do git clone -q --bare "$OUTSIDE/source" "$OUTSIDE/$name.git"; done`)
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + h.outside, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=box"}}
	server, ca := egressTLSServer(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != forgeToken && regexp.MustCompile("receive-pack|private").MatchString(req.RequestURI) {
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	return forge{h, egressName(server.Listener), []string{
		"SSL_CERT_FILE=" + ca, "XDG_STATE_HOME=" + t.TempDir(), "GIT_CONFIG_GLOBAL=" + h.outside + "/gitconfig", "FORGE_TOKEN=" + forgeToken,
	}}
}

func (f forge) url(name string) string { return "https://" + f.host + "/" + name + ".git" }

func (f forge) run(script string, flags ...string) testbox.Outcome {
	cmd := f.box(script, flags...)
	cmd.Env = append(cmd.Env, f.env...)
	return testbox.Run(f.t, cmd)
}

func (f forge) must(script string, flags ...string) testbox.Outcome {
	f.t.Helper()
	out := f.run(script, flags...)
	require.Zero(f.t, out.Code, "%s\n%s", script, out.Stderr)
	return out
}

func TestABoxFetchesFromTheProjectsRemotesAndCannotPush(t *testing.T) {
	t.Parallel()
	f := newForge(t)
	f.sh("repo .; git remote add origin " + f.url("public") + `
		git remote add short git@forge.example:public.git; git config --global url.https://` + f.host + "/.insteadOf git@forge.example:")
	config := f.sh("cat .git/config")
	assert.Empty(t, f.must("git fetch -q origin && git fetch -q short").Stderr)
	assert.Len(t, strings.Fields(f.sh("git for-each-ref --format='%(refname)' 'refs/remotes/*/m*'")), 2)
	assert.Equal(t, config, f.sh("cat .git/config"))

	assert.Contains(t, f.must("! git push origin HEAD:refs/heads/box").Stderr, "--secret")
	f.must("! git ls-remote " + f.url("other"))
	assert.Empty(t, f.sh(`git -C "$OUTSIDE/public.git" branch --list box`))
}

func TestGitPushesWithASecretThatTheBoxNeverHas(t *testing.T) {
	t.Parallel()
	f := newForge(t)
	f.sh("repo .; git remote add origin " + f.url("private"))
	for _, network := range []string{"allowlist", "open"} {
		// The pattern does not match itself, in this script's command line.
		f.must(`git fetch -q origin && git push -q origin HEAD:refs/heads/`+network+` || exit
			! grep -rasl 'token-that-stays-outsid[e]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline /tmp /var/tmp /mnt /etc /run /home /workspace | grep .`,
			"--network", network, "--secret", "FORGE_TOKEN="+f.host)
		assert.Equal(t, f.sh("git rev-parse HEAD"), f.sh(`git -C "$OUTSIDE/private.git" rev-parse `+network))
	}
}

func TestABoxCannotAdmitARemoteByAddingIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, box string
		flags       []string
	}{
		"git init":       {box: "repo .; "},
		"--writable-git": {before: "repo .", flags: []string{"--writable-git"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newForge(t)
			f.sh(c.before)
			f.must(c.box+"git remote add planted "+f.url("other"), c.flags...)
			f.sh("git remote add origin " + f.url("public"))

			const script = "git fetch -q origin && ! git fetch -q planted"
			told := regexp.MustCompile(`may have added it.*: boxbuild allow --save '(.*)' '(.*)'`)
			entries := told.FindStringSubmatch(f.must(script).Stderr)
			require.NotNil(t, entries)
			assert.NotRegexp(t, told, f.must(script).Stderr)
			f.must("git fetch -q planted", "--allow", entries[1], "--allow", entries[2])
		})
	}
}
