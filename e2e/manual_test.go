package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/osv/osvtest"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/manual"
	"boxbuild/internal/testbox/mockmodel"
)

// Each page is followed from top to bottom, in a project of its own. A toml
// block becomes boxbuild.toml, an sh block must succeed, and a console block
// must also print the lines that it shows. A note on the fence changes that:
//
//	extended      only `make test-extended` runs it, since it is slow
//	skip: REASON  it cannot be run by a test
func TestTheManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	for _, page := range guides(t) {
		t.Run(filepath.Base(page.Path), func(t *testing.T) {
			t.Parallel()
			newReader(t, page).follow(page, false)
		})
	}
}

// guides returns the pages that have commands.
func guides(t *testing.T) []manual.Page {
	return slices.DeleteFunc(manual.Pages(t), func(page manual.Page) bool {
		return !slices.ContainsFunc(page.Blocks(), func(b manual.Block) bool { return b.Language == "sh" || b.Language == "console" })
	})
}

// shop is the project that the manual speaks of.
var shop = map[string]string{
	".gitignore": ".env\n.venv/\n__pycache__/\n*.egg-info/\n",
	".env":       "OPENCODE_API_KEY=" + shopKey + "\n",
	"pyproject.toml": `[project]
name = "shop"
version = "0.1.0"
requires-python = ">=3.11"
`,
	"cart.py":      "def total(prices: list[int]) -> int:\n    return sum(prices)\n",
	"test_cart.py": "from cart import total\n\n\ndef test_total() -> None:\n    assert total([2, 3]) == 5\n",
}

const shopKey = "key-of-the-manuals-reader"

// A reader has a shell in a project, with boxbuild in PATH.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

// newReader is in the shop, with a scripted model as the provider if the page runs the agent.
func newReader(t *testing.T, page manual.Page) reader {
	r := newReaderOf(t, func(dir string) {
		for name, text := range shop {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
	})
	if strings.Contains(page.Text, "\nboxbuild audit") {
		r.env = append(r.env, "BOXBUILD_OSV_URL="+osvtest.Serve(t).URL, "XDG_CACHE_HOME="+t.TempDir())
	}
	if !strings.Contains(page.Text, "opencode run") {
		return r
	}
	model := mockmodel.Start(t, mockmodel.Options{Key: shopKey, Script: []mockmodel.Step{
		mockmodel.Write("test_empty.py", "from cart import total\n\n\ndef test_empty() -> None:\n    assert total([]) == 0\n"),
		mockmodel.Bash("pytest -q"),
		mockmodel.Say("An empty cart totals 0, and both tests pass."),
	}})
	r.env = append(r.env, "BOXBUILD_PROVIDER_URL="+model.URL)
	return r
}

// newReaderOf commits what fill writes.
func newReaderOf(t *testing.T, fill func(dir string)) reader {
	testbox.Image(t)
	gitconfig := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(gitconfig, []byte("[user]\nname = Reader\nemail = reader@example.com\n[safe]\ndirectory = *\n"), 0o644))
	r := reader{t, testbox.Workspace(t), append(os.Environ(),
		"PATH="+filepath.Dir(testbox.Binary(t))+":"+os.Getenv("PATH"),
		"BOXBUILD_TRUST=", "GIT_CONFIG_GLOBAL="+gitconfig, "XDG_STATE_HOME="+t.TempDir())}
	fill(r.dir)
	r.sh("git init -qb main; git add .; git commit -qm Start; chown -R --reference=. .")
	t.Cleanup(func() {
		r.sh(`for id in $(boxbuild sandbox list | awk 'NR > 1 { print $1 }'); do boxbuild sandbox destroy "$id"; done`)
	})
	return r
}

func (r reader) sh(script string) string {
	r.t.Helper()
	shell := exec.Command("bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Env = r.dir, r.env
	out, err := shell.CombinedOutput()
	r.t.Logf("$ %s\n%s", strings.TrimSpace(script), out)
	require.NoError(r.t, err)
	return string(out)
}

func (r reader) follow(page manual.Page, extended bool) {
	for _, block := range page.Blocks() {
		if strings.HasPrefix(block.Note, "skip: ") || block.Note == "extended" && !extended {
			continue
		}
		require.Equal(r.t, "extended", cmp.Or(block.Note, "extended"), "%s:%d has an unknown note", page.Path, block.Line)
		switch block.Language {
		case "toml":
			require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, "boxbuild.toml"), []byte(block.Text), 0o644))
		case "sh":
			r.sh(block.Text)
		case "console":
			for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block.Text, -1)[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				require.Regexp(r.t, outputLike(shown), colours.ReplaceAllString(r.sh(command), ""), "%s:%d", page.Path, block.Line)
			}
		}
	}
}

var (
	colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// varying is a hash, a version, a count or a time, and the padding that follows from them.
	varying = regexp.MustCompile(`\b[0-9a-f]{7,}\b|\d+| +`)
)

// outputLike matches output that has the shown lines in their order, among any others.
func outputLike(shown string) *regexp.Regexp {
	var lines []string
	for line := range strings.Lines(shown) {
		line = strings.TrimSpace(line)
		if line == "" || line == "…" {
			continue
		}
		lines = append(lines, `^ *`+varying.ReplaceAllStringFunc(regexp.QuoteMeta(line), func(part string) string {
			if part[0] == ' ' {
				return ` +`
			}
			return `[0-9a-f]+`
		})+` *$`)
	}
	return regexp.MustCompile(`(?ms)` + strings.Join(lines, `.*`))
}
