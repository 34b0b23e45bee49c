package fetch_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

const childVariable = "FETCH_TEST_CHILD"

// TestMain lets the test binary be another process that uses the cache. Its
// arguments are the server, the cache, and the names of the .debs to fetch.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	var box pins.Box
	for _, name := range os.Args[3:] {
		box.Debs = append(box.Debs, debPin(name, bulk(name)))
	}
	f, err := fetcherFor(os.Args[1], fetch.Options{Dir: os.Args[2]})
	if err == nil {
		err = f.All(context.Background(), inputs(box))
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func bulk(name string) string { return strings.Repeat(name, 300_000/len(name)) }

func (w *world) child(names ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), os.Args[0], append([]string{w.URL, w.dir}, names...)...)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

func TestADamagedCopyIsReplaced(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path string) error{
		"a flipped bit": func(path string) error { return os.WriteFile(path, []byte("intacu"), 0o644) },
		"cut short":     func(path string) error { return os.WriteFile(path, nil, 0o644) },
		"a folder":      func(path string) error { return os.MkdirAll(path+"/x", 0o755) },
		"a pipe":        func(path string) error { return syscall.Mkfifo(path, 0o644) },
	} {
		w := newWorld(t)
		pin, f := w.deb("jq", "intact"), w.fetcher(fetch.Options{})
		path, err := f.Get(t.Context(), debInput(pin))
		require.NoError(t, err)
		require.NoError(t, os.Remove(path))
		require.NoError(t, damage(path))

		_, err = w.fetcher(fetch.Options{Offline: true}).Get(t.Context(), debInput(pin))
		assert.ErrorContains(t, err, "no intact copy", name)
		assert.Equal(t, "intact", w.content(f.Get(t.Context(), debInput(pin))), name)
		assert.Contains(t, w.warnings, "the cached copy of apt package jq 1:1.0+ds-1 is damaged, and is not used")
	}
}

func TestKilledInTheMiddle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wanted, abandoned := debPin("wanted", bulk("wanted")), debPin("abandoned", bulk("abandoned"))
	w.stallOnce(wanted, bulk("wanted"))
	w.stallOnce(abandoned, bulk("abandoned"))
	child := w.child("wanted", "abandoned")
	require.NoError(t, child.Start())
	w.awaitPartial(wanted)
	w.awaitPartial(abandoned)

	freed, err := w.fetcher(fetch.Options{}).Prune(fetch.PruneOptions{})
	require.NoError(t, err)
	assert.Zero(t, freed, "a download that is under way stays")

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	assert.Equal(t, bulk("wanted"), w.content(w.fetcher(fetch.Options{}).Get(t.Context(), debInput(wanted))))
	assert.Equal(t, []string{"sha256/" + wanted.SHA256}, filesIn(w.dir))
}

func TestASuspendedProcessBlocksNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pin := debPin("held", bulk("held"))
	w.stallOnce(pin, bulk("held"))
	child := w.child("held")
	require.NoError(t, child.Start())
	w.awaitPartial(pin)
	require.NoError(t, child.Process.Signal(syscall.SIGSTOP))

	f := w.fetcher(fetch.Options{})
	f.SetStallTimeout(100 * time.Millisecond)
	assert.Equal(t, bulk("held"), w.content(f.Get(t.Context(), debInput(pin))))
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
}

func TestManyProcessesDownloadEachFileOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var names, want []string
	for i := range 30 {
		name := fmt.Sprint("package", i)
		names, want = append(names, name), append(want, "sha256/"+w.deb(name, bulk(name)).SHA256)
	}
	var children []*exec.Cmd
	for range 5 {
		child := w.child(names...)
		child.Stdout = os.Stderr
		require.NoError(t, child.Start())
		children = append(children, child)
	}
	for _, child := range children {
		assert.NoError(t, child.Wait())
	}
	assert.Len(t, w.seen(), len(names))
	assert.ElementsMatch(t, want, filesIn(w.dir))
}

func TestAnUnwritableCache(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "downloads"), nil, 0o644))
	_, err := w.fetcher(fetch.Options{}).Get(t.Context(), debInput(w.deb("jq", "jq")))
	assert.ErrorContains(t, err, "cannot write to the cache "+w.dir)
	assert.ErrorContains(t, err, "XDG_CACHE_HOME")
}
