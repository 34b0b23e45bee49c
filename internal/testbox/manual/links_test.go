package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	pageInCode  = regexp.MustCompile(`\bdocs/[a-z-]+\.md(#[a-z0-9-]+)?`)
)

// anchors names the headings as GitHub does.
func anchors(p Page) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(p.Prose(), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func assertLeadsSomewhere(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	_, err := fs.Stat(os.DirFS(testbox.Root(t)), file)
	if assert.NoError(t, err, "%s names %s", from, target) && anchor != "" {
		assert.Contains(t, anchors(Read(t, file)), anchor, "%s names %s", from, target)
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range Pages(t) {
		for _, match := range link.FindAllStringSubmatch(page.Prose(), -1) {
			switch target := match[1]; {
			case strings.HasPrefix(target, "#"):
				assertLeadsSomewhere(t, page.Path, page.Path+target)
			case !strings.HasPrefix(target, "https://"):
				assertLeadsSomewhere(t, page.Path, path.Join(path.Dir(page.Path), target))
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := Pages(t)
	for _, page := range pages[1:] {
		assert.True(t, strings.Contains(pages[0].Text, "("+page.Path+")"), "the README lacks %s", page.Path)
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	root, found := os.DirFS(testbox.Root(t)), 0
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".git", ".tools", "bin", "dist", "docs", "workspace"}, name) && entry.IsDir():
			return fs.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(name, "_test.go"):
			return nil // Tests make up projects, with docs of their own.
		}
		text, err := fs.ReadFile(root, name)
		for _, target := range pageInCode.FindAll(text, -1) {
			found++
			assertLeadsSomewhere(t, name, string(target))
		}
		return err
	}))
	assert.NotZero(t, found)
}
