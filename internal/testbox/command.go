package testbox

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Command prepares the binary to run in an empty folder of its own. It is
// killed when the test ends. Append to its Env to add variables.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), os.Environ()
	if len(args) > 0 && args[0] == "doctor" {
		// It would contact the real model provider.
		provider := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(provider.Close)
		cmd.Env = append(cmd.Env, "BOXBUILD_PROVIDER_URL="+provider.URL)
	}
	return cmd
}

// Outcome is the result of a finished command.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs cmd to its end, whatever its exit code.
func Run(t testing.TB, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must runs cmd, requires success, and returns its trimmed stdout.
func Must(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out := Run(t, cmd)
	require.Zero(t, out.Code, "%s\n%s\n%s", cmd, out.Stdout, out.Stderr)
	return strings.TrimSpace(out.Stdout)
}
