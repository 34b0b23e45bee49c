package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
	"boxbuild/runtime"
)

// runMain runs a command in an empty folder, with no engine.
func runMain(t *testing.T, args ...string) (code int, stdout, stderr string) {
	dir := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "none"))
	t.Setenv("XDG_STATE_HOME", dir)
	t.Setenv("XDG_CACHE_HOME", dir)
	var streams [3]*os.File
	for i := range streams {
		file, err := os.CreateTemp(dir, "")
		require.NoError(t, err)
		defer func() { _ = file.Close() }()
		streams[i] = file
	}
	code = Main(args, streams[0], streams[1], streams[2])
	out, outErr := os.ReadFile(streams[1].Name())
	said, saidErr := os.ReadFile(streams[2].Name())
	require.NoError(t, errors.Join(outErr, saidErr))
	return code, string(out), string(said)
}

func failureOf(t *testing.T, wantExit int, args ...string) errorJSON {
	t.Helper()
	code, stdout, stderr := runMain(t, args...)
	assert.Equal(t, wantExit, code, args)
	assert.Equal(t, 1, strings.Count(stdout, "\n"), args)
	var printed struct{ Error errorJSON }
	require.NoError(t, json.Unmarshal([]byte(stdout), &printed), args)
	assert.Contains(t, stderr, "boxbuild: "+printed.Error.Message+"\n", args)
	return printed.Error
}

func TestEveryCommandWithJSONReportsAnUnknownFlagAsJSON(t *testing.T) {
	want, found := errorJSON{"usage", "unknown flag: --bogus"}, 0
	for _, cmd := range commandTree(newRootCommand(&app{})) {
		if cmd.Flag("json") != nil {
			found++
			words := strings.Fields(cmd.CommandPath())[1:]
			assert.Equal(t, want, failureOf(t, exitUsage, append(words, "--json", "--bogus")...))
			assert.Equal(t, want, failureOf(t, exitUsage, append(words, "--bogus", "--json")...))
		}
	}
	assert.NotZero(t, found)
}

func TestAFailureHasTheCodeOfItsKindAndKeepsItsExitCode(t *testing.T) {
	for _, c := range []struct {
		line, code string
		exit       int
	}{
		{"sandbox list --json", "unavailable", 1},
		{"sandbox exec shop --json true", "unavailable", 125},
		{"sandbox exec shop --bogus --json true", "usage", 2},
		{"sandbox events --after x --json", "usage", 2},
		{"sandbox start --json", "usage", 2},
		{"sandbox bogus --json", "usage", 2},
		{"sandbox cp a b --json", "usage", 2},
		{"history nothing --json", "not_found", 1},
		{"pins fetch --json --offline --platform linux/amd64 --build-arg BOGUS=1", "invalid", 2},
	} {
		assert.Equal(t, c.code, failureOf(t, c.exit, strings.Fields(c.line)...).Code, c.line)
	}
}

func TestAFailureIsJSONOnlyForBoxbuildsOwnFlag(t *testing.T) {
	for _, line := range []string{
		"sandbox list", "sandbox list --json=false", "sandbox exec shop tool --json", "sandbox exec shop -- --json",
		"sandbox attach shop -- --json", "sandbox stop shop --reason --json", "trust --json",
	} {
		code, stdout, _ := runMain(t, strings.Fields(line)...)
		assert.NotZero(t, code, line)
		assert.Empty(t, stdout, line)
	}
}

func TestAReportIsTheOnlyDocument(t *testing.T) {
	code, stdout, _ := runMain(t, "doctor", "--json", "--offline", "--harness", "starter", "--addr", "unix://"+filepath.Join(t.TempDir(), "none"))
	assert.Equal(t, exitFailure, code)
	assert.True(t, json.Valid([]byte(stdout)), stdout)
	assert.Contains(t, stdout, "with neither --addr nor")
}

func TestAnInterruptIsAFailureOfItsOwn(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(interrupt{syscall.SIGTERM})
	code, failure := (&app{started: true}).finish(ctx, nil, fault.Of(runtime.ErrNotFound, "gone"))
	assert.Equal(t, 143, code)
	assert.Equal(t, "interrupted", errorCode(failure))
}

func TestEveryCodeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	codes := []string{codeUsage, codeInterrupted, codeFailed}
	for _, row := range errorCodes {
		codes = append(codes, row.code)
	}
	for _, code := range codes {
		assert.True(t, strings.Contains(string(page), "\n| `"+code+"` |"), code)
	}
}
