package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
)

// A team is a folder with a boxbuild.toml.
type team struct {
	t   *testing.T
	dir string
}

func newTeam(t *testing.T, file string) team {
	p := team{t, testbox.Workspace(t)}
	p.write("boxbuild.toml", file)
	p.must("pins", "update")
	return p
}

func (p team) command(args ...string) *exec.Cmd {
	cmd := testbox.Command(p.t, args...)
	cmd.Dir = p.dir
	return cmd
}

func (p team) run(args ...string) testbox.Outcome { return testbox.Run(p.t, p.command(args...)) }
func (p team) must(args ...string) string         { return testbox.Must(p.t, p.command(args...)) }

func (p team) write(name, text string) {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
}

func (p team) read(name string) string {
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p.t, err)
	return string(data)
}

func TestATeamAddsAPackageRunsItAndRemovesIt(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	stock := testbox.Image(t)
	const file = "# ours\r\n[packages]\r\napt = []   # tools\r\n\r\n[run]\r\nnetwork = \"none\"\r\n"
	p := newTeam(t, file)
	stockLock := p.read("boxbuild.lock")
	assert.Equal(t, stock, p.must("image"), "a file that adds nothing is the stock box")

	withDigest := p.read("boxbuild.lock")
	out := p.run("add", "apt:tree", "apt:no-such-package")
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `boxbuild.toml:3: .*no-such-package`, out.Stderr)
	assert.Equal(t, []string{file, withDigest}, []string{p.read("boxbuild.toml"), p.read("boxbuild.lock")})

	assert.Regexp(t, `^\+ apt:tree \d\S+$`, p.must("add", "apt:tree"))
	withTree := strings.Replace(file, "[]", `["tree"]`, 1)
	assert.Equal(t, withTree, p.read("boxbuild.toml"))

	p.write("boxbuild.toml", withTree+"[env]\r\nTEAM = \"shop\"\r\n")
	for _, args := range [][]string{{"image"}, {"run", "true"}, {"verify-pins"}, {"sandbox", "create", "drifted"}} {
		out := p.run(args...)
		assert.NotZero(t, out.Code, args)
		assert.Contains(t, out.Stderr, "boxbuild pins update", args)
	}
	assert.Equal(t, stock, p.must("image", "--file", "none"))
	p.must("pins", "update")

	ref := p.must("image")
	client, err := engine.Connect(t.Context())
	require.NoError(t, err)
	defer func() {
		assert.NoError(t, (&images.Store{Engine: client}).Remove(t.Context(), ref))
		_ = client.Close()
	}()
	inBox := testbox.Must(t, runIn(t, testbox.Workspace(t), "--file", "none", "sh", "-c", "command -v tree || echo absent"))
	assert.Equal(t, "absent", inBox)
	elsewhere := p.command("run", "--workspace", p.dir, "sh", "-c", "tree --version; echo $TEAM $BOXBUILD_NETWORK")
	elsewhere.Dir = t.TempDir()
	inBox = testbox.Must(t, elsewhere)
	assert.Regexp(t, `^tree v.*\nshop none$`, inBox)
	assert.Contains(t, p.must("verify-pins", "--require-image"), ref)
	assert.Contains(t, p.must("pins", "list", "apt"), " tree ")

	pruned := func(cmd *exec.Cmd) (names []string) {
		var report struct{ Items []struct{ Name string } }
		require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, cmd)), &report))
		for _, item := range report.Items {
			names = append(names, item.Name)
		}
		return names
	}
	prune := []string{"cache", "prune", "--dry-run", "--json"}
	assert.NotContains(t, pruned(testbox.Command(t, prune...)), ref, "another folder keeps the project's image")
	assert.NotContains(t, pruned(p.command(prune...)), stock)
	assert.Contains(t, testbox.Run(t, testbox.Command(t, "reset", "all")).Stderr, ref+" stays")
	assert.Contains(t, p.run("reset", "all").Stdout, "remove the image "+ref)

	p.write("boxbuild.toml", withTree)
	assert.Regexp(t, `^- apt:tree \d\S+$`, p.must("remove", "apt:tree"))
	assert.Equal(t, []string{file, stockLock}, []string{p.read("boxbuild.toml"), p.read("boxbuild.lock")})
	assert.Contains(t, pruned(p.command(prune...)), ref)
}

func TestChangesToOneProjectLoseNothing(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	p := newTeam(t, "")
	var adding sync.WaitGroup
	for _, name := range []string{"apt:tree", "apt:tini"} {
		cmd := p.command("add", name)
		adding.Go(func() {
			out, err := cmd.CombinedOutput()
			assert.NoError(t, err, "%s", out)
		})
	}
	adding.Wait()
	assert.Regexp(t, `(?s) tini .* tree `, p.must("pins", "list", "apt"))

	both := p.read("boxbuild.lock")
	p.write("boxbuild.lock", strings.ReplaceAll(both, "\ndebs/libc6 ", "\n# "))
	assert.Regexp(t, `(?s)boxbuild pins update.*libc6`, p.run("run", "true").Stderr)

	// One side of the merge has added tree, and the other has an older tini.
	var merged string
	for line := range strings.Lines(both) {
		switch {
		case strings.HasPrefix(line, "debs/tree "):
			line = "<<<<<<< HEAD\n" + line + "=======\n>>>>>>> other\n"
		case strings.HasPrefix(line, "debs/tini "):
			line = "<<<<<<< HEAD\n" + line + "=======\n" + strings.Replace(line, `"version":"`, `"version":"0~`, 1) + ">>>>>>> other\n"
		}
		merged += line
	}
	p.write("boxbuild.lock", merged)
	assert.Regexp(t, `boxbuild.lock:\d+: .*merge conflict.*boxbuild pins update`, p.run("image").Stderr)
	p.must("pins", "update")
	assert.Equal(t, both, p.read("boxbuild.lock"))
	assert.Empty(t, p.must("pins", "update", "--stock"), "the lock has this boxbuild's stock box already")
	assert.Equal(t, both, p.read("boxbuild.lock"))
}
