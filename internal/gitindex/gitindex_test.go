package gitindex

import (
	"bytes"
	"crypto"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func sh(t testing.TB, dir, script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.invalid", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.invalid")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

const (
	fill = `; mkdir -p a/b far; for i in $(seq 200); do echo $i >a/b/file-$i; done
echo old >a/edited; echo x >a/dropped; echo y >far/away; ln -s b a/link; git add .; git commit -qm all; `
	edit = "; echo new >a/edited; echo z >a/added; echo n >a/planned; git add a/edited a/added; git add -N a/planned; git rm -q --cached a/dropped"
)

func TestEveryFormOfIndexIsRead(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"version 3": "git init -q" + fill + ":",
		"version 4": "git init -q" + fill + "git update-index --index-version 4",
		"SHA-256":   "git init -q --object-format=sha256" + fill + ":",
		"split":     "git init -q" + fill + "git config splitIndex.maxPercentChange 100; git update-index --split-index",
		"sparse":    "git init -q" + fill + "git sparse-checkout set --cone --sparse-index a",
		"worktree":  "git init -q ../main; cd ../main" + fill + "git worktree add -q ../tree; cd ../tree",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(files.RealPath(t.TempDir()), "tree")
			require.NoError(t, os.Mkdir(dir, 0o755))
			sh(t, dir, script+edit)
			var c Cache
			for file, want := range map[string][2]bool{
				"a/b/file-7": {true, true}, "a/b/file-200": {true, true}, "a/edited": {true, true}, "a/added": {true, true},
				"a/planned": {true, false}, "a/link": {true, false}, "a/dropped": {}, "a/b": {}, "a/b/file-": {}, ".git/config": {},
			} {
				assert.Equal(t, want, [2]bool{c.Tracks(dir + "/" + file), c.TracksContent(dir + "/" + file)}, file)
			}
			assert.True(t, c.TracksBelow(dir+"/a/b"))
			assert.False(t, c.TracksBelow(dir+"/a/ed"))
			assert.Equal(t, []string{dir + "/a/edited"}, c.FilesWithContent(dir+"/copy", []byte("new\r\n")))
			assert.Empty(t, c.FilesWithContent(dir+"/a/edited", []byte("old\n")))

			sh(t, dir, "git rm -q --cached a/added")
			assert.False(t, c.Tracks(dir+"/a/added"), "a changed index is read again")
		})
	}
}

func FuzzParse(f *testing.F) {
	dir := f.TempDir()
	sh(f, dir, "git init -q; touch a ab; git add .; cp .git/index 2; git update-index --index-version 4 --split-index; cp .git/index 4")
	f.Add(read(dir, "2", maxSmall))
	f.Add(read(dir, "4", maxSmall))
	f.Fuzz(func(t *testing.T, data []byte) {
		var ix Index
		if link, err := parse(bytes.NewReader(data), len(data), crypto.SHA1, &ix); err != nil {
			require.ErrorIs(t, err, errDamaged)
		} else if len(link) >= 20 {
			require.GreaterOrEqual(t, len(join(make([]entry, 70), slices.Collect(ix.from(0)), link[20:])), 70)
		}
	})
}
