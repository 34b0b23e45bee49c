package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/pins"
)

func fetcher(t *testing.T, dir string, offline bool) *fetch.Fetcher {
	f, err := fetch.New(fetch.Options{Dir: dir, Sources: &sources.Sources{}, Offline: offline})
	require.NoError(t, err)
	return f
}

func pinned(t *testing.T, repository, commit string) *Source {
	source, err := selected(t, "pinned", pins.Harness{Kind: pins.HarnessPinned, Repository: repository, Commit: commit})
	require.NoError(t, err)
	return source
}

// history has an older commit that no ref points at, with all that git's tree
// format is particular about.
func history(t *testing.T, wraps ...func(http.Handler) http.Handler) (r *harnesstest.Repository, old, tip string) {
	r = harnesstest.New(t, wraps...)
	require.NoError(t, os.Symlink("a/b", filepath.Join(r.Dir, "link")))
	old = r.Commit(contents{"install.sh": "#!/bin/bash\n", "a/b": "old", "a.b": "", "a0": "", "ü/" + strings.Repeat("long", 40): "x"})
	return r, old, r.Commit(contents{"a/b": "new"})
}

// onPost lets a test see or answer the requests for packs.
func onPost(answer func(w http.ResponseWriter, wants string) (done bool)) func(http.Handler) http.Handler {
	var mu sync.Mutex
	return func(git http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			wants, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(wants))
			if r.Method != http.MethodPost || !answer(w, string(wants)) {
				git.ServeHTTP(w, r)
			}
		})
	}
}

func TestPinnedCommit(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 10)
	r, old, _ := history(t, onPost(func(_ http.ResponseWriter, wants string) bool {
		asked <- wants
		return false
	}))
	source, cache := pinned(t, r.URL, old), t.TempDir()
	assert.Equal(t, pins.Harness{Kind: pins.HarnessPinned, Repository: r.URL, Commit: old}, source.Pin)
	assert.Zero(t, r.Requests())

	archive, err := source.Archive(t.Context(), fetcher(t, cache, false))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"644 commit " + r.Git("cat-file", "commit", old) + "\n",
		"755 tree/ ", "644 tree/a.b ", "755 tree/a/ ", "644 tree/a/b old", "644 tree/a0 ",
		"755 tree/install.sh #!/bin/bash\n", "777 tree/link a/b", "755 tree/ü/ ", "644 tree/ü/" + strings.Repeat("long", 40) + " x",
	}, members(t, archive))
	require.Len(t, asked, 1)
	assert.Regexp(t, "(?s)want "+old+".*deepen 1", <-asked)

	// A copy that differs from the commit in any way is never used.
	path := filepath.Join(cache, "downloads/v1/git", old)
	for name, spoil := range map[string]func(*tree){
		"content": func(t *tree) { t.entries[0].data = []byte("planted") },
		"mode":    func(t *tree) { t.entries[0].mode = fileMode(true) },
		"missing": func(t *tree) { t.entries = t.entries[1:] },
		"extra":   func(t *tree) { t.entries = append(t.entries, entry{path: "extra", mode: fileMode(false)}) },
		"commit":  func(t *tree) { t.commit = append(t.commit, '\n') },
	} {
		spoiled, err := unpack(bytes.NewReader(archive))
		require.NoError(t, err)
		spoil(spoiled)
		data, err := spoiled.pack()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data, 0o644))
		_, err = source.Archive(t.Context(), fetcher(t, cache, true))
		assert.ErrorContains(t, err, "no intact copy", name)
	}
	again, err := source.Archive(t.Context(), fetcher(t, cache, false))
	require.NoError(t, err)
	assert.Equal(t, archive, again)
	assert.Equal(t, fetch.OK, upstream(t, source, fetcher(t, cache, false)))

	r.Server.Close()
	again, err = source.Archive(t.Context(), fetcher(t, cache, true))
	require.NoError(t, err)
	assert.Equal(t, archive, again)
	assert.Equal(t, fetch.Unreachable, upstream(t, source, fetcher(t, cache, false)))

	again, err = pinned(t, "file://"+r.Dir, old).Archive(t.Context(), fetcher(t, t.TempDir(), false))
	require.NoError(t, err)
	assert.Equal(t, archive, again)
}

func TestAwkwardServers(t *testing.T) {
	t.Parallel()
	failures := 0
	for name, answer := range map[string]func(http.ResponseWriter, string) bool{
		"refuses a commit by id": func(w http.ResponseWriter, wants string) bool {
			if strings.Contains(wants, "deepen") {
				const refusal = "ERR upload-pack: not our ref"
				_, _ = fmt.Fprintf(w, "%04x%s", len(refusal)+4, refusal)
			}
			return strings.Contains(wants, "deepen")
		},
		"is busy at first": func(w http.ResponseWriter, _ string) bool {
			failures++
			if failures <= 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return failures <= 2
		},
	} {
		r, old, _ := history(t, onPost(answer))
		archive, err := pinned(t, r.URL, old).Archive(t.Context(), fetcher(t, t.TempDir(), false))
		require.NoError(t, err, name)
		assert.Contains(t, members(t, archive), "644 tree/a/b old", name)
	}
}

