// Package harnesstest serves git repositories to tests, with the real git
// behind a local HTTP server that is as strict as GitHub's.
package harnesstest

import (
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository is a work tree on the branch "main", and its server.
type Repository struct {
	Dir string
	URL string
	// Server can be closed early, to take the repository out of reach.
	Server *httptest.Server

	t        testing.TB
	requests atomic.Int64
}

// New returns an empty repository. Each wrap, the first outermost, may stand
// between the client and git, to watch it or to make faults.
func New(t testing.TB, wraps ...func(http.Handler) http.Handler) *Repository {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	root := t.TempDir()
	r := &Repository{t: t, Dir: filepath.Join(root, repositoryPath)}
	require.NoError(t, os.Mkdir(r.Dir, 0o755))
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Git("config", "uploadpack.allowReachableSHA1InWant", "true")

	var handler http.Handler = &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	for i := len(wraps) - 1; i >= 0; i-- {
		handler = wraps[i](handler)
	}
	handler = likeGitHub(handler)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(r.Server.Close)
	r.URL = r.Server.URL + repositoryPath
	return r
}

// Requests counts the requests so far.
func (r *Repository) Requests() int { return int(r.requests.Load()) }

// Commit writes files, executable if they start with "#!", commits the whole
// work tree and returns the full id.
func (r *Repository) Commit(files map[string]string) string {
	r.t.Helper()
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		path := filepath.Join(r.Dir, name)
		require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(r.t, os.WriteFile(path, []byte(content), mode))
	}
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message=Change the harness")
	return r.Git("rev-parse", "HEAD")
}

// Git runs git in the work tree. Author and dates are fixed, so the same
// history always has the same ids.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = r.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		cmd.Env = append(cmd.Env, "GIT_"+role+"_NAME=test", "GIT_"+role+"_EMAIL=test@example.invalid", "GIT_"+role+"_DATE=1700000000 +0000")
	}
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "git %v: %s", args, out)
	return strings.TrimSpace(string(out))
}
