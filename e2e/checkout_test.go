package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// The binary and the image are made of the checkout's bytes, so equal files give equal digests.
func TestACloneWithAutoCRLFHasTheSameBytes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, autocrlf := range []string{"false", "true"} {
		testbox.Must(t, exec.Command("git", "clone", "--quiet", "--config", "core.autocrlf="+autocrlf, testbox.Root(t), filepath.Join(dir, autocrlf)))
	}
	require.FileExists(t, filepath.Join(dir, "true/go.mod"))
	testbox.Must(t, exec.Command("diff", "-rq", "-x", ".git", filepath.Join(dir, "false"), filepath.Join(dir, "true")))
}

// The fakes are a boxbuild whose mirror has dropped a .deb, and a go whose suite ends as told.
func TestTheSuiteEndsByNamingWhatARelockLeftOut(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile(filepath.Join(testbox.Root(t), "scripts/test.sh"))
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"scripts/test.sh":  string(script),
		"pins/apt_lock.go": "",
		"bin/boxbuild":     "#!/bin/sh\ncase $2 in fetch) exit $FETCH ;; update) exit $UPDATE ;; esac\n",
		"bin/go":           "#!/bin/sh\ncase $* in *' ./...') echo \"suite: relocked=$BOXBUILD_TEST_RELOCKED\"; exit $SUITE ;; esac\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".new"), []byte(content), 0o644))
		// A program that this process has just written may be busy in a child that another test forks.
		testbox.Must(t, exec.Command("install", filepath.Join(dir, name+".new"), filepath.Join(dir, name)))
	}

	const leftOut = `suite: relocked=1\n.*NOT TESTED:\n.*apt_lock.go.*\n.*config digest\n.*make pins ARGS=apt.*\n$`
	for _, c := range []struct {
		exits, ending string
		code          int
	}{
		{"FETCH=0 UPDATE=0 SUITE=0", `^suite: relocked=\n$`, 0},
		{"FETCH=1 UPDATE=0 SUITE=0", leftOut, 0},
		{"FETCH=1 UPDATE=0 SUITE=3", leftOut, 3},
		{"FETCH=1 UPDATE=1 SUITE=0", `NOTHING WAS TESTED.*\n$`, 1},
	} {
		cmd := exec.Command("sh", "-c", `"$0"/scripts/test.sh 2>&1`, dir)
		cmd.Env = append(strings.Fields(c.exits), "BOXBUILD_TEST_RELOCKED=inherited", "PATH="+dir+"/bin:"+os.Getenv("PATH"))
		out := testbox.Run(t, cmd)
		assert.Equal(t, c.code, out.Code, c.exits)
		assert.Regexp(t, c.ending, out.Stdout, c.exits)
	}
}
