package osv

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/osv/osvtest"
)

func flaw(id string) osvtest.Record { return osvtest.New(id, "PyPI", "x", "introduced=0 fixed=2") }

func ids(t *testing.T, s Source) (list []string, data Data) {
	t.Helper()
	found, all, err := s.Check(t.Context(), []Package{python1})
	require.NoError(t, err)
	for _, v := range found[python1] {
		list = append(list, v.ID)
	}
	return list, all[0]
}

func refusal(t *testing.T, s Source) string {
	t.Helper()
	_, _, err := s.Check(t.Context(), []Package{python1})
	require.ErrorIs(t, err, ErrNoData)
	return err.Error()
}

func write(t *testing.T, dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return path
}

func TestAFolderAsPeopleMakeOne(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(flaw("X-3").JSON(t))
	require.NoError(t, err)
	write(t, dir, "PyPI/all.zip", osvtest.Zip(t, flaw("X-1"), flaw("X-5"), flaw("X-6").With("withdrawn", osvtest.Modified)))
	write(t, dir, "own/a.JSON", append([]byte("\ufeff"), flaw("X-2").JSON(t)...))
	write(t, dir, "own/b.json", wide)
	write(t, dir, "own/newer.json", flaw("X-5").With("modified", "2026-05-01T00:00:00Z").With("withdrawn", "2026-05-01T00:00:00Z").JSON(t))
	write(t, dir, "more/dated.json", osvtest.New("X-8", "PyPI", "y", "introduced=0").With("modified", "2026-05-01T00:00:00Z").JSON(t))
	write(t, dir, "config.yaml", []byte("a: b"))
	write(t, dir, "more/future.json", osvtest.New("X-7", "PyPI", "y", "introduced=0").With("modified", "2999-01-01T00:00:00Z").JSON(t))
	write(t, dir, "own/._a.json", []byte{0, 5, 22, 7})
	write(t, dir, ".git/x.json", []byte("{"))
	write(t, dir, "package.json", []byte(`{"name": "tools"}`))
	write(t, dir, "README.md", []byte("text"))
	write(t, elsewhere, "c.json", flaw("X-4").JSON(t))
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(dir, "linked")))
	require.NoError(t, os.Symlink(dir, filepath.Join(elsewhere, "loop")))

	found, data := ids(t, Source{Dir: dir})
	assert.Equal(t, []string{"X-1", "X-2", "X-3", "X-4"}, found)
	assert.Equal(t, "2026-03-04", data.Newest.Format(time.DateOnly), "the archive is as old as it is")
	assert.Zero(t, data.Fetched)
	_, data = ids(t, Source{Dir: filepath.Join(dir, "more")})
	assert.Equal(t, "2026-05-01", data.Newest.Format(time.DateOnly))
}

// claim returns a zip of one member that claims a size.
func claim(t *testing.T, name string, size uint64) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	w, err := archive.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: size, CompressedSize64: 9})
	require.NoError(t, err)
	_, err = w.Write([]byte(`{"id":""}`))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

func TestDataThatIsMissingOrUnreadableIsAnError(t *testing.T) {
	assert.Contains(t, refusal(t, Source{Dir: filepath.Join(t.TempDir(), "none")}), "no such file")
	for _, record := range []osvtest.Record{osvtest.New("X-1", "npm", "x", "introduced=0"), flaw("X-1").With("withdrawn", osvtest.Modified)} {
		dir := t.TempDir()
		write(t, dir, "a.json", record.JSON(t))
		assert.Contains(t, refusal(t, Source{Dir: dir}), "add PyPI/all.zip")
	}

	whole := osvtest.Zip(t, flaw("X-1"))
	for name, c := range map[string]struct {
		data []byte
		says string
	}{
		"cut.json":          {flaw("X-1").JSON(t)[:40], "not an OSV record"},
		"empty.json":        {nil, "not an OSV record"},
		"list.json":         {[]byte("[" + string(flaw("X-1").JSON(t)) + "]"), "not an OSV record"},
		"answer.json":       {[]byte(`{"vulns": [` + string(flaw("X-1").JSON(t)) + "]}"), "a file of its own"},
		"unnamed.json":      {flaw("").JSON(t), "no id"},
		"ranges.json":       {flaw("X-1").WithAffected("ranges", "all").JSON(t), "ranges.json"},
		"deep.json":         {[]byte(`{"credits":` + strings.Repeat("[", 1<<20)), "not an OSV record"},
		"purl.json":         {flaw("X-1").WithAffected("package", map[string]string{"purl": "pkg:pypi/x"}).JSON(t), "lacks its ecosystem"},
		"name.json":         {flaw("X-1").WithAffected("package", map[string]string{"name": "x"}).JSON(t), "lacks its ecosystem"},
		"nameless.json":     {flaw("X-1").WithAffected("package", map[string]string{"ecosystem": "PyPI"}).JSON(t), "or its name"},
		"items.json":        {[]byte(`{"affected":[` + strings.Repeat("{},", maxItems+1) + "{}]}"), "over the limit"},
		"events.json":       {osvtest.New("X-1", "PyPI", "x", strings.Repeat("fixed=2 ", maxEvents)).JSON(t), "over the limit"},
		"version.json":      {osvtest.New("X-1", "PyPI", "x", "fixed="+strings.Repeat("9", maxVersion+1)).JSON(t), "over the limit"},
		"product.json":      {flaw("X-1").With("aliases", make([]string, maxItems/500)).With("affected", slices.Repeat(flaw("X-1")["affected"].([]map[string]any), 600)).JSON(t), "IDs and ratings"},
		"PYSEC-2026-1.yaml": {[]byte("id: PYSEC-2026-1"), "convert it"},
		"all.jsonl":         {flaw("X-1").JSON(t), "convert it"},
		"yaml.zip":          {claim(t, "vulns/PYSEC-2026-1.yaml", 9), "convert it"},
		"cut.zip":           {whole[:len(whole)/2], "not a valid zip"},
		"large.zip":         {claim(t, "a.json", maxRecord+1), "over the limit"},
		"vast.zip":          {claim(t, "a.txt", 1<<63), "over the limit"},
		"lying.zip":         {claim(t, "a.json", 2), "a.json"},
		"nested.zip":        {claim(t, "PyPI/all.zip", 9), "unpack the outer one"},
	} {
		dir := osvtest.Folder(t)
		path := write(t, dir, name, c.data)
		message := refusal(t, Source{Dir: dir})
		assert.Contains(t, message, path)
		assert.Contains(t, message, c.says)
	}

	for name, size := range map[string]int64{"sparse.json": maxRecord + 1, "sparse.zip": maxArchive + 1} {
		dir := osvtest.Folder(t)
		require.NoError(t, os.Truncate(write(t, dir, name, nil), size))
		assert.Contains(t, refusal(t, Source{Dir: dir}), "over the limit")
	}
	dir := osvtest.Folder(t)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe.json"), 0o644))
	assert.Contains(t, refusal(t, Source{Dir: dir}), "pipe.json")
}

