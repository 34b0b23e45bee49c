package pypi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

const (
	htmlPage = "\uFEFF" + `<!DOCTYPE html><meta name="pypi:repository-version" content="1.1">
<A HREF='../../files/my_lib-1.0%2Bx-py3-none-any.whl?a=1&amp;b=2#sha256=AB' data-upload-time='2026-01-02T03:04:05'>
  my_lib-1.0+x-py3-none-any.whl</A><br>
<a href="my_lib-1.1-py3-none-any.whl#md5=00" data-yanked>x</a><a name="top"></a><a href="%zz">bad</a>
<a href="/my_lib-1.2.tar.gz" data-yanked="it &lt;broke&gt;">x</a>`
	jsonPage = ` {"meta": {"api-version": "1.4"}, "files": [
{"filename": "my_lib-1.0+x-py3-none-any.whl", "url": "../../files/my_lib-1.0%2Bx-py3-none-any.whl?a=1&b=2", "hashes": {"sha256": "AB"}, "yanked": false, "upload-time": "2026-01-02T03:04:05.000000Z"},
{"filename": "my_lib-1.1-py3-none-any.whl", "url": "my_lib-1.1-py3-none-any.whl", "hashes": {"md5": "00"}, "yanked": true, "upload-time": null},
{"filename": "my_lib-1.2.tar.gz", "url": "/my_lib-1.2.tar.gz", "hashes": {}, "yanked": "it <broke>"}]}`
)

// serve answers for one project, behind a redirect as proxies have.
func serve(t *testing.T, page string) (Index, string) {
	mux := http.NewServeMux()
	mux.Handle("/simple/my-lib/", http.RedirectHandler("/real/simple/my-lib/", http.StatusFound))
	mux.HandleFunc("/real/simple/my-lib/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Index{Web: web.New(web.Options{}), URL: server.URL + "/simple"}, server.URL
}

func TestBothFormsOfAPageReadAlike(t *testing.T) {
	for _, page := range []string{htmlPage, jsonPage} {
		index, root := serve(t, page)
		files, err := index.Files(t.Context(), "My_.Lib")
		require.NoError(t, err)
		assert.Equal(t, []File{
			{Name: "my_lib-1.0+x-py3-none-any.whl", URL: root + "/real/files/my_lib-1.0%2Bx-py3-none-any.whl?a=1&b=2", SHA256: "ab", Uploaded: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)},
			{Name: "my_lib-1.1-py3-none-any.whl", URL: root + "/real/simple/my-lib/my_lib-1.1-py3-none-any.whl", Yanked: true},
			{Name: "my_lib-1.2.tar.gz", URL: root + "/my_lib-1.2.tar.gz", Yanked: true, YankReason: "it <broke>"},
		}, files)
	}
}

func TestFind(t *testing.T) {
	index, root := serve(t, `<base href="/elsewhere/"><a href="my_lib-1-py3-none-any.whl">x</a>`)
	file, err := index.Find(t.Context(), pins.Wheel{Name: "my-lib", File: "my_lib-1-py3-none-any.whl"})
	require.NoError(t, err)
	assert.Equal(t, root+"/elsewhere/my_lib-1-py3-none-any.whl", file.URL)

	_, err = index.Find(t.Context(), pins.Wheel{Name: "my-lib", File: "my_lib-2-py3-none-any.whl"})
	assert.ErrorIs(t, err, ErrNotListed)
	_, err = index.Find(t.Context(), pins.Wheel{Name: "other"})
	assert.ErrorIs(t, err, web.ErrNotFound)
}

func TestPagesThatCannotBeRead(t *testing.T) {
	for _, page := range []string{`{"files": [`, `{"meta": {"api-version": "2.0"}}`, `<meta name="pypi:repository-version" content="2.0">`} {
		index, _ := serve(t, page)
		_, err := index.Files(t.Context(), "my-lib")
		assert.ErrorContains(t, err, "check PIP_INDEX_URL", page)
	}
}

var target = Target{Python: "3.13", Glibc: "2.41", Machine: "x86_64"}

func TestChooseFollowsPipsOrder(t *testing.T) {
	best := []string{
		"x-1.0-2-cp313-cp313-manylinux_2_28_x86_64.whl",
		"x-1.0-cp313-cp313-manylinux_2_28_x86_64.whl",
		"x-1.0-cp313-cp313-manylinux2014_x86_64.whl",
		"x-1.0-cp313-cp313-manylinux1_x86_64.manylinux_2_5_x86_64.whl",
		"x-1.0-cp311-abi3-manylinux_2_17_x86_64.whl",
		"x-1.0-cp39-abi3-manylinux_2_34_x86_64.whl",
		"x-1.0-py3-none-manylinux_2_17_x86_64.whl",
		"x-1.0-cp313-none-any.whl",
		"X-1.0.0-py2.py3-none-any.whl",
	}
	files := []File{{Name: "x-1.0-cp313-cp313-manylinux_2_39_x86_64.whl", Yanked: true}}
	for _, name := range append([]string{
		"x-1.0.tar.gz", "x-1.1-py3-none-any.whl", "x-1.0rc1-py3-none-any.whl", "x-1.0-py2-none-any.whl",
		"x-1.0-cp313-cp313-manylinux_2_42_x86_64.whl", "x-1.0-cp313-cp313-manylinux_2_17_aarch64.whl",
		"x-1.0-cp313-cp313-musllinux_1_2_x86_64.whl", "x-1.0-cp313-cp313t-manylinux_2_17_x86_64.whl",
		"x-1.0-cp312-cp312-manylinux_2_17_x86_64.whl", "x-1.0-cp314-abi3-manylinux_2_17_x86_64.whl",
	}, best...) {
		files = slices.Insert(files, 0, File{Name: name})
	}
	for _, want := range append(best, "x-1.0-cp313-cp313-manylinux_2_39_x86_64.whl") {
		got, ok := target.Choose(files, "1.0")
		require.True(t, ok)
		require.Equal(t, want, got.Name)
		files = slices.DeleteFunc(files, func(f File) bool { return f.Name == want })
	}
	got, ok := target.Choose(files, "1.0")
	assert.False(t, ok, got.Name)
}

func TestSameVersion(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1.2", "1.2.0.0"}: true, {"1.0RC1", "1rc1"}: true, {"2!1.0.post1", "2!1.post1"}: true, {"1.0+x", "1+x"}: true,
		{"1.2", "1.20"}: false, {"1.0.2", "1.2"}: false, {"10", "1"}: false, {"1.0", "1.0rc1"}: false, {"1.post0", "1"}: false,
	} {
		assert.Equal(t, want, SameVersion(pair[0], pair[1]), pair)
	}
}

func FuzzParsePage(f *testing.F) {
	f.Add(htmlPage)
	f.Add(jsonPage)
	base := &url.URL{Scheme: "https", Host: "index.example", Path: "/simple/x/"}
	f.Fuzz(func(t *testing.T, page string) {
		files, _ := parsePage(base, []byte(page))
		for _, file := range files {
			name, ok := ParseWheelName(file.Name)
			if ok && target.Accepts(name) {
				_, found := target.Choose(files, name.Version)
				assert.True(t, found)
			}
		}
	})
}
