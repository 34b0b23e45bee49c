package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// askVersion runs a launcher with a program that prints its arguments.
func askVersion(t *testing.T, a Agent, env ...string) string {
	program := filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\necho asked for \"$@\"\n"), 0o755))
	cmd := exec.Command("sh", "-c", script("launch.sh")+a.Launch, a.Command, "--version")
	cmd.Env = append(env, "program="+program, "PATH="+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestCodexHasItsFolderWhenAskedForItsVersion(t *testing.T) {
	home := filepath.Join(t.TempDir(), "codex")
	askVersion(t, codex, "CODEX_HOME="+home)
	assert.DirExists(t, home)
}

func TestALauncherGivesTheVersionWithNoState(t *testing.T) {
	for _, a := range All {
		if a.Launch != "" {
			assert.Equal(t, "asked for --version\n", askVersion(t, a), a.Name)
		}
	}
}
