package kube

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASealedCommandOpensNoSocket(t *testing.T) {
	open := python("import socket; socket.socket()")
	require.NoError(t, exec.Command(open[0], open[1:]...).Run())
	command := sealed(append([]string{"sh", "-c", `echo ran; "$@"`, "sh"}, open...)...)
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `(?s)^ran\n.*PermissionError`, string(out))
}
