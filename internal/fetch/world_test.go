package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

const snapshotTime = "20261201T000000Z"

// world is a mirror, a snapshot archive, a Python index and an npm registry, and a cache.
type world struct {
	*httptest.Server
	t   *testing.T
	dir string

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests []string
	warnings []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, dir: t.TempDir(), handlers: map[string]http.HandlerFunc{}}
	w.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.requests = append(w.requests, r.RequestURI)
		handler, ok := w.handlers[r.URL.Path]
		w.mu.Unlock()
		if !ok {
			handler = http.NotFound
		}
		handler(rw, r)
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *world) handle(path string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handlers[path] = handler
}

func (w *world) serve(path, content string) {
	w.handle(path, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, content) })
}

func (w *world) seen() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string(nil), w.requests...)
}

func (w *world) fetcher(opts fetch.Options) *fetch.Fetcher {
	opts.Dir, opts.Warn = w.dir, func(message string) { w.warnings = append(w.warnings, message) }
	f, err := fetcherFor(w.URL, opts)
	require.NoError(w.t, err)
	return f
}

func fetcherFor(server string, opts fetch.Options) (*fetch.Fetcher, error) {
	opts.Sources = &sources.Sources{
		Apt:  sources.Apt{Mirrors: map[pins.Archive][]string{pins.Debian: {server + "/mirror"}}, Snapshots: server + "/snapshot"},
		PyPI: sources.Index{URL: server + "/simple"},
		NPM:  sources.Index{URL: server + "/npm"},
	}
	opts.Web = web.New(web.Options{Backoff: time.Millisecond, Patience: 50 * time.Millisecond, Offline: opts.Offline})
	return fetch.New(opts)
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func debPin(name, content string) pins.Deb {
	return pins.Deb{
		Name: pins.AptPackage(name), Version: "1:1.0+ds-1", Archive: pins.Debian, Snapshot: snapshotTime,
		Path: "pool/" + name + "_1%3a1.0+ds-1_all.deb", Size: int64(len(content)), SHA256: sum(content),
	}
}

func onMirror(pin pins.Deb) string   { return "/mirror/" + pin.Path }
func onSnapshot(pin pins.Deb) string { return "/snapshot/debian/" + snapshotTime + "/" + pin.Path }

func (w *world) deb(name, content string) pins.Deb {
	pin := debPin(name, content)
	w.serve(onMirror(pin), content)
	return pin
}

func (w *world) wheel(name, content, attributes string) pins.Wheel {
	pin := pins.Wheel{Name: name, Version: "1.0", File: name + "-1.0-py3-none-any.whl", Size: int64(len(content)), SHA256: sum(content)}
	w.serve("/simple/"+name+"/", fmt.Sprintf(`<a href="../../files/%s" %s>x</a>`, pin.File, attributes))
	w.serve("/files/"+pin.File, content)
	return pin
}

func (w *world) opencode(content string) pins.Opencode {
	w.serve("/npm/opencode-linux-x64", `{"versions":{"1.2.3":{"dist":{"tarball":"`+w.URL+`/opencode.tgz"}}}}`)
	w.serve("/opencode.tgz", content)
	return pins.Opencode{Version: "1.2.3", Package: "opencode-linux-x64", Size: int64(len(content)), SHA256: sum(content)}
}

// stallOnce serves half of a .deb and then nothing, and the next request in full.
func (w *world) stallOnce(pin pins.Deb, content string) {
	w.handle(onMirror(pin), func(rw http.ResponseWriter, r *http.Request) {
		w.serve(onMirror(pin), content)
		_, _ = io.WriteString(rw, content[:len(content)/2])
		rw.(http.Flusher).Flush()
		<-r.Context().Done()
	})
}

func (w *world) awaitPartial(pin pins.Deb) {
	require.Eventually(w.t, func() bool {
		info, err := os.Stat(filepath.Join(w.dir, "downloads/v1/partial/sha256-"+pin.SHA256))
		return err == nil && info.Size() > 0
	}, time.Minute, 5*time.Millisecond)
}

// filesIn lists all files of a cache.
func filesIn(dir string) (names []string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, strings.TrimPrefix(path, dir+"/downloads/v1/"))
		}
		return nil
	})
	return names
}

func (w *world) content(path string, err error) string {
	w.t.Helper()
	require.NoError(w.t, err)
	data, err := os.ReadFile(path)
	require.NoError(w.t, err)
	return string(data)
}

func inputsOf(artifacts []pins.Artifact) (inputs []fetch.Input) {
	for _, a := range artifacts {
		inputs = append(inputs, all.Of(a).Input(a))
	}
	return inputs
}

func inputs(box pins.Box) []fetch.Input        { return inputsOf(box.Downloads()) }
func debInput(pin pins.Deb) fetch.Input        { return inputs(pins.Box{Debs: []pins.Deb{pin}})[0] }
func wheelInput(pin pins.Wheel) fetch.Input    { return inputs(pins.Box{Pip: pin})[0] }
func agentInput(pin pins.Opencode) fetch.Input { return inputs(pins.Box{Opencode: pin})[0] }
