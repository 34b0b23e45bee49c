package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// coldMachine has a builder, an engine and a download cache that are all empty.
type coldMachine struct {
	t        *testing.T
	buildkit *daemons.Buildkit
	docker   *daemons.Engine
	cache    string
	state    string
}

func newColdMachine(t *testing.T) *coldMachine {
	return &coldMachine{t, daemons.StartBuildkit(t), daemons.StartDocker(t), t.TempDir(), t.TempDir()}
}

func (m *coldMachine) env() []string {
	return []string{"BUILDKIT_HOST=" + m.buildkit.Addr, "DOCKER_HOST=" + m.docker.Host, "XDG_CACHE_HOME=" + m.cache, "XDG_STATE_HOME=" + m.state}
}

func (m *coldMachine) boxbuild(args ...string) string {
	cmd := testbox.Command(m.t, args...)
	cmd.Env = append(cmd.Env, m.env()...)
	return testbox.Must(m.t, cmd)
}

func (m *coldMachine) tags() (tags []string) {
	docker, err := engine.ConnectTo(m.t.Context(), m.docker.Host)
	require.NoError(m.t, err)
	defer func() { _ = docker.Close() }()
	list, err := docker.ImageList(m.t.Context(), client.ImageListOptions{})
	require.NoError(m.t, err)
	for _, image := range list.Items {
		tags = append(tags, strings.Join(image.RepoTags, ","))
	}
	return tags
}

// breakAt starts a build, and strikes when its progress first shows a text.
func (m *coldMachine) breakAt(text string, strike func(*os.Process)) (code int, lastWords string) {
	t := m.t
	cmd := imageCommand(t, m.env())
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var progress strings.Builder
	struck := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		progress.WriteString(lines.Text() + "\n")
		if !struck && strings.Contains(lines.Text(), text) {
			struck = true
			strike(cmd.Process)
		}
	}
	require.Error(t, cmd.Wait(), "%s", &progress)
	require.True(t, struck, "no %q in:\n%s", text, &progress)
	all := progress.String()
	return cmd.ProcessState.ExitCode(), all[strings.LastIndex(all, "boxbuild: "):]
}

// Two machines that share nothing build the box: one is offline and has another
// umask and time zone, and the other is broken at every stage of the build.
func TestColdBuildsGiveTheSameDigest(t *testing.T) {
	t.Parallel()
	ref := testbox.Image(t)
	warm := buildImage(t, imageCommand(t, nil))
	requireSame := func(t *testing.T, image builtImage) {
		require.Equal(t, ref, image.Ref)
		require.Equal(t, warm.DiffIDs, image.DiffIDs)
		require.Equal(t, warm.ConfigDigest, image.ConfigDigest)
	}

	t.Run("offline, from a copied cache", func(t *testing.T) {
		t.Parallel()
		m := newColdMachine(t)
		offline := func() *exec.Cmd {
			cmd := imageCommand(t, append(m.env(), "TZ=Pacific/Kiritimati"), "--offline", "--progress", "auto")
			cmd.Args = append([]string{"unshare", "--net", "sh", "-c", `umask 077; exec "$@"`, "sh"}, cmd.Args...)
			cmd.Path = daemons.Tool(t, "unshare")
			return cmd
		}
		empty := testbox.Run(t, offline())
		assert.Equal(t, 1, empty.Code)
		assert.Contains(t, empty.Stderr, "pins fetch")

		elsewhere := m.cache
		m.boxbuild("pins", "fetch")
		m.cache = t.TempDir()
		require.NoError(t, os.CopyFS(m.cache, os.DirFS(elsewhere)))
		image := buildImage(t, offline())
		assert.True(t, image.Built)
		assert.Regexp(t, `(?s)building apt.*building devtools.*engine: load`, image.progress)
		assert.Less(t, strings.Count(image.progress, "\n"), 20, image.progress)
		t.Log(image.progress)
		requireSame(t, image)
		assert.Equal(t, []string{ref}, m.tags())

		m.prunes(ref)
	})

	t.Run("broken at every stage", func(t *testing.T) {
		t.Parallel()
		m := newColdMachine(t)
		kill := func(p *os.Process) { require.NoError(t, p.Kill()) }
		killBuilder := func(*os.Process) { m.buildkit.Kill() }
		const fetching, solving, loading = "inputs: download", "Unpacking", "engine: load"

		m.breakAt(fetching, kill)
		for _, stage := range []string{fetching, solving} {
			code, words := m.breakAt(stage, killBuilder)
			assert.Equal(t, 1, code)
			assert.Contains(t, words, "lost the builder")
			m.buildkit.Start()
		}
		m.breakAt(solving, kill)
		code, _ := m.breakAt(solving, func(p *os.Process) { require.NoError(t, p.Signal(os.Interrupt)) })
		assert.Equal(t, 130, code)

		code, words := m.breakAt(solving, func(*os.Process) { m.docker.Kill() })
		assert.Equal(t, 1, code)
		assert.Contains(t, words, "did not load the image")
		m.docker.Start()

		// Every step is cached now, so the one load is that of the whole image.
		m.breakAt(loading, kill)
		_, words = m.breakAt(loading, killBuilder)
		assert.Contains(t, words, "lost the builder")
		m.buildkit.Start()
		_, words = m.breakAt(loading, func(*os.Process) { m.docker.Kill() })
		assert.Contains(t, words, "did not load the image")
		m.docker.Start()
		assert.NotContains(t, m.tags(), ref)

		var builds [5]testbox.Outcome
		var running sync.WaitGroup
		for i := range builds {
			cmd := imageCommand(t, m.env())
			running.Go(func() { builds[i] = testbox.Run(t, cmd) })
		}
		running.Wait()
		built := 0
		for _, out := range builds {
			var image builtImage
			require.NoError(t, json.Unmarshal([]byte(out.Stdout), &image), out.Stderr)
			requireSame(t, image)
			if image.Built {
				built++
			}
		}
		assert.Equal(t, 1, built, "the others wait for it")
		assert.Equal(t, []string{ref}, m.tags())
		partial, err := filepath.Glob(filepath.Join(m.cache, "boxbuild/downloads/*/partial/*"))
		require.NoError(t, err)
		assert.Empty(t, partial)
	})
}

// prunes is tested here because it needs an engine of its own that holds the box.
func (m *coldMachine) prunes(ref string) {
	t := m.t
	other := m.boxbuild("image", "--harness", "none", "--tag", "team/box:1")
	require.Equal(t, "team/box:1", other)
	other = m.boxbuild("image", "--harness", "none")
	listing := m.boxbuild("cache", "list")
	assert.Regexp(t, `(?m)^downloads .* true$`, listing)
	assert.Regexp(t, `(?m)^image +`+ref+` .* true$`, listing)
	assert.Regexp(t, `(?m)^image +`+other+` .* false$`, listing)

	assert.Contains(t, m.boxbuild("cache", "prune", "--dry-run"), other)
	assert.Contains(t, strings.Join(m.tags(), " "), other)
	assert.Contains(t, m.boxbuild("cache", "prune"), other)
	assert.ElementsMatch(t, []string{ref, "team/box:1"}, m.tags())
	assert.Contains(t, m.boxbuild("cache", "list"), "downloads")

	m.boxbuild("cache", "prune", "--all")
	assert.Equal(t, []string{"team/box:1"}, m.tags(), "a user's own tag is not boxbuild's to remove")
	assert.Equal(t, "nothing", m.boxbuild("cache", "list"))
}
