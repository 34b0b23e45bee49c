// Package eventlog is a durable log of JSON entries that many processes share,
// and the state that its entries add up to.
//
// The log is a folder of segments. Each segment begins with the state as it
// was before the segment's first entry, so reading the state costs one segment
// however long the log is, and old segments can be thinned and dropped without
// changing the state. docs/formats.md describes the files.
package eventlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Format is the version of the files that this package reads and writes.
const Format = 1

// The ways in which a log cannot be read.
var (
	ErrNewerFormat = errors.New("written by a newer boxbuild")
	ErrDamaged     = errors.New("damaged")
)

// Entry is one line of the log.
type Entry struct {
	// Seq counts from 1 and is never used twice. Update sets it, and Time.
	Seq  uint64          `json:"seq"`
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Log is a log whose entries add up to an S, which must survive a round trip
// through JSON. It holds nothing open and is safe for concurrent use.
type Log[S any] struct {
	// Dir is made by the first Update.
	Dir string
	// Apply adds one entry to a state that starts as S's zero value.
	Apply func(*S, Entry) error
	// Transient names the type of entry that is not worth keeping once it is old.
	Transient string

	limits *limits // nil but in tests
}

// limits bound the log's size.
type limits struct {
	segmentBytes int64 // of entries, after which a new segment begins
	segments     int   // kept whole
	historyBytes int64
	histories    int
}

// A segment is small because every command replays one. Together these keep
// the last 8 MiB of all entries and 64 MiB more of those that are not transient.
var defaultLimits = limits{segmentBytes: 128 << 10, segments: 64, historyBytes: 1 << 20, histories: 64}

func (l *Log[S]) bounds() limits {
	if l.limits != nil {
		return *l.limits
	}
	return defaultLimits
}

// State returns what the entries so far add up to.
func (l *Log[S]) State(ctx context.Context) (S, error) {
	head, err := l.peek(ctx)
	return head.state, err
}

// Last returns the Seq of the last entry, or 0.
func (l *Log[S]) Last(ctx context.Context) (uint64, error) {
	head, err := l.peek(ctx)
	return head.seq, err
}

func (l *Log[S]) peek(ctx context.Context) (head[S], error) {
	var none head[S]
	unlock, err := l.lock(ctx, (*flock.Flock).TryRLockContext)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer unlock()
	return l.load()
}

// Update appends the entries that decide returns, and returns the new state
// once they are on disk. No other process appends between the state that
// decide sees and its entries, so decide must be quick.
func (l *Log[S]) Update(ctx context.Context, decide func(S) ([]Entry, error)) (S, error) {
	var none S
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return none, err
	}
	unlock, err := l.lock(ctx, (*flock.Flock).TryLockContext)
	if err != nil {
		return none, err
	}
	defer unlock()

	head, err := l.load()
	if err != nil {
		return none, err
	}
	entries, err := decide(head.state)
	if err != nil {
		return none, err
	}
	for len(entries) > 0 {
		if head.path == "" || head.end-head.start >= l.bounds().segmentBytes {
			if err := l.rotate(&head); err != nil {
				return none, err
			}
		}
		if entries, err = l.fill(&head, entries); err != nil {
			return none, err
		}
	}
	return head.state, nil
}

// head is the newest segment, replayed.
type head[S any] struct {
	path  string // empty in an empty log
	state S
	seq   uint64
	extent
}

func (l *Log[S]) load() (head[S], error) {
	var h head[S]
	_, segments, err := list(l.Dir)
	if err != nil || len(segments) == 0 {
		return h, err
	}
	newest := segments[len(segments)-1]
	h.path, h.seq = newest.path, newest.first-1
	h.extent, err = scanFile(h.path,
		func(state json.RawMessage) error { return json.Unmarshal(state, &h.state) },
		func(e Entry) error {
			h.seq = e.Seq
			if err := l.Apply(&h.state, e); err != nil {
				return fmt.Errorf("%s: entry %d is %w (%v): delete its line to go on without it", h.path, e.Seq, ErrDamaged, err)
			}
			return nil
		})
	return h, err
}

// fill appends entries until the segment is full, and returns the rest.
func (l *Log[S]) fill(h *head[S], entries []Entry) ([]Entry, error) {
	var lines []byte
	for len(entries) > 0 && h.end-h.start+int64(len(lines)) < l.bounds().segmentBytes {
		e := entries[0]
		if e.Type == "" {
			return nil, errors.New("an event has no type")
		}
		e.Seq, e.Time = h.seq+1, time.Now().UTC()
		line, err := marshalLine(e)
		if err != nil {
			return nil, err
		}
		// Applying first keeps out an entry that could never be replayed.
		if err := l.Apply(&h.state, e); err != nil {
			return nil, err
		}
		h.seq, lines, entries = e.Seq, append(lines, line...), entries[1:]
	}
	if err := appendAt(h.path, h.end, lines); err != nil {
		return nil, fmt.Errorf("record an event: %w", err)
	}
	h.end += int64(len(lines))
	return entries, nil
}

// lock takes the folder's lock, which the kernel frees if this process dies.
func (l *Log[S]) lock(ctx context.Context, try func(*flock.Flock, context.Context, time.Duration) (bool, error)) (unlock func(), err error) {
	lock := flock.New(filepath.Join(l.Dir, "lock"))
	if _, err := try(lock, ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock the event log: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}
