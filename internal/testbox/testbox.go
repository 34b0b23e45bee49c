// Package testbox gives tests the real binary and the real box. Each helper
// that needs a daemon skips its test under -short, and fails it when the
// daemon is missing.
package testbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/provider"
)

// scratch holds the binary. Main removes it.
var scratch string

// Main runs the tests of a package that uses this one. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "boxbuild-test-"); err == nil {
		// Some tests run the binary as another user.
		err = os.Chmod(scratch, 0o755)
	}
	for key, value := range map[string]string{
		// Tests reach neither GitHub, a snapshot archive nor OSV.
		"BOXBUILD_OSV_URL":      "http://127.0.0.1:0",
		"BOXBUILD_HARNESS":      "starter",
		"BOXBUILD_APT_SNAPSHOT": "off",
		"XDG_STATE_HOME":        filepath.Join(scratch, "state"),
		// As in a CI pipeline. The approval tests unset it.
		"BOXBUILD_TRUST": "1",
		// Nor may a developer's own settings or key reach a test.
		"BOXBUILD_PERSONAL":        "0",
		"BOXBUILD_FALLBACK":        "",
		"BOXBUILD_NETWORK":         "",
		"BOXBUILD_RUNTIME":         "",
		"BOXBUILD_PROVIDER":        "",
		"BOXBUILD_PROVIDER_HEADER": "",
		"BOXBUILD_MAX_TOKENS":      "",
	} {
		if value == "" {
			err = errors.Join(err, os.Unsetenv(key))
		} else {
			err = errors.Join(err, os.Setenv(key, value))
		}
	}
	for _, p := range provider.All {
		err = errors.Join(err, os.Unsetenv(p.KeyVariable))
	}
	if err != nil {
		panic(err)
	}
	code := m.Run()
	if err := os.RemoveAll(scratch); err != nil {
		panic(err)
	}
	os.Exit(code)
}

// Long skips the test under -short, which promises no daemon and no network.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a daemon or the network")
	}
}

// The environment and folder are kept from the start, before any test changes them.
var (
	startEnv    = os.Environ()
	startDir, _ = os.Getwd()
)

// Root is the checkout's top folder.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the checkout")
	return ""
}

var binary = sync.OnceValues(func() (string, error) {
	if scratch == "" {
		return "", errors.New("the package's TestMain must call testbox.Main")
	}
	path := filepath.Join(scratch, "boxbuild")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "boxbuild/cmd/boxbuild")
	build.Dir, build.Env = startDir, append(startEnv, "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// Binary is the path of boxbuild, built from the checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	require.NoError(t, err)
	return path
}

var image = sync.OnceValues(func() (string, error) {
	path, err := binary()
	if err != nil {
		return "", err
	}
	var progress strings.Builder
	build := exec.Command(path, "image", "--harness", "starter", "--progress", "plain")
	build.Env, build.Stderr = append(startEnv, "BOXBUILD_APT_SNAPSHOT=off", "BOXBUILD_FALLBACK="), &progress
	ref, err := build.Output()
	if err != nil {
		return "", fmt.Errorf("boxbuild image: %w\n%s\n'make setup' starts the daemons", err, &progress)
	}
	return strings.TrimSpace(string(ref)), nil
})

// Image is the reference of the real box with the starter harness. It is the
// image that `boxbuild run --harness starter` uses, so it stays in the engine.
func Image(t testing.TB) string {
	t.Helper()
	Long(t)
	ref, err := image()
	require.NoError(t, err)
	return ref
}
