// Package manual reads the README and the pages under docs/, for the tests that keep them true.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// A Page is one Markdown file. Its Path starts at the checkout's top folder.
type Page struct{ Path, Text string }

// Pages returns the whole manual.
func Pages(t testing.TB) []Page {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testbox.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := []Page{Read(t, "README.md")}
	for _, path := range paths {
		pages = append(pages, Read(t, "docs/"+filepath.Base(path)))
	}
	return pages
}

// Read returns one page.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testbox.Root(t), path))
	require.NoError(t, err)
	return Page{path, string(text)}
}

// A Block is fenced code.
type Block struct {
	Line int
	// Note is what follows Language on the fence. Readers do not see it.
	Language, Note string
	Text           string
}

var fence = regexp.MustCompile("(?ms)^```(\\w*) ?([^\n]*)\n(.*?)^```$")

// Blocks returns the page's code, in order.
func (p Page) Blocks() (blocks []Block) {
	for _, at := range fence.FindAllStringSubmatchIndex(p.Text, -1) {
		line := 1 + strings.Count(p.Text[:at[0]], "\n")
		blocks = append(blocks, Block{line, p.Text[at[2]:at[3]], p.Text[at[4]:at[5]], p.Text[at[6]:at[7]]})
	}
	return blocks
}

// Prose returns the page without its blocks.
func (p Page) Prose() string { return fence.ReplaceAllString(p.Text, "") }
