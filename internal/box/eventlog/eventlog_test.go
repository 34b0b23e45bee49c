package eventlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
)

// tally is the state in these tests. Digest depends on the entries' order.
type tally struct {
	Count  int    `json:"count"`
	Digest uint32 `json:"digest"`
}

func (s *tally) add(n uint32) { s.Count, s.Digest = s.Count+1, s.Digest*31+n }

var tiny = limits{segmentBytes: 300, segments: 2, historyBytes: 600, histories: 1 << 20}

func newLog(dir string, bounds *limits) *Log[tally] {
	return &Log[tally]{Dir: dir, Transient: "tick", limits: bounds, Apply: func(s *tally, e Entry) error {
		var n uint32
		err := json.Unmarshal(e.Data, &n)
		s.add(n)
		return err
	}}
}

func entry(kind string, n int) Entry { return Entry{Type: kind, Data: []byte(strconv.Itoa(n))} }

func add(l *Log[tally], entries ...Entry) error {
	_, err := l.Update(context.Background(), func(tally) ([]Entry, error) { return entries, nil })
	return err
}

func seqs(t require.TestingT, l *Log[tally], after uint64) (all []uint64) {
	require.NoError(t, l.Read(context.Background(), after, func(e Entry) error {
		all = append(all, e.Seq)
		return nil
	}))
	return all
}

func newest(t require.TestingT, dir string) string {
	_, segments, err := list(dir)
	require.NoError(t, err)
	return segments[len(segments)-1].path
}

func TestReadingAnEmptyLogMakesNothing(t *testing.T) {
	l := newLog(filepath.Join(t.TempDir(), "log"), nil)
	state, err := l.State(t.Context())
	require.NoError(t, err)
	assert.Zero(t, state)
	assert.Empty(t, seqs(t, l, 0))
	assert.NoDirExists(t, l.Dir)
}

func TestATornWriteLosesNothingBeforeIt(t *testing.T) {
	t.Parallel()
	l := newLog(t.TempDir(), nil)
	require.NoError(t, add(l, entry("a", 1), entry("a", 2), entry("a", 3)))
	path := newest(t, l.Dir)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	third := bytes.LastIndexByte(whole[:len(whole)-1], '\n') + 1

	for cut := third; cut < len(whole); cut++ {
		// A power cut can leave zeros where the file had already grown.
		rest := []string{"", "\x00\x00\x00\x00", "\x00\x00\n"}[cut%3]
		require.NoError(t, os.WriteFile(path, slices.Concat(whole[:cut], []byte(rest)), 0o600))
		require.Equal(t, []uint64{1, 2}, seqs(t, l, 0))
		require.NoError(t, add(l, entry("a", 7)))
		state, err := l.State(t.Context())
		require.NoError(t, err)
		require.Equal(t, tally{3, (1*31+2)*31 + 7}, state)
	}
}

func TestUnreadableLogsAreRefusedAndLeftAlone(t *testing.T) {
	const head, one, two = `{"format":1,"state":{}}` + "\n", `{"seq":1,"type":"a","data":1}` + "\n", `{"seq":2,"type":"a","data":1}` + "\n"
	for name, c := range map[string]struct {
		content string
		kind    error
		words   string
	}{
		"newer format":     {`{"format":2,"state":[]}` + "\n", state.ErrNewer, "format 2; this one reads format 1): upgrade boxbuild"},
		"no header":        {one, state.ErrDamaged, "first line"},
		"empty":            {"", state.ErrDamaged, "first line"},
		"bad state":        {`{"format":1,"state":7}` + "\n", state.ErrDamaged, "first line"},
		"hole in the past": {head + one + "junk\n" + two, state.ErrDamaged, "line 3"},
		"bad data":         {head + `{"seq":1,"type":"a","data":"x"}` + "\n", state.ErrDamaged, "entry 1"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLog(t.TempDir(), nil)
			path := newFile(l.Dir, "events", 1).path
			require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))
			err := add(l, entry("a", 1))
			require.ErrorIs(t, err, c.kind)
			assert.ErrorContains(t, err, c.words)
			assert.ErrorContains(t, err, path)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, c.content, string(after))
		})
	}
}

func TestAnEntryThatCannotBeReplayedIsNotWritten(t *testing.T) {
	l := newLog(t.TempDir(), nil)
	require.Error(t, add(l, entry("a", 1), Entry{Type: "a", Data: []byte(`"x"`)}))
	require.Error(t, add(l, entry("", 1)))
	assert.Empty(t, seqs(t, l, 0))
}

