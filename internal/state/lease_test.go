package state

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const engine = "engine"

// roles are what this program does as a child of a test. Each prints a line once it has
// begun, and goes on until its input ends.
var roles = map[string]func(s Store, begun func(string), ended func() bool) error{
	"lock": func(s Store, begun func(string), _ func() bool) error {
		unlock, err := Lock{Path: s.Path(Clones, "lock")}.Try()
		if err == nil {
			begun("")
			<-inputEnded
			unlock()
		}
		return err
	},
	"run": func(s Store, begun func(string), _ func() bool) error {
		l, err := s.NewRunLease(engine)
		if err == nil {
			begun(l.Name())
			<-inputEnded
			l.Release()
		}
		return err
	},
	"heir": func(s Store, begun func(string), _ func() bool) error {
		defer s.InheritLease("keeper").Release()
		begun("")
		<-inputEnded
		return nil
	},
	// A reaper removes the container of each orphan, which is a file here.
	"reaper": func(s Store, begun func(string), ended func() bool) error {
		for begun(""); !ended(); {
			for l := range s.Orphans(engine) {
				if os.Remove(s.Path(Mounts, l.Name())) == nil {
					fmt.Println(l.Name())
				}
				l.BoxGone()
			}
		}
		return nil
	},
	"reader": func(s Store, begun func(string), ended func() bool) error {
		for begun(""); !ended(); {
			s.Alive("keeper")
		}
		return nil
	},
}

var inputEnded = make(chan struct{})

func TestMain(m *testing.M) {
	role := roles[os.Args[0]]
	if role == nil {
		os.Exit(m.Run())
	}
	var ended atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		ended.Store(true)
		close(inputEnded)
	}()
	if err := role(Store(os.Args[1]), func(line string) { fmt.Println(line) }, ended.Load); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type child struct {
	cmd *exec.Cmd
	in  io.Closer
	out *bufio.Reader
	// said is its first line.
	said string
}

func spawn(t *testing.T, s Store, role string, start func(*exec.Cmd) error) *child {
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := &exec.Cmd{Path: program, Args: []string{role, s.Dir()}, Stderr: os.Stderr}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, start(cmd))
	c := &child{cmd: cmd, in: in, out: bufio.NewReader(out)}
	t.Cleanup(c.kill)
	line, err := c.out.ReadString('\n')
	require.NoError(t, err)
	c.said = strings.TrimSpace(line)
	return c
}

func (c *child) kill() { _, _ = c.cmd.Process.Kill(), c.cmd.Wait() }

// finish returns the other lines that it printed.
func (c *child) finish(t *testing.T) []string {
	require.NoError(t, c.in.Close())
	rest, err := io.ReadAll(c.out)
	require.NoError(t, err)
	require.NoError(t, c.cmd.Wait())
	return strings.Fields(string(rest))
}

func orphans(s Store, engine string) (names []string) {
	for l := range s.Orphans(engine) {
		names = append(names, l.Name())
	}
	return names
}

func reaps(s Store, name string) (reaped bool) {
	s.Reap(name, func() { reaped = true })
	return reaped
}

func assertNoLeases(t *testing.T, s Store) {
	t.Helper()
	for _, dir := range []string{s.Path(runs, engine), s.Path(leases)} {
		names, err := List(dir, "")
		require.NoError(t, err)
		assert.Empty(t, names)
	}
}

func TestAKilledHolderFreesItsLock(t *testing.T) {
	s := Store(t.TempDir())
	holder := spawn(t, s, "lock", (*exec.Cmd).Start)
	lock := Lock{Path: s.Path(Clones, "lock")}
	_, err := lock.Try()
	require.ErrorIs(t, err, ErrLocked)
	go func() { _ = holder.cmd.Process.Kill() }()
	unlock, err := lock.Wait(t.Context())
	require.NoError(t, err)
	unlock()
}

