package work

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/workspace"
	"boxbuild/internal/files"
)

func TestAnExportNamesHiddenFilesWithoutThisMachinesPaths(t *testing.T) {
	dir := files.RealPath(t.TempDir())
	w := Withheld{Private: []string{"deps"}, Hiding: workspace.Hiding{
		Hide: []string{"*.key"}, Hidden: []string{dir + "/values", "/elsewhere/values"},
		HideUnder: map[string][]string{dir + "/sub": {"payroll"}, "/": {"above"}},
	}}
	stored, err := w.Export(dir)
	require.NoError(t, err)
	assert.JSONEq(t, `{"version": 1, "hide": ["*.key"], "hideUnder": {"sub": ["payroll"]}, "hidden": ["values"], "private": ["deps"]}`, string(stored))
	got, err := importWithheld(string(stored), "/other")
	require.NoError(t, err)
	w.Hidden, w.HideUnder = []string{"/other/values"}, map[string][]string{"/other/sub": {"payroll"}}
	assert.Equal(t, w, got)

	for stored, want := range map[string]string{
		`{"version": 2}`: "newer boxbuild", `{`: "damaged", `{"version": 1, "hidden": ["../x"]}`: "damaged", `{"version": 1, "private": ["/x"]}`: "damaged",
	} {
		_, err := importWithheld(stored, dir)
		assert.ErrorContains(t, err, want)
	}
}
