package kube

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// local returns a kubectl that runs the Pod's program in a pipeline on this machine, where it is called pod.
func local(t *testing.T, pipeline string) (k Kubectl, workspace string) {
	workspace, program := t.TempDir(), filepath.Join(t.TempDir(), "kubectl")
	script := "#!/bin/sh\nsource=${13}\npod() { python3 -IS -c \"$source\" \"$WORKSPACE\" \"$SCRATCH\"; }\n" + pipeline + "\n"
	require.NoError(t, os.WriteFile(program, []byte(script), 0o755))
	return Kubectl{program: program, env: append(os.Environ(), "WORKSPACE="+workspace, "SCRATCH="+t.TempDir())}, workspace
}

func TestAScriptGetsItsStreamsWhole(t *testing.T) {
	k, _ := local(t, "pod")
	data, out := bytes.Repeat([]byte(rand.Text()+"\x00\r\n"), 100_000), &bytes.Buffer{}
	require.NoError(t, k.exec(t.Context(), "p", "c", `touch "$SCRATCH/left"; printf '%s|' "$@"; cat`, []string{"a b", "", "$x"}, bytes.NewReader(data), out))
	assert.True(t, bytes.Equal(append([]byte("a b||$x|"), data...), out.Bytes()))

	require.NoError(t, k.exec(t.Context(), "p", "c", `sleep 1000 &`, nil, bytes.NewReader(data), nil), "neither unread input nor a child holds it")
	assert.EqualError(t, k.exec(t.Context(), "p", "c", "echo no room >&2; exit 3", nil, nil, nil), "in the box: no room")
	assert.EqualError(t, k.exec(t.Context(), "p", "c", `test -e "$SCRATCH/left" || exit 3`, nil, nil, nil), "in the box: exit code 3")
}

func TestATruncatedTransferIsAnError(t *testing.T) {
	const script = "cat; touch done"
	// The input is 4+35 bytes of command, 4+1000 of data and 4 for the end.
	const background = `fifo=$WORKSPACE/fifo; mkfifo $fifo; exec 3<&0; (exec >$fifo 2>/dev/null; pod <&3) & `
	data := strings.Repeat("x", 1000)
	for name, pipeline := range map[string]string{
		"input":                  "head -c 500 | pod",
		"input without its end":  "head -c 1043 | pod",
		"output":                 background + "head -c 500 <$fifo",
		"output without its end": background + "head -c 1008 <$fifo",
		"everything":             "exit 0",
	} {
		k, workspace := local(t, pipeline)
		require.Error(t, k.exec(t.Context(), "p", "c", script, nil, strings.NewReader(data), io.Discard), name)
		if strings.HasPrefix(name, "input") {
			assert.NoFileExists(t, filepath.Join(workspace, "done"), name)
		}
	}

	k, workspace := local(t, "pod")
	broken := errors.New("the disk failed")
	assert.ErrorIs(t, k.exec(t.Context(), "p", "c", script, nil, io.MultiReader(strings.NewReader(data), iotest.ErrReader(broken)), nil), broken)
	assert.NoFileExists(t, filepath.Join(workspace, "done"))
}
