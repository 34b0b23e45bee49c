package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
)

// copyExample returns a copy of an example's module that builds against this checkout, and a go command for it.
func copyExample(t *testing.T, name string) (module string, goCommand func(args ...string) *exec.Cmd) {
	root, module := testbox.Root(t), testbox.Workspace(t)
	require.NoError(t, os.CopyFS(module, os.DirFS(filepath.Join(root, "examples", name))))
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.sum"), sums, 0o644))
	goCommand = func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
		return cmd
	}
	testbox.Must(t, goCommand("mod", "edit", "-replace", "boxbuild="+root))
	return module, goCommand
}

func TestTheExampleProgramInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	module, goCommand := copyExample(t, "goapi")
	source, err := os.ReadFile(filepath.Join(module, "main.go"))
	require.NoError(t, err)

	out := testbox.Run(t, goCommand("run", "-mod=mod", ".", "tree", "--version"))
	if ref := regexp.MustCompile(`running in (\S+)`).FindStringSubmatch(out.Stderr); ref != nil {
		store := &images.Store{Engine: runEngine(t)}
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), ref[1])) })
	}
	require.Zero(t, out.Code, out.Stderr)
	assert.Regexp(t, `^tree v\d`, out.Stdout)

	testbox.Must(t, goCommand("test", "-mod=mod", "-vet=off"))
	drifted := strings.Replace(string(source), `"tree"`, `"tree", "strace"`, 1)
	require.NoError(t, os.WriteFile(filepath.Join(module, "main.go"), []byte(drifted), 0o644))
	out = testbox.Run(t, goCommand("test", "-vet=off"))
	assert.NotZero(t, out.Code)
	assert.Contains(t, out.Stdout, "box.lock: apt strace: wanted", out.Stderr)

	// BuildKit's own go.mod lists all that its daemon needs. Neither of the others may.
	graph := testbox.Must(t, goCommand("mod", "graph"))
	required := strings.Join(regexp.MustCompile(`(?m)^(example\.com/goapi|boxbuild@\S+) .*`).FindAllString(graph, -1), "\n")
	assert.Contains(t, required, "boxbuild@v0.0.0 github.com/moby/buildkit@")
	for _, daemonOnly := range []string{"azure-sdk-for-go", "aws-sdk-go", "containernetworking/cni", "go-runc", "bbolt"} {
		assert.Contains(t, graph, daemonOnly)
		assert.NotContains(t, required, daemonOnly)
	}
}

func TestAGoProgramObeysAProjectOnceItIsApproved(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	module, goCommand := copyExample(t, "goproject")
	testbox.Must(t, goCommand("build", "-mod=mod", "-o", "example"))
	const file = "harness = 'starter'\n[env]\nTEAM = 'shop'\n[run]\nnetwork = 'none'\nhide = ['plans.txt']\nenv-file = 'box.vars'\n"
	l := newLaptop(t, "boxbuild.toml", file, "plans.txt", "private\n", "notes.txt", "public\n", "box.vars", "STAGE=test\n")
	l.pipeline("pins", "update")
	run := func() testbox.Outcome {
		script := "cat plans.txt notes.txt; echo $TEAM $STAGE $BOXBUILD_NETWORK; exit 3"
		return testbox.Run(t, exec.CommandContext(t.Context(), filepath.Join(module, "example"), l.dir, "sh", "-c", script))
	}
	refused := func(why string) {
		out := run()
		assert.Equal(t, 1, out.Code)
		assert.Contains(t, out.Stderr, why)
		assert.Empty(t, out.Stdout)
	}
	refused("is not approved")

	l.must("trust")
	out := run()
	image, store := l.must("image"), &images.Store{Engine: runEngine(t)}
	t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), image)) })
	assert.Equal(t, 3, out.Code, out.Stderr)
	assert.Equal(t, "public\nshop test none\n", out.Stdout)

	l.write("boxbuild.toml", strings.Replace(file, "plans.txt", "other.txt", 1))
	refused("has changed since it was approved")
}
