package runtime

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox/fakeengine"
)

func TestMountsThatAreRefused(t *testing.T) {
	home, data := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	e, fake, _ := connectFake(t, fakeengine.Options{})
	opts := fakeRun(t)
	crowd := filepath.Join(opts.Workspace, "crowd")
	require.NoError(t, os.Mkdir(crowd, 0o755))
	for i := range 501 {
		require.NoError(t, os.WriteFile(fmt.Sprint(crowd, "/", i, ".key"), nil, 0o600))
	}
	one := func(source, target string) Spec {
		return Spec{Mounts: []Mount{{Source: source, Target: target, ReadOnly: true}}}
	}
	for _, c := range []struct {
		want string
		spec Spec
	}{
		{"home folder", one(home, "/data")},
		{"whole host", one("/", "/data")},
		{"own records", one(e.boxes.State.Dir(), "/data")},
		{"engine's socket", one(filepath.Dir(strings.TrimPrefix(fake.Host, "unix://")), "/data")},
		{"does not exist", one(data+"/missing", "/data")},
		{"overlaps", one(crowd, "/data")},
		{"absolute path", one(data, "data")},
		{"the box uses /bin", one(data, "/")},
		{"the box uses /usr", one(data, "/data/../usr/bin")},
		{"the box uses /workspace", one(data, "/workspace/data")},
		{"the box uses /home/box/.cache", one(data, "/home/box")},
		{"the box uses /data", Spec{Mounts: []Mount{{Source: data, Target: "/data"}, {Source: t.TempDir(), Target: "/data/more"}}}},
		{"more than 500 files", Spec{Hide: []string{"*.key"}}},
		{"more than 500 files", Spec{Hide: []string{"crowd/"}}},
		{"can match nothing", Spec{Hide: []string{"./secrets"}}},
		{"cannot be read", Spec{Hide: []string{"[a"}}},
	} {
		opts.Spec.Mounts, opts.Spec.Hide = c.spec.Mounts, c.spec.Hide
		_, err := e.Run(t.Context(), opts)
		require.ErrorIs(t, err, ErrInvalid, c.want)
		assert.ErrorContains(t, err, c.want)
	}
}