func TestArchivesAreCachedAndRefreshed(t *testing.T) {
	server := osvtest.Serve(t, flaw("X-1"))
	t.Setenv(URLSetting, strings.Replace(server.URL, "://", "://me:s3cret@", 1))
	online := Source{Web: web.New(web.Options{Attempts: 1}), CacheDir: t.TempDir(), Notify: func(string) {}}
	offline, refresh := online, online
	offline.Offline, refresh.Refresh = true, true
	index := filepath.Join(online.CacheDir, cacheFolder, "PyPI.zst")
	expect := func(s Source, downloads bool, want ...string) Data {
		t.Helper()
		found, data := ids(t, s)
		assert.Equal(t, want, found)
		if downloads {
			assert.Equal(t, []string{"GET /PyPI/all.zip"}, server.Requests())
		}
		assert.Empty(t, server.Requests())
		return data
	}

	assert.Contains(t, refusal(t, offline), "no intact vulnerability records for PyPI")
	unwritable := online
	unwritable.CacheDir = write(t, t.TempDir(), "file", nil)
	assert.Contains(t, refusal(t, unwritable), "set XDG_CACHE_HOME")
	data := expect(online, true, "X-1")
	assert.Equal(t, 2, data.Records)
	assert.Equal(t, "2026-03-04", data.Newest.Format(time.DateOnly))
	server.Publish(t, flaw("X-2"))
	assert.Equal(t, data, expect(online, false, "X-1"))
	expect(refresh, true, "X-2")

	// The age is in the index, since a copy of the cache has new dates.
	var end trailer
	selected := &selection{Data: Data{Ecosystem: PyPI}}
	origin, err := readIndex(index, selected)
	require.NoError(t, err)
	end.Origin, end.Data = origin, Data{Ecosystem: PyPI, Fetched: time.Now().Add(-maxAge)}
	age := func() {
		require.NoError(t, withFile(write(t, t.TempDir(), "old.zip", osvtest.Zip(t, flaw("X-0"))), func(f *os.File) error { return writeIndex(t.Context(), index, f, end) }))
	}
	age()
	expect(offline, false, "X-0")
	expect(online, true, "X-2")

	intact, err := os.ReadFile(index)
	require.NoError(t, err)
	flipped := bytes.Clone(intact)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{nil, intact[:len(intact)-3], flipped} {
		require.NoError(t, os.WriteFile(index, damaged, 0o644))
		refusal(t, offline)
		expect(online, true, "X-2")
	}

	// A refresh that fails is an error, and leaves the old records.
	age()
	for _, archive := range [][]byte{[]byte("<html>Log in</html>"), osvtest.Zip(t)} {
		server.Replace("PyPI", archive)
		message := refusal(t, online)
		assert.Contains(t, message, "takes the cached ones")
		assert.NotContains(t, message, "s3cret")
		server.Requests()
		expect(offline, false, "X-0")
	}
	left, err := os.ReadDir(filepath.Dir(index))
	require.NoError(t, err)
	assert.Len(t, left, 1)

	server.Publish(t, flaw("X-2"))
	expect(online, true, "X-2")
	server = osvtest.Serve(t, flaw("X-3"))
	t.Setenv(URLSetting, server.URL)
	expect(online, true, "X-3")
}