func TestCommitsThatCannotServe(t *testing.T) {
	t.Parallel()
	r := harnesstest.New(t)
	bare := r.Commit(contents{"README": "no installer"})
	r.Commit(contents{"install.sh": "#!/bin/bash\n"})
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+bare+",vendor/skills")
	r.Git("commit", "--message=Add a submodule")
	closed := harnesstest.New(t)
	closed.Server.Close()
	cache := t.TempDir()

	for _, c := range []struct {
		url, commit, words string
		status             fetch.Status
	}{
		{r.URL, bare, "no install.sh", ""},
		{r.URL, r.Git("rev-parse", "HEAD"), `"vendor/skills" is a submodule`, ""},
		{r.URL, strings.Repeat("1", 40), "no branch or tag leads to this commit", fetch.Gone},
		{r.URL + "-moved", bare, "private or missing", fetch.Unreachable},
		{r.URL + "/tree/main", bare, "no such repository", fetch.Gone},
		{closed.URL, bare, "connection refused", fetch.Unreachable},
	} {
		_, err := pinned(t, c.url, c.commit).Archive(t.Context(), fetcher(t, cache, false))
		for _, words := range []string{c.words, c.commit, c.url} {
			assert.ErrorContains(t, err, words)
		}
		unavailable, ok := errors.AsType[*fetch.UnavailableError](err)
		if assert.Equal(t, c.status != "", ok, c.words) && ok {
			assert.Equal(t, c.status, unavailable.Status)
			assert.ErrorContains(t, err, "Choice.Harness=starter")
			assert.ErrorContains(t, err, "Choice.Fallback")
		}
	}
	usage, err := fetcher(t, cache, true).Usage()
	require.NoError(t, err)
	assert.Zero(t, usage)
}

func TestResolve(t *testing.T) {
	t.Parallel()
	r, old, tip := history(t)
	r.Git("tag", "--annotate", "--message=Release", "v1", old)
	r.Git("branch", "release/1", old)
	r.Git("branch", "both", old)
	r.Git("tag", "both", tip)
	client := web.New(web.Options{})
	for ref, want := range map[string]string{
		"": tip, "HEAD": tip, "main": tip, "v1": old, "release/1": old, "refs/tags/both": tip, old[:7]: old, strings.ToUpper(old[:12]): old,
	} {
		got, err := Resolve(t.Context(), client, r.URL, ref)
		require.NoError(t, err, ref)
		assert.Equal(t, want, got, ref)
	}
	for ref, words := range map[string]string{"both": "ambiguous", "nonesuch": `no branch, tag or commit "nonesuch"`, "0000000": "no branch, tag or commit"} {
		_, err := Resolve(t.Context(), client, r.URL, ref)
		assert.ErrorContains(t, err, words)
	}

	source, err := selected(t, r.URL+"#v1", pins.Harness{})
	require.NoError(t, err)
	assert.Equal(t, pins.Harness{Kind: pins.HarnessCustom, Repository: r.URL, Commit: old}, source.Pin)

	before := r.Requests()
	got, err := Resolve(t.Context(), client, r.URL, strings.ToUpper(old))
	require.NoError(t, err)
	assert.Equal(t, old, got)
	err = use(t.Context(), &kind.Selection{Offline: true}, r.URL+"#v1")
	assert.ErrorContains(t, err, "full commit id")
	assert.Equal(t, before, r.Requests())
}

func TestAPrivateRepository(t *testing.T) {
	t.Parallel()
	r, _, tip := history(t, func(git http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "secret" {
				http.Error(w, "not with "+password, http.StatusUnauthorized)
				return
			}
			git.ServeHTTP(w, r)
		})
	})
	source, err := selected(t, strings.Replace(r.URL, "://", "://me:secret@", 1), pins.Harness{})
	require.NoError(t, err)
	assert.Equal(t, pins.Harness{Kind: pins.HarnessCustom, Repository: r.URL, Commit: tip}, source.Pin)
	_, err = source.Archive(t.Context(), fetcher(t, t.TempDir(), false))
	require.NoError(t, err)

	for login, words := range map[string]string{"me:wrongsecret@": "access was refused", "me:secret%zz@": "%-escapes", "me:secret#1@": "%-escapes"} {
		_, err = selected(t, strings.Replace(r.URL, "://", "://"+login, 1), pins.Harness{})
		require.ErrorContains(t, err, words)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAnEndlessListOfReferences(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name := "HEAD\x00"; ; name = "refs/heads/" + strings.Repeat("a", 60_000) {
			line := strings.Repeat("1", 40) + " " + name + "\n"
			if _, err := fmt.Fprintf(w, "%04x%s", len(line)+4, line); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	_, err := Resolve(t.Context(), web.New(web.Options{}), server.URL+"/harness", "main")
	assert.ErrorContains(t, err, "over the limit of 64 MiB")
}

func TestAnInterruptEndsTheWaitForASilentSSHServer(t *testing.T) {
	listen := func(network, address string) net.Listener {
		l, err := net.Listen(network, address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = l.Close() })
		return l
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("known_hosts", nil, 0o600))
	t.Setenv("SSH_KNOWN_HOSTS", "known_hosts")
	t.Setenv("SSH_AUTH_SOCK", listen("unix", "agent").Addr().String())
	server := listen("tcp", "127.0.0.1:0")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		if conn, err := server.Accept(); err == nil {
			interrupt()
			<-t.Context().Done()
			_ = conn.Close()
		}
	}()
	_, err := Resolve(ctx, web.New(web.Options{}), "ssh://git@"+server.Addr().String()+"/harness", "main")
	assert.ErrorIs(t, err, context.Canceled)
}

func selected(t testing.TB, spec string, pinned pins.Harness) (*Source, error) {
	return Select(spec, pinned, func(repository, ref string) (string, error) {
		found, err := sources.Find()
		require.NoError(t, err)
		return Resolve(t.Context(), found.Client(), repository, ref)
	})
}

func upstream(t *testing.T, source *Source, f *fetch.Fetcher) fetch.Status {
	findings, err := f.Upstream(t.Context(), []fetch.Input{source.input(pins.Artifact{})})
	require.NoError(t, err)
	return findings[0].Status
}
