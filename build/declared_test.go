package build

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/golock"
	"boxbuild/pins"
)

type texts = map[string]string
type sources = map[string]pins.FileSource

// A team is a project's folder, and the stock box with what a test adds.
type team struct {
	*Client
	t    *testing.T
	dir  string
	d    pins.Declaration
	lock pins.Lock
}

func newTeam(t *testing.T, content texts) *team {
	m := &team{Client: New(Options{}), t: t, dir: t.TempDir(), d: pins.Declared()}
	t.Cleanup(func() { _ = m.Close() })
	maps.DeleteFunc(m.d.Boxes, func(name string, _ pins.Distribution) bool { return name != pins.DefaultBox })
	m.lock = pins.Locked().For(m.d)
	m.d.HarnessSource = "starter"
	m.write(content, 0o644)
	return m
}

func (m *team) write(content texts, mode os.FileMode) {
	for name, text := range content {
		path := filepath.Join(m.dir, name)
		require.NoError(m.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode)))
	}
}

func (m *team) try(move ...pins.Kind) (*Resolution, error) {
	return m.Resolve(m.t.Context(), m.d, ResolveOptions{From: m.lock, Dir: m.dir, Move: move})
}

// relock goes through the lock's file, as a teammate would.
func (m *team) relock(move ...pins.Kind) *Resolution {
	result, err := m.try(move...)
	require.NoError(m.t, err)
	path := filepath.Join(m.t.TempDir(), "boxbuild.lock")
	require.NoError(m.t, WriteLock(path, result.Lock))
	m.lock, err = ReadLock(path)
	require.NoError(m.t, err)
	return result
}

func (m *team) choose(choice Choice) (*Box, error) {
	choice.Dir = m.dir
	if choice.Platform == "" {
		choice.Platform = pins.AMD64
	}
	return m.Select(m.t.Context(), m.lock, choice)
}

func (m *team) box(choice Choice) *Box {
	box, err := m.choose(choice)
	require.NoError(m.t, err)
	return box
}

func (m *team) differences() []Difference {
	report, err := m.Verify(m.t.Context(), m.d, m.lock, VerifyOptions{Choice: Choice{Dir: m.dir}, NoImage: true})
	require.NoError(m.t, err)
	return report.Differences
}

func tgzOf(t *testing.T, content texts) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for name, text := range content {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}))
		_, err := w.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(w.Close(), zipped.Close()))
	return out.String()
}

func zipOf(t *testing.T, name, text string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	file, err := w.Create(name)
	require.NoError(t, err)
	_, err = file.Write([]byte(text))
	require.NoError(t, errors.Join(err, w.Close()))
	return out.String()
}

func serve(t *testing.T, content texts) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := content[r.URL.Path]; ok {
			_, _ = w.Write([]byte(text))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestEveryCheckoutGivesOneBoxAndAnEditIsDrift(t *testing.T) {
	t.Parallel()
	content := texts{"box/pip.conf": "[global]\n", "box/bin/run": "#!/bin/sh\ntrue\n", "harness/install.sh": "#!/bin/bash\ntrue\n"}
	m := newTeam(t, content)
	m.d.Files, m.d.HarnessSource = sources{"/opt/box": {Path: "./box/"}}, "harness"
	assert.Equal(t, []string{"box", "harness"}, ProjectFiles(m.d))
	m.relock()
	ref := m.box(Choice{}).Ref

	for name, text := range content {
		m.write(texts{name: "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")}, 0o700)
	}
	m.write(texts{"box/.DS_Store": "litter", "box/.env": "KEY=1"}, 0o600)
	assert.Equal(t, ref, m.box(Choice{}).Ref)
	assert.Empty(t, m.differences())

	for _, edit := range [][2]string{{"box/pip.conf", "box/pip.conf"}, {"box/new", "box/new"}, {"harness/more", "harness"}} {
		m.lock = m.lock.WithBuilt("debian-13/amd64", pins.Built{Tag: "old", Config: "sha256:1"})
		assert.Len(t, m.relock().Lock.Boxes[0].Built, 1, "a record stays while no pin moves")
		m.write(texts{edit[0]: "edited"}, 0o644)
		_, err := m.choose(Choice{})
		assert.ErrorContains(t, err, edit[1]+" has changed")
		assert.ErrorContains(t, err, "boxbuild pins update")
		require.Len(t, m.differences(), 1)
		assert.Len(t, m.relock().Changes, 1)
		assert.Empty(t, m.lock.Boxes[0].Built)
		assert.NotEqual(t, ref, m.box(Choice{}).Ref)
	}
	require.NoError(t, os.Remove(filepath.Join(m.dir, "box/new")))
	assert.Equal(t, "box/new", m.differences()[0].Pin)
}