func TestTheLogStaysBounded(t *testing.T) {
	t.Parallel()
	l := newLog(t.TempDir(), &limits{segmentBytes: 300, segments: 2, historyBytes: 600, histories: 2})
	require.NoError(t, add(l, entry("a", 1)))
	require.NoError(t, add(l, slices.Repeat([]Entry{entry("tick", 1)}, 200)...))
	kept := seqs(t, l, 0)
	assert.EqualValues(t, 1, kept[0], "transient entries push out no others")
	assert.LessOrEqual(t, len(kept), 12)

	require.NoError(t, add(l, slices.Repeat([]Entry{entry("a", 1)}, 100)...))
	files, err := filepath.Glob(filepath.Join(l.Dir, "*.jsonl"))
	require.NoError(t, err)
	assert.Len(t, files, 4)
	state, err := l.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 301, state.Count, "dropped entries still count")
}

func TestFollowSeesEachEntryOnceAcrossSegments(t *testing.T) {
	t.Parallel()
	l := newLog(filepath.Join(t.TempDir(), "log"), &tiny)
	const total = 60
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for n := range total {
			assert.NoError(t, add(l, entry("a", n)))
		}
	})
	done, next := errors.New("done"), uint64(3)
	require.ErrorIs(t, l.Follow(t.Context(), 2, func(e Entry) error {
		require.Equal(t, next, e.Seq)
		next++
		if next > total {
			return done
		}
		return nil
	}), done)

	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, l.Follow(ctx, total-1, func(Entry) error { cancel(); return nil }), context.Canceled)
}

// TestMain lets the test binary stand in for another process, which appends
// the count that it sees, for ever, and prints each count that is on disk.
func TestMain(m *testing.M) {
	dir := os.Getenv("EVENTLOG_TEST_WRITER")
	if dir == "" {
		os.Exit(m.Run())
	}
	for l := newLog(dir, &tiny); ; {
		state, err := l.Update(context.Background(), func(s tally) ([]Entry, error) {
			return []Entry{entry("a", s.Count+1)}, nil
		})
		if err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		fmt.Println(state.Count)
	}
}

func TestKilledWritersLoseNoEntryThatTheyWereToldIsSafe(t *testing.T) {
	t.Parallel()
	l := newLog(t.TempDir(), &tiny)
	var writers sync.WaitGroup
	var acknowledged [8][]int
	for i := range acknowledged {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), "EVENTLOG_TEST_WRITER="+l.Dir)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		writers.Go(func() {
			for lines := bufio.NewScanner(out); lines.Scan(); {
				n, err := strconv.Atoi(lines.Text())
				assert.NoError(t, err)
				acknowledged[i] = append(acknowledged[i], n)
				if len(acknowledged[i]) == 10+i {
					assert.NoError(t, cmd.Process.Kill())
				}
			}
			assert.ErrorContains(t, cmd.Wait(), "killed")
		})
	}
	writers.Wait()

	count := 0
	require.NoError(t, l.Read(t.Context(), 0, func(e Entry) error {
		count++
		require.EqualValues(t, count, e.Seq)
		require.Equal(t, strconv.Itoa(count), string(e.Data), "two writers decided on one state")
		return nil
	}))
	all := slices.Sorted(slices.Values(slices.Concat(acknowledged[:]...)))
	assert.GreaterOrEqual(t, count, all[len(all)-1])
	assert.Len(t, slices.Compact(slices.Clone(all)), len(all))
}

func FuzzSegment(f *testing.F) {
	const head = `{"format":1,"state":{"count":1}}` + "\n"
	f.Add([]byte(head + `{"seq":1,"type":"a","data":1}` + "\n" + `{"seq":2,"ty`))
	f.Add([]byte(head + "\x00\n" + `{"seq":9,"type":"a","data":1}` + "\n"))
	f.Add([]byte(head + strings.Repeat(`{"seq":4,"type":"a","data":1}`+"\r\n", 2)))
	f.Add([]byte(`{"format":2}` + "\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		var first, second []Entry
		at, err := scan("f", bytes.NewReader(content), nil, func(e Entry) error { first = append(first, e); return nil })
		if err != nil {
			require.True(t, errors.Is(err, state.ErrDamaged) || errors.Is(err, state.ErrNewer), err)
			return
		}
		// A writer cuts the file at the extent's end, which must lose no entry.
		again, err := scan("f", bytes.NewReader(content[:at.end]), nil, func(e Entry) error { second = append(second, e); return nil })
		require.NoError(t, err)
		require.Equal(t, at, again)
		require.Equal(t, first, second)
	})
}
