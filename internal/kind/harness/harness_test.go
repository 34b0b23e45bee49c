package harness

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

type contents = map[string]string

// members lists an archive as "mode name content".
func members(t *testing.T, archive []byte) (all []string) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := r.Next()
		if err == io.EOF {
			return all
		}
		require.NoError(t, err)
		content, err := io.ReadAll(r)
		require.NoError(t, err)
		all = append(all, fmt.Sprintf("%o %s %s%s", h.Mode, h.Name, h.Linkname, content))
	}
}

func local(t *testing.T, spec string) (pins.Harness, []string) {
	source, err := selected(t, spec, pins.Harness{})
	require.NoError(t, err)
	archive, err := source.Archive(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(archive)), source.Pin.SHA256)
	return source.Pin, members(t, archive)
}

func folder(t *testing.T, umask fs.FileMode, content contents) string {
	dir := t.TempDir()
	for name, data := range content {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o666)
		if strings.HasSuffix(name, ".sh") {
			mode = 0o777
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777&^umask))
		require.NoError(t, os.WriteFile(path, []byte(data), mode&^umask))
	}
	return dir
}

func TestBuiltIn(t *testing.T) {
	pin, all := local(t, "starter")
	assert.Equal(t, pins.HarnessStarter, pin.Kind)
	for _, want := range []string{"755 tree/install.sh #!", "755 tree/tests/run.sh #!", "644 tree/README.md "} {
		assert.True(t, slices.ContainsFunc(all, func(m string) bool { return strings.HasPrefix(m, want) }), want)
	}
	pin, all = local(t, "none")
	assert.Equal(t, pins.HarnessNone, pin.Kind)
	assert.Equal(t, []string{"755 tree/ "}, all)
}

func TestAFolderCountsByItsContent(t *testing.T) {
	one := folder(t, 0o022, contents{"install.sh": "run", "skills/a.md": "a"})
	other := folder(t, 0o077, contents{"install.sh": "run", "skills/a.md": "a", ".git/HEAD": "x", ".env": "KEY=secret", "skills/__pycache__/x.pyc": "x"})
	require.NoError(t, os.Chtimes(filepath.Join(other, "install.sh"), time.Time{}, time.Unix(1, 0)))
	pin, _ := local(t, one)
	same, _ := local(t, other)
	assert.Equal(t, pin, same)
	// Image tags rest on this hash, so a change of the format has to be a decision.
	assert.Equal(t, pins.Harness{Kind: pins.HarnessCustom, SHA256: "efaa60d80717555803f311e39d29b5e12fc2e56ab91bf5d92b90849c09562ece"}, pin)

	outside := filepath.Join(folder(t, 0o022, contents{"key": "private"}), "key")
	require.NoError(t, os.Symlink(outside, filepath.Join(one, "link")))
	changed, all := local(t, one)
	assert.NotEqual(t, pin, changed)
	assert.Equal(t, []string{"755 tree/ ", "755 tree/install.sh run", "777 tree/link " + outside, "755 tree/skills/ ", "644 tree/skills/a.md a"}, all)
}

func TestBadChoices(t *testing.T) {
	withPipe, huge := folder(t, 0, contents{"install.sh": ""}), folder(t, 0, contents{"install.sh": ""})
	require.NoError(t, syscall.Mkfifo(filepath.Join(withPipe, "pipe"), 0o644))
	require.NoError(t, os.Truncate(filepath.Join(huge, "install.sh"), maxBytes+1))
	for spec, words := range map[string]string{
		"startr":                          "takes pinned, starter, none, a folder, or a git URL",
		t.TempDir():                       "no install.sh",
		filepath.Join(huge, "install.sh"): "needs a folder",
		withPipe:                          `"pipe" is not a file`,
		huge:                              "over the limit of 64 MiB",
		"ftp://git.example/harness":       "not an https, http, ssh, git or file address",
	} {
		_, err := selected(t, spec, pins.Harness{})
		assert.ErrorContains(t, err, words)
	}
}

func TestScriptsWithWindowsLineEndsAreNamed(t *testing.T) {
	const script = "#!/usr/bin/env bash\r\nset -euo pipefail\r\n"
	sound := contents{"install.sh": "#!/bin/bash\nprintf 'a\r\n'\n", "unused.sh": script}
	local(t, folder(t, 0, sound))

	_, err := selected(t, folder(t, 0, contents{"install.sh": "\ufeff" + script, "bin/tool": script, "lib.sh": "a=1\r\n", "tool.py": "#!/usr/bin/python3\r\n", "AGENTS.md": "a\r\n"}), pins.Harness{})
	assert.ErrorContains(t, err, "(CRLF) line ends, as in bin/tool, install.sh, lib.sh; save with LF")
}

func TestPublicAddress(t *testing.T) {
	for address, want := range map[string]string{
		"git@git.example:team/harness.git":    "git@git.example:team/harness.git",
		"ssh://git@git.example:2222/harness":  "ssh://git@git.example:2222/harness",
		"ssh://git:secret@git.example/h":      "ssh://git.example/h",
		"https://secret@git.example/team/h":   "https://git.example/team/h",
		"https://git.example/h?access=secret": "https://git.example/h",
	} {
		assert.Equal(t, want, public(address))
	}
}

func FuzzNoPathLeavesTheTree(f *testing.F) {
	for _, seed := range []string{"dir/file", "../x", "..", "/etc/passwd", "link/x", "dir/../../x", "dir/.GIT", "dir", "", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "tree/dir/", Typeflag: tar.TypeDir}))
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "tree/link", Typeflag: tar.TypeSymlink, Linkname: "/"}))
		_ = w.WriteHeader(&tar.Header{Name: "tree/" + name, Typeflag: tar.TypeReg}) // tar has no form for some names
		_ = w.Close()
		if unpacked, err := unpack(&archive); err == nil {
			for _, e := range unpacked.entries {
				assert.True(t, filepath.IsLocal(e.path) && !strings.HasPrefix(e.path, "link/"), e.path)
			}
		}
	})
}
