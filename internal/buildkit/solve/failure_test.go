package solve

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/buildkit/client"
	bk "github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tonistiigi/fsutil"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/llb"
)

func isTransient(err error) bool {
	_, transient := errors.AsType[transientError](err)
	return transient
}

func TestWhichFailuresAreRepeated(t *testing.T) {
	graph := roles{"wheels": input, "install": stage}
	cancelled := &client.Vertex{Digest: "wheels", Error: "context canceled"}
	for name, c := range map[string]struct {
		code     codes.Code
		vertices []*client.Vertex
		repeated bool
	}{
		"another build's cancellation": {codes.Canceled, nil, true},
		"another build's session":      {codes.Unavailable, []*client.Vertex{cancelled}, true},
		"a step, which cancels inputs": {codes.Unknown, []*client.Vertex{cancelled, {Digest: "install", Error: "exit code: 1"}}, false},
		"an export that is refused":    {codes.Canceled, []*client.Vertex{{Digest: "export", Error: "failed to push"}}, false},
		"a builder that is gone":       {codes.Unavailable, nil, false},
	} {
		f := newFailure(graph, shortLog)
		f.observe(&client.SolveStatus{Vertexes: c.vertices})
		assert.Equal(t, c.repeated, isTransient(f.explain(&builder.Builder{}, status.Error(c.code, "ended"))), name)
	}
}

type unreadable struct{ fsutil.FS }

func (unreadable) Walk(context.Context, string, fs.WalkDirFunc) error { return io.ErrUnexpectedEOF }

// Each vertex here has the name that would suit the other.
func TestTheRealBuildersFailuresAreToldApartWithoutNames(t *testing.T) {
	t.Parallel()
	b, err := builder.Connect(t.Context(), builder.Options{Addr: daemons.StartBuildkit(t).Addr})
	require.NoError(t, err)
	defer func() { _ = b.Close() }()
	fail := func(state bk.State) error {
		definition, err := Marshal(t.Context(), state, false)
		require.NoError(t, err)
		f := newFailure(roles{}, longLog)
		require.NoError(t, f.graph.add(definition))
		statuses, solved := make(chan *client.SolveStatus), make(chan error, 1)
		go func() {
			_, err := b.Solve(t.Context(), definition, client.SolveOpt{LocalMounts: map[string]fsutil.FS{"broken": unreadable{}}}, statuses)
			solved <- err
		}()
		for status := range statuses {
			f.observe(status)
		}
		err = <-solved
		require.Error(t, err)
		return f.explain(b, err)
	}

	err = fail(bk.Local("broken", bk.WithCustomName("apt: install")))
	assert.True(t, isTransient(err), err)

	busybox, err := os.ReadFile(daemons.Tool(t, "busybox"))
	require.NoError(t, err)
	err = fail(bk.Scratch().File(bk.Mkfile("/sh", 0o755, busybox)).
		Run(bk.Args([]string{"/sh", "-c", "exit 3"}), bk.Network(bk.NetModeNone), bk.WithCustomName("inputs: pip")).Root())
	assert.False(t, isTransient(err), err)
	assert.EqualError(t, err, `the step "inputs: pip" failed with no output: exit code: 3`)
}

func TestABuildGetsPastTheFolderThatAKilledBuilderLeft(t *testing.T) {
	t.Parallel()
	daemon := daemons.StartBuildkit(t)
	snapshots, err := filepath.Glob(filepath.Join(daemon.Dir, "data/*/snapshots/snapshots"))
	require.NoError(t, err)
	require.Len(t, snapshots, 1)
	require.NoError(t, os.MkdirAll(filepath.Join(snapshots[0], "1/fs"), 0o755))

	b, err := builder.Connect(t.Context(), builder.Options{Addr: daemon.Addr})
	require.NoError(t, err)
	defer func() { _ = b.Close() }()
	var content []byte
	_, err = Solve(t.Context(), Request{
		Builder: b,
		Targets: []Target{{Image: &llb.Image{State: bk.Scratch().File(bk.Mkfile("/file", 0o644, []byte("built")))}}},
		read: func(ctx context.Context, result gateway.Reference) (err error) {
			content, err = result.ReadFile(ctx, gateway.ReadRequest{Filename: "/file"})
			return err
		},
	})
	require.NoError(t, err)
	assert.Equal(t, "built", string(content))
	assert.Contains(t, daemon.Log(), "failed to rename", "the folder was in its way")
}

func TestALongLogIsCutAtALine(t *testing.T) {
	step := digest.FromString("step")
	f := newFailure(roles{step: stage}, 20)
	f.observe(&client.SolveStatus{Vertexes: []*client.Vertex{{Digest: step, Name: "apt", Error: "exit code: 1"}}})
	for _, line := range []string{strings.Repeat("early ", 100) + "\n", "later\r\n", "last\n"} {
		f.observe(&client.SolveStatus{Logs: []*client.VertexLog{{Vertex: step, Data: []byte(line)}}})
	}
	assert.EqualError(t, f.explain(&builder.Builder{}, errors.New(`process "sh" did not complete successfully: exit code: 1`)),
		"the step \"apt\" failed. Its output:\n...\nlater\nlast")
}

func TestARepeatedExportStartsAnEmptyFile(t *testing.T) {
	dir := t.TempDir()
	file := &File{Format: "oci", Path: filepath.Join(dir, "box.tar")}
	require.NoError(t, file.Open())
	for _, content := range []string{"the first half", "whole"} {
		w, err := file.exporter(nil).Output(nil)
		require.NoError(t, err)
		_, err = io.WriteString(w, content)
		require.NoError(t, errors.Join(err, w.Close()))
		assert.NoFileExists(t, file.Path)
	}
	require.NoError(t, file.deliver(t.Context(), nil, nil))
	file.Close()

	written, err := os.ReadFile(file.Path)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(written))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
