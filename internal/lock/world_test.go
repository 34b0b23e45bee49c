package lock

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/internal/kind/binary"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/lock/golock"
	"boxbuild/pins"
)

const someCommit = "1111111111111111111111111111111111111111"

// A world is a small checkout, and an apt archive, a Python index and an npm
// registry for it on this machine.
type world struct {
	*testing.T
	golock.Checkout
	env     kind.Env
	archive *apttest.Archive
	server  *httptest.Server

	mu       sync.Mutex
	pages    map[string][]byte
	requests int
	releases map[string]map[string]any
}

// debs returns the archive's packages, with git and less at a version.
func debs(version string, more ...apttest.Package) []apttest.Package {
	return append([]apttest.Package{
		{Name: "dpkg", Fields: map[string]string{"Essential": "yes"}},
		{Name: "busybox-static", Version: version},
		{Name: "python3"},
		{Name: "git", Version: version, Arch: "amd64"},
		{Name: "git", Version: version, Arch: "arm64"},
		{Name: "less", Version: version, Depends: "libtinfo"},
		{Name: "libtinfo"},
	}, more...)
}

// newWorld has everything locked. Python is only a made-up pip, which needs no uv.
func newWorld(t *testing.T, opts apttest.Options) *world {
	w := &world{T: t, pages: map[string][]byte{}, releases: map[string]map[string]any{}}
	w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests++
		if page, ok := w.pages[r.URL.Path]; ok {
			out.Header().Set("Content-Type", "text/html")
			http.ServeContent(out, r, "", time.Time{}, bytes.NewReader(page))
		} else {
			http.NotFound(out, r)
		}
	}))
	t.Cleanup(w.server.Close)
	w.useArchive(apttest.New(t, opts, debs("1")...))
	w.opencode("1.0.0", "x64", "arm64")

	w.Dir = t.TempDir()
	w.Declared = pins.Declaration{
		Opencode: "1.0.0", Harness: someCommit, HarnessRepository: w.server.URL + "/no-repository",
		Apt:   map[pins.Stage][]pins.AptPackage{pins.StagePython: {"python3"}, pins.StageRequired: {"git"}},
		Boxes: map[string]pins.Distribution{pins.DefaultBox: {Python: "3.13", Glibc: "2.41"}},
	}
	w.start()
	return w
}

// start locks the declaration from nothing but pip.
func (w *world) start() {
	pip := w.wheel("pip-1.0-py3-none-any.whl")
	w.Lock = pins.Lock{}.For(w.Declared)
	for i := range w.Lock.Boxes {
		w.Lock.Boxes[i].Pip = pip
	}
	files, err := golock.Render(w.Lock)
	require.NoError(w, err)
	files["declaration.go"] = fmt.Appendf(nil,
		"package pins\n\nconst (\n\topencodeVersion OpencodeVersion = %q // mine\n\tharnessRef HarnessRef = %q\n)\n", w.Declared.Opencode, w.Declared.Harness)
	for name, data := range files {
		require.NoError(w, os.WriteFile(filepath.Join(w.Dir, name), data, 0o644))
	}
	w.compile()
	w.update(Options{})
}

func (w *world) useArchive(archive *apttest.Archive) {
	w.Setenv(apt.KeyringSetting, archive.Keyring)
	addresses := archive.Sources()
	addresses.PyPI.URL = strings.Replace(w.server.URL, "://", "://user:s3cret@", 1) + "/simple"
	addresses.NPM.URL = w.server.URL + "/npm"
	fetcher, err := fetch.New(fetch.Options{Dir: w.TempDir(), Sources: &addresses, Web: web.New(web.Options{Attempts: 1})})
	require.NoError(w, err)
	w.archive, w.env = archive, kind.Env{Fetcher: fetcher}
}

// onDisk returns every file of the pins folder.
func (w *world) onDisk() map[string]string {
	entries, err := os.ReadDir(w.Dir)
	require.NoError(w, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(w.Dir, entry.Name()))
		require.NoError(w, err)
		files[entry.Name()] = string(data)
	}
	return files
}

// compile stands for building a binary from the folder as it now is.
func (w *world) compile() {
	source := fstest.MapFS{}
	for name, text := range w.onDisk() {
		source[name] = &fstest.MapFile{Data: []byte(text)}
	}
	w.Source = source
	w.Declared.Apt, w.Declared.Stacks, w.Declared.Boxes = maps.Clone(w.Declared.Apt), maps.Clone(w.Declared.Stacks), maps.Clone(w.Declared.Boxes)
	w.Declared.Devtools = slices.Clone(w.Declared.Devtools)
}

func (w *world) edit(file, from, to string) {
	text := w.onDisk()[file]
	require.Contains(w, text, from)
	require.NoError(w, os.WriteFile(filepath.Join(w.Dir, file), []byte(strings.ReplaceAll(text, from, to)), 0o644))
}

type report struct {
	*Result
	Written []string
}

