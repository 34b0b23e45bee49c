package owner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func TestWhatMakesAnotherProject(t *testing.T) {
	store, dir := state.Store(t.TempDir()), filepath.Join(files.RealPath(t.TempDir()), "app")
	claim := func() string {
		peeked, err := Of(store, dir)
		require.NoError(t, err)
		name, err := Claim(store, dir, func(string) {})
		require.NoError(t, err)
		require.Equal(t, peeked, name)
		return name
	}
	setOrigin := func(address string) {
		require.NoError(t, os.MkdirAll(dir+"/.git", 0o755))
		require.NoError(t, os.WriteFile(dir+"/.git/config", []byte("[remote \"origin\"]\n\turl = "+address+"\n"), 0o644))
	}
	// What is moved aside keeps its inode, so that the test does not depend on the clock's tick.
	discard := func(path string) { require.NoError(t, os.Rename(path, t.TempDir()+"/old")) }

	require.NoError(t, os.Mkdir(dir, 0o755))
	assert.Equal(t, dir, claim(), "the first has the volumes that were named after the path alone")
	setOrigin("https://example.com/acme/old-name")
	assert.Equal(t, dir, claim())
	setOrigin("https://me:token@example.com/acme/app")
	assert.Equal(t, dir, claim())
	discard(dir)
	setOrigin("git@example.com:acme/app.git")
	assert.Equal(t, dir, claim())

	discard(dir + "/.git")
	setOrigin("git@example.com:other/app.git")
	second := claim()
	discard(dir)
	require.NoError(t, os.Mkdir(dir, 0o755))
	third := claim()
	all, err := All(store, dir)
	require.NoError(t, err)
	assert.Equal(t, []string{dir, second, third}, all)
	assert.NotEqual(t, second, third)

	require.NoError(t, Forget(store, dir))
	assert.Equal(t, third, claim())
}

func TestTheOriginIsThatRemoteOrElseTheFirst(t *testing.T) {
	of := func(config string) string {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(dir+"/config", []byte(config), 0o644))
		return origin(dir)
	}
	want := of("[remote \"origin\"]\nurl = /a\n")
	require.NotEmpty(t, want)
	assert.Equal(t, want, of("[remote \"x\"]\nurl = /b\n[Remote \"origin\"]\nurl = /c\nURL = /a\n[remote \"y\"]\nurl = /d\n"))
	assert.Equal(t, want, of("[submodule \"s\"]\nurl = /b\n[remote \"e\"]\n[remote \"x\"]\nurl = /a\n[remote \"y\"]\nurl = /c\n[damaged"))
}

func TestAReusedInodeIsAnotherFolder(t *testing.T) {
	first := fingerprint{Folder: files.Identity{Inode: 7, Born: 1}}
	assert.False(t, first.sameProject(fingerprint{Folder: files.Identity{Inode: 7, Born: 2}}))
	if reusesInodes {
		first = fingerprint{Folder: files.Identity{Inode: 7}, Repository: files.Identity{Inode: 8}, Origin: "a"}
		assert.False(t, first.sameProject(fingerprint{first.Folder, first.Repository, "b"}))
	}
}

func TestStoredRecords(t *testing.T) {
	store := state.Store(t.TempDir())
	file := recordFile(store, "/gone/app")
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(`{"format":1,"path":"/gone/app","projects":[
		{"folder":{"inode":1,"born":2}},
		{"suffix":"//0123456789abcdef","folder":{"inode":1,"born":3},"repository":{"inode":4,"born":5},"origin":"6f"}]}`), 0o600))
	name, err := Of(store, "/gone/app")
	require.NoError(t, err)
	assert.Equal(t, "/gone/app//0123456789abcdef", name)

	for content, want := range map[string]string{`{"format":2}`: "newer", `{`: "damaged"} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		_, err := Of(store, "/gone/app")
		assert.ErrorContains(t, err, want)
	}
}
