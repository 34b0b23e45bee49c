package helper

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGateLetsAllThroughWhoWait(t *testing.T) {
	const script = "../../../llb/rootfs/usr/local/libexec/boxbuild/helper"
	file := filepath.Join(t.TempDir(), "need")
	var waiting []*exec.Cmd
	for range 4 {
		cmd := exec.Command("sh", script, "gate", file+"=30", "true")
		require.NoError(t, cmd.Start())
		waiting = append(waiting, cmd)
	}
	// Each is asleep once its shell, timeout and head have the pipe.
	require.Eventually(t, func() bool {
		inputs, _ := filepath.Glob("/proc/[0-9]*/fd/0")
		holders := 0
		for _, input := range inputs {
			if target, _ := os.Readlink(input); target == file+".pipe" {
				holders++
			}
		}
		return holders == 3*len(waiting)
	}, 20*time.Second, 10*time.Millisecond)

	require.NoError(t, exec.Command("sh", script, "open", file).Run())
	for _, cmd := range waiting {
		assert.NoError(t, cmd.Wait())
	}
}
