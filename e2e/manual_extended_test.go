//go:build extended

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/manual"
)

func TestExtendedManualWorksAsWritten(t *testing.T) {
	for _, page := range guides(t) {
		if slices.ContainsFunc(page.Blocks(), func(b manual.Block) bool { return b.Note == "extended" }) {
			t.Run(filepath.Base(page.Path), func(t *testing.T) { newReader(t, page).follow(page, true) })
		}
	}
}

// Each example's file begins with the commands that take it to its passing tests.
func TestExtendedExamplesPassTheirTests(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testbox.Root(t), "examples", "*", "boxbuild.toml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			r := newReaderOf(t, func(dir string) { require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Dir(file)))) })
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			commands := regexp.MustCompile(`(?m)^#   (boxbuild .*)$`).FindAllSubmatch(text, -1)
			require.NotEmpty(t, commands)
			for _, command := range commands {
				r.sh(string(command[1]))
			}
		})
	}
}
