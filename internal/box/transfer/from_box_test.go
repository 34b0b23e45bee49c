package transfer

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
)

// sending is a box that replies with these entries: "folder/", "symlink>target",
// "hardlink=target", "device!", or a file, which holds "box" and is setuid.
func sending(code int, entries ...string) Box {
	noSecret := func(string) (bool, error) { return false, nil }
	return Box{IsSecret: noSecret, Exec: func(_ context.Context, _ []string, _ io.Reader, stdout, _ io.Writer) (int, error) {
		_, _ = io.WriteString(stdout, "{}\n")
		out := tar.NewWriter(stdout)
		for _, entry := range entries {
			h := &tar.Header{Typeflag: tar.TypeReg, Name: entry, Mode: 0o4755}
			if name, target, ok := strings.Cut(entry, ">"); ok {
				h.Typeflag, h.Name, h.Linkname = tar.TypeSymlink, name, target
			} else if name, target, ok := strings.Cut(entry, "="); ok {
				h.Typeflag, h.Name, h.Linkname = tar.TypeLink, name, target
			} else if name, ok := strings.CutSuffix(entry, "!"); ok {
				h.Typeflag, h.Name = tar.TypeChar, name
			} else if strings.HasSuffix(entry, "/") {
				h.Typeflag = tar.TypeDir
			} else {
				h.Size = 3
			}
			_ = out.WriteHeader(h)
			_, _ = io.WriteString(out, "box"[:h.Size])
		}
		return code, out.Close()
	}}
}

// hostWith makes a folder of entries as sending spells them, whose files hold "host".
func hostWith(t *testing.T, entries ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, ">")
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte("host"), 0o644))
		}
	}
	return dir
}

// contents lists a folder's symlinks, and its files with what they hold.
func contents(t *testing.T, dir string) string {
	var found []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		assert.NotContains(t, name, ".boxbuild-")
		if target, err := os.Readlink(path); err == nil {
			found = append(found, name+">"+target)
		} else if data, err := os.ReadFile(path); err == nil {
			found = append(found, name+":"+string(data))
		}
		return err
	}))
	return strings.Join(found, " ")
}

func TestAStreamThatIsNoTreeChangesNothing(t *testing.T) {
	for _, entries := range [][]string{
		{"./", "./a", "./../out"},
		{"./", "/out"},
		{"./", "./d/", "./d/../../out"},
		{"./", "./l>..", "./l/out"},
		{"./", "./d/", "./l>d", "./l/a"},
		{"./", "./a>b", "./a"},
		{"./", "./missing/a"},
		{"./", "./"},
		{"./file", "./other"},
	} {
		dir := hostWith(t, "out")
		_, err := sending(0, entries...).CopyFrom(t.Context(), "src", dir, Options{Overwrite: true})
		assert.ErrorContains(t, err, "cannot be part of the copy", entries)
		assert.Equal(t, "out:host", contents(t, dir), entries)

		_, err = sending(0, entries...).CopyTarFrom(t.Context(), "src", io.Discard, Options{})
		assert.ErrorContains(t, err, "cannot be part of the copy", entries)
	}
}

func TestWhatCouldHarmTheHostIsLeftOut(t *testing.T) {
	dir := hostWith(t, "out", "src/mine>..")
	result, err := sending(0, "./", "./a", "./\xff", "./d/", "./d/up>../a", "./self>.", "./dangling>none",
		"./absolute>/out", "./d/above>../../out", "./chain>self/..", "./through>mine/out", "./hook>.git/hooks",
		"./hard=../out", "./device!",
		"./.git/", "./.git/config", "./d/.G\u200cit", "./bare/", "./bare/HEAD", "./bare/objects/",
	).CopyFrom(t.Context(), "src", dir, Options{})
	require.NoError(t, err)
	assert.Equal(t, "out:host src/a:box src/d/up>../a src/dangling>none src/mine>.. src/self>. src/\xff:box", contents(t, dir))
	assert.ElementsMatch(t, []Skipped{
		{"absolute", Link}, {"d/above", Link}, {"chain", Link}, {"through", Link}, {"hook", Link},
		{"hard", Special}, {"device", Special}, {".git", Git}, {"d/.G\u200cit", Git}, {"bare", Git},
	}, result.Skipped)
	assert.Equal(t, 5, result.Files)
	for name, mode := range map[string]fs.FileMode{"a": 0o755, "d": fs.ModeDir | 0o755} {
		info, err := os.Stat(filepath.Join(dir, "src", name))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode())
	}
}

func TestFilesOfTheHostAreReplacedOnlyIfAskedAndNeverThroughALink(t *testing.T) {
	dir := hostWith(t, "out", "src/file", "src/link>../out", "src/up>..")
	require.NoError(t, os.Link(filepath.Join(dir, "out"), filepath.Join(dir, "src/hard")))
	before, box := contents(t, dir), sending(0, "./", "./added", "./file", "./hard", "./link")

	_, err := box.CopyFrom(t.Context(), "src", dir, Options{})
	assert.ErrorIs(t, err, fault.ErrConflict)
	assert.Equal(t, "CopyOptions.Overwrite", fault.SettingOf(err))
	_, err = sending(0, "./", "./added", "./up/", "./up/out").CopyFrom(t.Context(), "src", dir, Options{Overwrite: true})
	assert.ErrorIs(t, err, fault.ErrConflict)
	_, err = sending(2, "./", "./added", "./file").CopyFrom(t.Context(), "src", dir, Options{Overwrite: true})
	assert.ErrorContains(t, err, "exit code 2")
	assert.Equal(t, before, contents(t, dir))

	_, err = box.CopyFrom(t.Context(), "src", dir, Options{Overwrite: true})
	require.NoError(t, err)
	assert.Equal(t, "out:host src/added:box src/file:box src/hard:box src/link:box src/up>..", contents(t, dir))
}

func TestSomeDestinationsAreRefused(t *testing.T) {
	dir := hostWith(t, "repo/.git/config", "repo/away>../home", "repo/hooks>.git", "home/file", "store/bare/HEAD", "store/bare/objects/x")
	before := contents(t, dir)
	box := sending(0, "./", "./bare/", "./bare/new")
	box.Mounted = []string{filepath.Join(dir, "repo")}
	for dest, want := range map[string]string{
		"repo/.git":      "in git's own folder",
		"store/bare/new": "in git's own folder",
		"store":          "git would take",
		"repo/away":      "the sandbox could have made",
		"repo/away/new":  "the sandbox could have made",
		"repo/hooks":     "the sandbox could have made",
		"none/new":       "has no folder",
		"home/file":      "only one of the two is a folder",
	} {
		_, err := box.CopyFrom(t.Context(), "src/.", filepath.Join(dir, dest), Options{Overwrite: true})
		assert.ErrorContains(t, err, want, dest)
	}
	assert.Equal(t, before, contents(t, dir))

	_, err := box.CopyTo(t.Context(), filepath.Join(dir, "repo/away/file"), ".", Options{})
	assert.ErrorContains(t, err, "the sandbox could have made")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, err = sending(0, "./file").CopyFrom(t.Context(), "file", filepath.Join(dir, "pipe"), Options{})
	assert.ErrorContains(t, err, "is a device, pipe or socket")
}