func TestAKilledRunBecomesAnOrphan(t *testing.T) {
	s := Store(t.TempDir())
	run := spawn(t, s, "run", (*exec.Cmd).Start)
	name, path := run.said, s.Path(runs, engine, run.said)
	assert.True(t, s.Alive(name))
	assert.Empty(t, orphans(s, engine))

	run.kill()
	assert.False(t, s.Alive(name))
	assert.Empty(t, orphans(s, "another engine"))
	assert.False(t, reaps(s, name), "its container may exist")
	assert.Equal(t, []string{name}, orphans(s, engine))
	assert.True(t, BoxMayExist(path), "that reaper removed nothing")

	for l := range s.Orphans(engine) {
		assert.False(t, s.Alive(name), "a reaper is no owner")
		assert.Empty(t, orphans(s, engine), "one reaper at a time")
		l.BoxGone()
	}
	assert.False(t, BoxMayExist(path))
	assertNoLeases(t, s)
}

func TestAnOwnerOutlivesItsBox(t *testing.T) {
	s := Store(t.TempDir())
	l, err := s.NewRunLease(engine)
	require.NoError(t, err)
	path := l.Path()
	l.BoxGone()
	assert.False(t, BoxMayExist(path))
	assert.True(t, s.Alive(l.Name()))
	assert.False(t, reaps(s, l.Name()))
	l.Release()
	assert.False(t, s.Alive(l.Name()))
	assert.True(t, reaps(s, l.Name()))
	assertNoLeases(t, s)
}

// Earlier releases lock this same file, and take any that they can lock for an orphan's.
func TestRunsOfEarlierReleasesAreRecognised(t *testing.T) {
	s := Store(t.TempDir())
	const name = "boxbuild-run-abcdefghijkl"
	require.NoError(t, os.MkdirAll(s.Dir()+"/runs-v1/engine", 0o700))
	f, err := os.Create(s.Dir() + "/runs-v1/engine/" + name)
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(f.Fd()), syscall.LOCK_EX))
	assert.True(t, s.Alive(name))
	assert.Empty(t, orphans(s, engine))
	require.NoError(t, f.Close())
	assert.Equal(t, []string{name}, orphans(s, engine))
}

func TestReapersTakeEachOrphanOnceAndNoLiveRun(t *testing.T) {
	s := Store(t.TempDir())
	require.NoError(t, os.MkdirAll(s.Path(Mounts), 0o700))
	reapers := []*child{spawn(t, s, "reaper", (*exec.Cmd).Start), spawn(t, s, "reaper", (*exec.Cmd).Start)}
	var abandoned, reaped []string
	for i := range 1000 {
		l, err := s.NewRunLease(engine)
		require.NoError(t, err)
		container := s.Path(Mounts, l.Name())
		require.NoError(t, os.WriteFile(container, nil, 0o600))
		require.True(t, s.Alive(l.Name()))
		require.True(t, BoxMayExist(l.Path()))
		if i%10 == 0 {
			abandoned = append(abandoned, l.Name())
		} else {
			require.NoError(t, os.Remove(container), "a reaper took a live run")
			l.BoxGone()
		}
		l.Release()
	}
	for _, reaper := range reapers {
		reaped = append(reaped, reaper.finish(t)...)
	}
	for l := range s.Orphans(engine) {
		reaped = append(reaped, l.Name())
		l.BoxGone()
	}
	assert.ElementsMatch(t, abandoned, reaped)
	assertNoLeases(t, s)
}

func TestThoseWhoAskAreNotMistakenForAnOwner(t *testing.T) {
	s := Store(t.TempDir())
	spawn(t, s, "reader", (*exec.Cmd).Start)
	for range 200 {
		// As a killed owner leaves it.
		require.NoError(t, os.MkdirAll(s.Path(leases), 0o700))
		require.NoError(t, os.WriteFile(s.leasePath("keeper"), nil, 0o600))
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { assert.False(t, s.Alive("keeper")) })
		}
		readers.Wait()
		l, err := s.TryLease("keeper")
		require.NoError(t, err)
		l.Release()
	}
}

func TestALeaseIsPassedToAChild(t *testing.T) {
	s := Store(t.TempDir())
	for _, end := range []func(*child){(*child).kill, func(c *child) { _ = c.in.Close() }} {
		l, err := s.WaitLease(t.Context(), "keeper")
		require.NoError(t, err)
		heir := spawn(t, s, "heir", l.PassTo)
		l.Release()
		assert.True(t, s.Alive("keeper"))
		_, err = s.TryLease("keeper")
		require.ErrorIs(t, err, ErrLocked)

		end(heir)
		s.AwaitEnd(t.Context(), "keeper")
		assert.False(t, s.Alive("keeper"))
		assertNoLeases(t, s)
	}
}
