package harnesstest

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/stretchr/testify/require"
)

//go:embed standin
var standIn embed.FS

// CommitStandIn commits a harness that demands what the pinned one demands, in
// its install.sh and its tests, and gives what `boxbuild check` expects of that.
func (r *Repository) CommitStandIn() string {
	r.t.Helper()
	files := map[string]string{}
	require.NoError(r.t, fs.WalkDir(standIn, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		content, err := standIn.ReadFile(name)
		files[strings.TrimPrefix(name, "standin/")] = string(content)
		return err
	}))
	return r.Commit(files)
}
