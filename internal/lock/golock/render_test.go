package golock

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

func fourBoxes() []pins.Box {
	var boxes []pins.Box
	for _, name := range []string{"a", "b"} {
		for _, p := range pins.Platforms() {
			boxes = append(boxes, pins.Box{Name: name, Platform: p})
		}
	}
	return boxes
}

func TestPatternsCoverEachTargetOnce(t *testing.T) {
	for targets, want := range map[string]string{
		"a/amd64 a/arm64 b/amd64 b/arm64": "*/*",
		"b/amd64 b/arm64":                 "b/*",
		"a/arm64 b/arm64":                 "*/arm64",
		"a/amd64 a/arm64 b/amd64":         "a/* b/amd64",
		"a/amd64 b/arm64":                 "a/amd64 b/arm64",
	} {
		assert.Equal(t, strings.Fields(want), lockfile.Patterns(fourBoxes(), strings.Fields(targets)))
	}
}

func aptFile(t testing.TB, debs ...pins.Deb) []byte {
	boxes := fourBoxes()
	boxes[0].Debs = debs
	files, err := Render(pins.Lock{Boxes: boxes})
	require.NoError(t, err)
	return files[fileOf(pins.KindApt)]
}

func TestEdits(t *testing.T) {
	file := string(aptFile(t, pins.Deb{Name: "git", Version: "1"}, pins.Deb{Name: "jq", Version: "2"}))
	lines := strings.Split(file, "\n")
	withoutGit := slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return strings.Contains(l, "git") })
	for name, c := range map[string]struct {
		file   string
		names  []string
		intact bool
	}{
		"as written":    {file, nil, true},
		"CRLF and BOM":  {"\uFEFF" + strings.Join(lines, "\r\n"), nil, true},
		"changed value": {strings.Replace(file, `"2"`, `"3"`, 1), []string{"jq"}, false},
		"changed box":   {strings.Replace(file, "a/amd64", "*/*", 1), []string{"git"}, false},
		"deleted line":  {strings.Join(withoutGit, "\n"), nil, false},
		"added code":    {file + "func init() {}\n", nil, false},
		"empty":         {"", nil, false},
	} {
		names, intact := edits([]byte(c.file))
		assert.Equal(t, c.names, names, name)
		assert.Equal(t, c.intact, intact, name)
	}
}

// Whatever an index says ends up as one string literal and nothing else.
func FuzzRender(f *testing.F) {
	for _, seed := range []string{"1.0", `"}}; func init() { panic(0) }; var _ = []T{{"`, "`\n//go:generate rm\n", "\n// Seal: 0\n", "\x1b[2J\u202e\xff", `pins.\`} {
		f.Add(seed)
	}
	shape := func(t testing.TB, source []byte) (nodes int, literals []string) {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			nodes++
			if literal, ok := node.(*ast.BasicLit); ok {
				value, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				literals = append(literals, value)
			}
		}
		return nodes + len(file.Comments), literals
	}
	want, _ := shape(f, aptFile(f, pins.Deb{Name: "x", Depends: "x"}))
	f.Fuzz(func(t *testing.T, text string) {
		edits([]byte(text))
		text = "x" + text
		source := aptFile(t, pins.Deb{Name: pins.AptPackage(text), Depends: text})
		nodes, literals := shape(t, source)
		assert.Equal(t, want, nodes)
		assert.Contains(t, literals, text)
		assert.False(t, bytes.ContainsFunc(source, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' }))
		_, intact := edits(source)
		assert.True(t, intact)
	})
}
