package python

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

func FuzzParseCompiled(f *testing.F) {
	f.Add("# header\npluggy==1.6.0  # via pytest, pytest-cov\r\npytest==9.1.1\n")
	f.Add("x @ https://user:s3cret@files.example/x.whl\n")
	f.Fuzz(func(t *testing.T, text string) {
		wheels, err := parseCompiled(text)
		if err != nil {
			assert.NotContains(t, err.Error(), "https://user:s3cret@files.example")
		}
		for _, w := range wheels {
			assert.NotEmpty(t, w.Version)
			assert.NotContains(t, w.Requires, w.Name)
		}
	})
}

func TestAHostWithNoUVAndNoPythonResolves(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the network")
	}
	fetcher, err := fetch.New(fetch.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Setenv("PATH", "")
	u := &uv{Env: kind.Env{Fetcher: fetcher}}
	defer u.close()
	for python, count := range map[string]int{"3.9": 2, "3.13": 1} {
		target := pypi.Target{Python: python, Glibc: "2.41", Machine: "aarch64"}
		wheels, err := u.resolve(t.Context(), question{target: target, requirements: []pins.Requirement{{Name: "coverage", Extras: []string{"toml"}, Version: "7.6.1"}}})
		require.NoError(t, err)
		assert.Len(t, wheels, count, "only an old Python needs tomli")
	}
	assert.Contains(t, u.path, uvVersion)
}

func TestDeclare(t *testing.T) {
	for spec, want := range map[string]string{
		"Pre_Commit": "pre-commit", " black >= 24, < 26 ": "black>=24,<26", "httpie[a, b]==3.2": "httpie[a,b]==3.2", "a==1.*": "a==1.*",
		"": "", "a b": "", "-e": "", "a@1": "", "a=1": "", "a; os_name=='nt'": "", "a\n--index-url=x": "", strings.Repeat("a", maxSpec+1): "",
	} {
		var d pins.Declaration
		_, err := declare(&d, spec)
		if want == "" {
			assert.Error(t, err, spec)
		} else if assert.NoError(t, err, spec) {
			assert.Equal(t, want, d.Tools[0].String())
		}
	}
}

func FuzzDeclare(f *testing.F) {
	f.Add("Httpie[a, b] >=3.2, !=4.*")
	f.Fuzz(func(t *testing.T, spec string) {
		var d pins.Declaration
		if _, err := declare(&d, spec); err != nil {
			return
		}
		assert.NotRegexp(t, `^-|[\s;@#/]`, d.Tools[0].String())
		_, err := declare(&d, d.Tools[0].String())
		require.NoError(t, err)
		assert.Equal(t, d.Tools[0].String(), d.Tools[1].String())
	})
}

func TestALockedWheelIsNotMeasuredAgain(t *testing.T) {
	wheel := pins.Wheel{Name: "lib", Version: "1.0", File: "lib-1.0-py3-none-any.whl", Size: 7, SHA256: strings.Repeat("a", 64)}
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/lib/", r.URL.Path, "only the project's page")
		_, _ = fmt.Fprintf(w, `<a href="/%s#sha256=%s">%[1]s</a>`, wheel.File, wheel.SHA256)
	}))
	defer index.Close()
	fetcher, err := fetch.New(fetch.Options{Dir: t.TempDir(), Sources: &sources.Sources{PyPI: sources.Index{URL: index.URL}}})
	require.NoError(t, err)
	found, err := newWheelFinder(kind.Env{Fetcher: fetcher}, time.Time{}).find(t.Context(), pypi.Target{Python: "3.13"}, []*pins.Wheel{&wheel})
	require.NoError(t, err)
	assert.Equal(t, wheel.Size, found[0].Size)
}
