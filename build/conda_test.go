package build

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

// condaMirror is a company's mirror that wants a login, and has only repodata.
type condaMirror struct {
	sync.Mutex
	subdirs map[string]map[string]any
}

func newCondaMirror() *condaMirror {
	return &condaMirror{subdirs: map[string]map[string]any{"noarch": {}, "linux-64": {}, "linux-aarch64": {}}}
}

// publish adds a release with no date.
func (m *condaMirror) publish(subdir, name, version string, depends ...string) {
	m.publishBuild(subdir, name, version, 0, nil, depends...)
}

func (m *condaMirror) publishBuild(subdir, name, version string, build int, more map[string]any, depends ...string) {
	m.Lock()
	defer m.Unlock()
	file := fmt.Sprintf("%s-%s-%d.conda", name, version, build)
	record := map[string]any{
		"name": name, "version": version, "build": strconv.Itoa(build), "build_number": build, "subdir": subdir,
		"depends": append([]string{}, depends...), "size": 1, "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(file))),
	}
	maps.Copy(record, more)
	m.subdirs[subdir][file] = record
}

func (m *condaMirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.Lock()
	defer m.Unlock()
	subdir := path.Base(path.Dir(r.URL.Path))
	if user, password, _ := r.BasicAuth(); user != "me" || password != "s3/cret" {
		w.WriteHeader(http.StatusUnauthorized)
	} else if path.Base(r.URL.Path) != "repodata.json" {
		http.NotFound(w, r)
	} else {
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(map[string]any{"info": map[string]string{"subdir": subdir}, "packages.conda": m.subdirs[subdir]})
	}
}

func TestCondaIsResolvedThroughAMirror(t *testing.T) {
	testbox.Image(t)
	mirror := newCondaMirror()
	server := httptest.NewServer(mirror)
	defer server.Close()
	resolve := func(password string, opts ResolveOptions, specs ...string) (*Resolution, error) {
		t.Setenv("BOXBUILD_CONDA_MIRROR", strings.Replace(server.URL, "://", "://me:"+password+"@", 1)+"/t/t0ken/conda-forge")
		c := New(Options{})
		defer func() { _ = c.Close() }()
		d := pins.Declared()
		delete(d.Boxes, "ubuntu-24.04")
		d.Conda = specs
		return c.Resolve(t.Context(), d, opts)
	}
	versions := func(r *Resolution) (all []string) {
		for _, p := range r.Lock.Boxes[0].Conda.Packages {
			all = append(all, p.Name+" "+p.Version)
		}
		return all
	}
	const password = "s3%2Fcret"

	mirror.publish("noarch", "tool", "1.0", "lib >=1,<2")
	mirror.publish("noarch", "lib", "1.0", "__glibc >=2.17")
	mirror.publish("noarch", "lib", "1.5", "__glibc >=9")
	first, err := resolve(password, ResolveOptions{From: pins.Locked()}, "tool")
	require.NoError(t, err)
	assert.Equal(t, []string{"lib 1.0", "tool 1.0"}, versions(first), "for the box's glibc")
	assert.Equal(t, []string{"the conda channel gives no release dates, so the minimum age was not applied to its packages"}, first.Warnings)
	file := filepath.Join(t.TempDir(), "lock")
	require.NoError(t, WriteLock(file, first.Lock))
	text, err := files.ReadText(file, 1<<20)
	require.NoError(t, err)
	assert.NotRegexp(t, `127\.0\.0\.1|s3.{1,3}cret|t0ken`, text)

	mirror.publish("noarch", "lib", "1.1")
	mirror.publish("linux-64", "intel", "3")
	added, err := resolve(password, ResolveOptions{From: first.Lock}, "intel", "tool")
	require.NoError(t, err)
	assert.Equal(t, []string{"intel 3", "lib 1.0", "tool 1.0"}, versions(added), "pins stay")
	assert.Equal(t, []pins.Gap{{Pin: "conda:intel", Reason: "No candidates were found for intel *."}}, added.Lock.Boxes[1].Gaps)

	moved, err := resolve(password, ResolveOptions{From: added.Lock, Move: []pins.Kind{pins.KindConda}}, "tool")
	require.NoError(t, err)
	assert.Equal(t, []string{"lib 1.1", "tool 1.0"}, versions(moved))
	assert.Empty(t, moved.Lock.Boxes[1].Gaps)

	mirror.publish("noarch", "lib", "2.0")
	mirror.publish("noarch", "rival", "1", "lib >=2")
	for spec, words := range map[string]string{"rival": "lib >=2", "absent": "No candidates", "odd=1..2": "1..2"} {
		_, err = resolve(password, ResolveOptions{From: first.Lock}, spec, "tool")
		var blamed *kind.PinError
		require.ErrorAs(t, err, &blamed)
		assert.True(t, strings.HasPrefix(spec, blamed.Pin), blamed.Pin)
		assert.ErrorContains(t, err, words)
	}

	_, err = resolve("wr0ng", ResolveOptions{From: first.Lock}, "intel")
	require.ErrorContains(t, err, "401")
	assert.NotRegexp(t, "wr0ng|t0ken|Traceback", err.Error())

	removed, err := resolve("wr0ng", ResolveOptions{From: added.Lock})
	require.NoError(t, err)
	assert.Zero(t, removed.Lock.Boxes[0].Conda)
}
