package golock

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const writerVariable = "GOLOCK_TEST_WRITER"

func generation(n int) map[string][]byte {
	contents := map[string][]byte{}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		contents[name] = fmt.Append(nil, n)
	}
	return contents
}

// TestMain lets the test binary be a process that rewrites a folder until it is killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(writerVariable)
	for n := 1; dir != ""; n++ {
		if err := replaceAll(dir, generation(n)); err != nil {
			panic(err)
		}
		fmt.Println(n)
	}
	os.Exit(m.Run())
}

func TestAKilledWriterLeavesAWholeLock(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pins")
	require.NoError(t, os.Mkdir(dir, 0o755))
	before, err := os.Stat(dir)
	require.NoError(t, err)
	require.NoError(t, replaceAll(dir, generation(0)))
	after, err := os.Stat(dir)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "a shell may be in the folder")

	for i := range 25 {
		writer := exec.Command(os.Args[0])
		writer.Env = append(os.Environ(), writerVariable+"="+dir)
		out, err := writer.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, writer.Start())
		_, err = out.Read(make([]byte, 1))
		require.NoError(t, err)
		time.Sleep(time.Duration(i) * time.Millisecond)
		require.NoError(t, writer.Process.Kill())
		require.Error(t, writer.Wait())

		seen := map[string]bool{}
		for name := range generation(0) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			seen[string(content)] = true
		}
		require.Len(t, seen, 1)
	}
}
