package hostenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
)

func TestAFileInABoxsFolderReadsOnlyWhatTheBoxGets(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, name := range []string{"MINE", "OTHER", "TERM", "OPENCODE_API_KEY"} {
		t.Setenv(name, "of the host")
	}
	dir := files.RealPath(t.TempDir())
	path := filepath.Join(dir, "vars")
	for _, c := range []struct {
		text, refusal string
		opts          Options
	}{
		{text: "B=${MINE}${OTHER}${MINE}", refusal: "reads MINE, OTHER from"},
		{text: "B=${UNSET:-$MINE}", refusal: "reads MINE"},
		{text: "B=${MINE:+set}", refusal: "reads MINE"},
		{text: "MINE", refusal: "reads MINE"},
		{text: "B=${MINE}", refusal: "reads MINE", opts: Options{Assignments: []string{"MINE=another"}}},
		{text: "B=${OPENCODE_API_KEY}", refusal: "remove that line", opts: Options{Assignments: []string{"OPENCODE_API_KEY"}}},
		{text: "B=${MINE}", opts: Options{Assignments: []string{"MINE"}}},
		{text: "B=${MINE}", opts: Options{Trust: true}},
		{text: "MINE=1\nA=${TERM}\nB=${UNSET:-$A}"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
		c.opts.Files, c.opts.Folders = []string{path}, []string{dir}
		s, err := Collect(t.Context(), c.opts)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, c.text)
		} else if assert.NoError(t, err, c.text) {
			assert.Equal(t, "of the host", s.Env["B"], c.text)
		}
	}

	require.NoError(t, os.WriteFile(path, []byte("TOKEN=${MINE}"), 0o600))
	token := func() string {
		l, err := NewLookup([]string{path}, nil)
		require.NoError(t, err)
		return l.Named("TOKEN")
	}
	assert.Equal(t, "of the host", token())
	require.NoError(t, trust.BoxStarts("box", "", []string{dir}))
	assert.Empty(t, token())
}