func TestRefusedDeclarations(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("A", 64)
	m := newTeam(t, texts{
		"ok": "ok", "root/proc/x": "x", "large": strings.Repeat("x", 32<<20+1),
		"id":      "-----BEGIN OPENSSH PRIVATE KEY-----\r\n" + body,
		"sa.json": `{"private_key":"-----BEGIN PRIVATE KEY-----\n` + body + `"}`,
	})
	outside := newTeam(t, texts{"file": "x", "install.sh": "true"}).dir
	require.NoError(t, errors.Join(os.Symlink(outside, filepath.Join(m.dir, "out")), os.Mkdir(filepath.Join(m.dir, "links"), 0o755),
		os.Symlink(outside+"/file", filepath.Join(m.dir, "links/x")), syscall.Mkfifo(filepath.Join(m.dir, "pipe"), 0o644)))
	server := serve(t, texts{"/a.tgz": tgzOf(t, texts{"a/x": "1", "b/x": "2"}), "/page": "<html>"})
	host := strings.TrimPrefix(server.URL, "http://")
	refused := func(want string) {
		t.Helper()
		_, err := m.try()
		if assert.ErrorContains(t, err, want) {
			assert.ErrorAs(t, err, new(*kind.PinError))
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	for dest, want := range (texts{
		"etc/x": "starts with /", "/etc/../workspace/x": `no ".."`, "/workspace/x": "the project is mounted", "//proc/x": "mounted when the box starts",
		"/bin/sh": "needs it to start", "/usr/local/libexec/boxbuild/entrypoint": "needs it to start", "/home/box/.cache/x": "state volume",
		"/usr/local": "is a folder", "/etc/x/": "must end with its name", "/etc/.wh.passwd": "deletes a file", "/a\nb": "control character",
	}) {
		m.d.Files = sources{dest: {Path: "ok"}}
		refused(want)
	}
	for source, want := range map[pins.FileSource]string{
		{}: "either a path", {Path: "../x"}: "leads out", {Path: outside}: "leads out", {Path: "out/file"}: "by a link", {Path: "links"}: "by a link",
		{Path: "gone"}: "has no gone", {Path: "pipe"}: "neither a file", {Path: "large"}: "32 MiB", {Path: "id"}: "private key", {Path: "sa.json"}: "private key",
		{Path: "ok", Mode: "4755"}: "three octal", {Path: "ok", Mode: "600"}: "everyone read",
		{URL: "http://me:hunter2@" + host}: "credential", {URL: server.URL + "?token=hunter2"}: "credential", {URL: server.URL + "/{os}"}: "only {arch}",
		{URL: server.URL + "/gone"}: "404", {URL: server.URL + "/page", Member: "x"}: "zip or tar",
		{URL: server.URL + "/a.tgz", Member: "x"}: "whole path", {URL: server.URL + "/a.tgz", Member: "y"}: "a/x",
	} {
		m.d.Files = sources{"/opt/x": source}
		refused(want)
	}
	m.d.Files = sources{"/": {Path: "root"}}
	refused("/proc is reserved")
	m.d.Files = sources{"/bin/x": {Path: "ok"}, "/usr/bin/x": {Path: "ok"}}
	refused("both need /usr/bin/x")

	m.d.Files = nil
	for want, env := range map[string]texts{
		"only letters": {"A-B": "x"}, "depends on": {"HOME": "/x"}, "around $PATH": {"PATH": "/opt/bin"}, "absolute": {"PATH": ".:$PATH"}, "64 KiB": {"A": strings.Repeat("x", 65<<10)},
	} {
		m.d.Env = env
		refused(want)
	}
	m.d.Env = nil
	for source, want := range (texts{"../h": "leads out", "out": "inside the project", "file://" + outside: "leads out", "http://me:hunter2@" + host: "login", "http://hunter2@" + host: "login"}) {
		m.d.HarnessSource = source
		refused(want)
	}
}

func TestAnAddressIsLockedForEachPlatform(t *testing.T) {
	t.Parallel()
	server := serve(t, texts{"/tool-amd64.zip": zipOf(t, "tool-1.0/x86_64", "#!/bin/sh\n")})
	m := newTeam(t, nil)
	m.d.Files = sources{"/opt/tool": {URL: server.URL + "/tool-{arch}.zip", Member: "{machine}"}}
	assert.Contains(t, strings.Join(m.relock().Warnings, ""), "linux/arm64")
	assert.Equal(t, "755", m.box(Choice{}).Pins.Files[0].Mode)
	_, err := m.choose(Choice{Platform: pins.ARM64})
	assert.ErrorContains(t, err, "file:/opt/tool is not available for linux/arm64")
	assert.Empty(t, m.differences())

	generated, err := golock.Render(m.lock)
	require.NoError(t, err)
	assert.Contains(t, string(generated["more_lock.go"]), `"*/amd64", Box{Files: []File{{Dest: "/opt/tool"`)

	server.Close()
	assert.Empty(t, m.relock().Changes)
	assert.NoError(t, m.box(Choice{}).WriteSBOM(new(bytes.Buffer)))
}

func TestVariablesAreLocked(t *testing.T) {
	t.Parallel()
	m := newTeam(t, nil)
	m.d.Env = texts{"API_TOKEN": "hunter2", "EMPTY": "", "DATABASE_URL": "postgresql://box@localhost/postgres"}
	warnings := m.relock().Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "API_TOKEN looks like a secret")
	assert.Empty(t, m.differences())

	m.d.Env["API_TOKEN"] = "hunter3"
	stale := lock.Stale(m.d, m.lock)
	require.Len(t, stale, 1)
	assert.NotContains(t, stale[0].String(), "hunter")
}

func TestADeclaredHarness(t *testing.T) {
	t.Parallel()
	m := newTeam(t, nil)
	m.relock()
	assert.Equal(t, pins.Harness{Kind: pins.HarnessStarter}, m.lock.Boxes[0].Harness, "the starter moves with boxbuild")
	assert.Equal(t, m.box(Choice{Harness: "starter"}).Ref, m.box(Choice{}).Ref)

	repository := harnesstest.New(t)
	first := repository.Commit(texts{"install.sh": "#!/bin/bash\ntrue\n"})
	m.d.HarnessSource = repository.URL
	m.relock()
	second := repository.Commit(texts{"install.sh": "#!/bin/bash\n:\n"})
	m.relock()
	assert.Equal(t, first, m.box(Choice{}).Pins.Harness.Commit)
	m.relock(pins.KindHarness)
	assert.Equal(t, second, m.box(Choice{}).Pins.Harness.Commit)
	assert.Empty(t, m.differences())

	assert.Equal(t, pins.HarnessNone, m.box(Choice{Harness: "none"}).Pins.Harness.Kind)
	assert.Equal(t, pins.Locked().Boxes[0].Harness, m.box(Choice{Harness: "pinned"}).Pins.Harness)
}