// relock is what `make pins` does.
func (w *world) relock(opts Options) (r *report, err error) {
	if err := w.Verify(); err != nil {
		return nil, err
	}
	r, opts.From, opts.Damage = &report{}, w.Lock, golock.Damage(w.Source, w.Lock)
	r.Result, err = Resolve(w.Context(), w.env, w.Declared, opts)
	if err == nil && !opts.DryRun {
		r.Written, err = w.Write(r.Lock)
	}
	return r, err
}

func checkAll(d pins.Declaration, lock pins.Lock, source fs.FS) []kind.Problem {
	return append(Check(d, lock), golock.Damage(source, lock)...)
}

// through passes a box through a kind's Choose or its fallback.
func (w *world) through(change func(context.Context, *kind.Selection) error, box pins.Box, overrides map[string]string) (pins.Box, error) {
	w.Setenv("XDG_CACHE_HOME", w.TempDir())
	s := &kind.Selection{Box: box, Overrides: overrides, Local: map[string]fetch.Input{}, Env: func() (kind.Env, error) { return w.env, nil }}
	err := change(w.Context(), s)
	return s.Box, err
}

func (w *world) complete(box pins.Box) (pins.Box, error) { return w.through(apt.Kind.Choose, box, nil) }

func (w *world) override(box pins.Box, overrides map[string]string) (pins.Box, error) {
	return w.through(func(ctx context.Context, s *kind.Selection) error {
		return errors.Join(binary.Kind.Choose(ctx, s), harness.Kind.Choose(ctx, s))
	}, box, overrides)
}

func (w *world) fetch(box pins.Box) error {
	a := box.Artifacts()[0]
	_, err := w.env.Fetcher.Get(w.Context(), all.Of(a).Input(a))
	return err
}

func (w *world) update(opts Options) *report {
	w.Helper()
	report, err := w.relock(opts)
	require.NoError(w, err)
	if !opts.DryRun {
		w.Lock, w.Declared = report.Lock, report.Lock.Declaration
		w.compile()
	}
	return report
}

// refused requires that an update fails and leaves the folder alone, and returns the message.
func (w *world) refused(opts Options) string {
	w.Helper()
	before := w.onDisk()
	_, err := w.relock(opts)
	require.Error(w, err)
	require.Equal(w, before, w.onDisk())
	require.NotContains(w, err.Error(), "s3cret")
	return err.Error()
}

func (w *world) asked() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests + len(w.archive.Requests())
}

func (w *world) serve(path string, change func(old string) string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pages[path] = []byte(change(string(w.pages[path])))
}

func (w *world) opencode(version string, cpus ...string) {
	for _, cpu := range cpus {
		pkg := "opencode-linux-" + cpu
		tarball := fmt.Sprintf("/npm/%s-%s.tgz", pkg, version)
		w.serve(tarball, func(string) string { return tarball })
		sum := sha512.Sum512([]byte(tarball))
		if w.releases[pkg] == nil {
			w.releases[pkg] = map[string]any{}
		}
		w.releases[pkg][version] = map[string]any{"dist": map[string]string{
			"tarball": tarball, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}}
		doc, err := json.Marshal(map[string]any{"dist-tags": map[string]string{"latest": version}, "versions": w.releases[pkg]})
		require.NoError(w, err)
		w.serve("/npm/"+pkg, func(string) string { return string(doc) })
	}
}

// wheel publishes a real wheel on an HTML page, which states no sizes.
func (w *world) wheel(file string, requires ...string) pins.Wheel {
	return w.tool(file, "", requires...)
}

// tool publishes a wheel that has a command, unless that is empty.
func (w *world) tool(file, command string, requires ...string) pins.Wheel {
	parts := strings.Split(file, "-")
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\nProvides-Extra: fast\n", parts[0], parts[1])
	for _, r := range requires {
		metadata += "Requires-Dist: " + r + "\n"
	}
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	info := parts[0] + "-" + parts[1] + ".dist-info/"
	content := fstest.MapFS{info + "METADATA": {Data: []byte(metadata)}}
	if command != "" {
		content[info+"entry_points.txt"] = &fstest.MapFile{Data: []byte("[console_scripts]\n" + command + " = a:b\n")}
	}
	require.NoError(w, archive.AddFS(content))
	require.NoError(w, archive.Close())
	sum := fmt.Sprintf("%x", sha256.Sum256(data.Bytes()))
	w.serve("/files/"+file, func(string) string { return data.String() })
	w.serve("/simple/"+parts[0]+"/", func(old string) string {
		return old + fmt.Sprintf("<a href=\"/files/%s#sha256=%s\">%[1]s</a>\n", file, sum)
	})
	return pins.Wheel{Name: parts[0], Version: parts[1], File: file, Size: int64(data.Len()), SHA256: sum}
}

func move(kinds ...pins.Kind) Options { return Options{Move: kinds} }

// rows spells changes as "pin old>new", with "!" for a security update.
func rows(changes []pins.Change) []string {
	var out []string
	for _, c := range changes {
		out = append(out, fmt.Sprintf("%s %s>%s%s", c.Pin, c.Old, c.New, map[bool]string{true: "!"}[c.Security]))
	}
	return out
}
