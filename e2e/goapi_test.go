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

func TestTheExampleProgramInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	root, module := testbox.Root(t), testbox.Workspace(t)
	copyOf := func(path string) string {
		data, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(module, filepath.Base(path)), data, 0o644))
		return string(data)
	}
	source := copyOf("examples/goapi/main.go")
	copyOf("examples/goapi/main_test.go")
	copyOf("examples/goapi/go.mod")
	copyOf("go.sum")
	goCommand := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
		return cmd
	}
	testbox.Must(t, goCommand("mod", "edit", "-replace", "boxbuild="+root))

	out := testbox.Run(t, goCommand("run", "-mod=mod", ".", "tree", "--version"))
	if ref := regexp.MustCompile(`running in (\S+)`).FindStringSubmatch(out.Stderr); ref != nil {
		store := &images.Store{Engine: runEngine(t)}
		t.Cleanup(func() { assert.NoError(t, store.Remove(context.Background(), ref[1])) })
	}
	require.Zero(t, out.Code, out.Stderr)
	assert.Regexp(t, `^tree v\d`, out.Stdout)

	testbox.Must(t, goCommand("test", "-mod=mod", "-vet=off"))
	drifted := strings.Replace(source, `"tree"`, `"tree", "strace"`, 1)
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
