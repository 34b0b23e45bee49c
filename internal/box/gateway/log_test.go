package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestAFloodOfRefusalsStaysSmall(t *testing.T) {
	var log testbox.Buffer
	g := newGateway(t, Config{Log: &log})
	for i := range 100 {
		g.refuse(refusef("%d\x1b[2J%s", i, strings.Repeat("x", 10_000)))
	}
	lines := strings.Split(g.Summary(), "\n")
	assert.Len(t, lines, 1+maxSummary+1)
	assert.Equal(t, "   80x others", lines[len(lines)-1])
	assert.NotContains(t, g.Summary(), "\x1b")
	assert.Less(t, len(log.String()), 100*1024)
}

func TestLogFilesAreBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "egress")
	path := func(i int) string { return filepath.Join(dir, fmt.Sprint(i, ".jsonl")) }
	write := func(i int) {
		_, err := LogFile(path(i)).Write([]byte("{}\n"))
		require.NoError(t, err)
	}
	for i := range maxLogFiles + 1 {
		write(i)
		require.NoError(t, os.Chtimes(path(i), time.Time{}, time.Unix(int64(i+1), 0)))
	}
	assert.NoFileExists(t, path(0))
	assert.FileExists(t, path(1))

	require.NoError(t, os.Truncate(path(50), maxLogSize))
	write(50)
	fresh, err := os.ReadFile(path(50))
	require.NoError(t, err)
	assert.Equal(t, "{}\n", string(fresh))
	assert.FileExists(t, path(50)+".1")

	require.NoError(t, os.Truncate(path(60), maxLogTotal))
	write(1000)
	assert.NoFileExists(t, path(70), "older than a folder's worth of bytes")
}

func TestALogThatCannotBeWrittenIsReported(t *testing.T) {
	g := newGateway(t, Config{Log: LogFile(t.TempDir())})
	g.log.record(newEntry(kindTunnel))
	assert.Contains(t, g.Summary(), "the connection log is incomplete")
}
