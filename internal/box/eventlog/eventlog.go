// Package eventlog is a durable log of JSON entries that many processes share,
// and the state that its entries add up to.
//
// The log is a folder of segments. Each segment begins with the state as it
// was before the segment's first entry, so reading the state costs one segment
// however long the log is, and old segments can be thinned and dropped without
// changing the state.
//
// A segment is events-SEQ.jsonl: a header with the format and that state, and
// then an [Entry] on each line, which is synced before its update succeeds. A
// torn last line is ignored. A damaged one is an error that names it.
// history-SEQ.jsonl has the older entries that are not transient. A reader of
// the files takes those first, skips any Seq that it has seen, and ignores *.new.
package eventlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Format is the version of the files that this package reads and writes.
const Format = 1

// Entry is one line of the log.
type Entry struct {
	// Seq counts from 1 and is never used twice. Update sets it, and Time.
	Seq  uint64          `json:"seq"`
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Log is a log whose entries add up to an S, which must survive a round trip
// through JSON. It remembers what it has replayed, holds nothing open and is
// safe for concurrent use.
type Log[S any] struct {
	// Dir is made by the first Update.
	Dir string
	// Apply adds one entry to a state that starts as S's zero value.
	Apply func(*S, Entry) error
	// Clone copies a state deeply. It may be nil if assignment does that.
	Clone func(S) S
	// Transient names the type of entry that is not worth keeping once it is old.
	Transient string

	limits *limits // nil but in tests

	once     sync.Once
	headLock chan struct{}
	head     head[S]
}

// limits bound the log's size.
type limits struct {
	segmentBytes int64 // of entries, after which a new segment begins
	segments     int   // kept complete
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
	state, _, err := l.peek(ctx)
	return state, err
}

// Last returns the Seq of the last entry, or 0.
func (l *Log[S]) Last(ctx context.Context) (uint64, error) {
	_, seq, err := l.peek(ctx)
	return seq, err
}

func (l *Log[S]) peek(ctx context.Context) (state S, seq uint64, err error) {
	unlock, err := l.lockHead(ctx)
	if err != nil {
		return state, 0, err
	}
	defer unlock()
	if err := l.refresh(ctx); err != nil {
		return state, 0, err
	}
	return l.state(), l.head.seq, nil
}

// Update appends the entries that decide returns, and returns the new state
// once they are on disk. No other process appends between the state that
// decide sees and its entries, so decide must be quick.
func (l *Log[S]) Update(ctx context.Context, decide func(S) ([]Entry, error)) (S, error) {
	var none S
	unlockHead, err := l.lockHead(ctx)
	if err != nil {
		return none, err
	}
	defer unlockHead()
	// Most of the replay happens here, where nobody waits for it.
	if err := l.refresh(ctx); err != nil {
		return none, err
	}
	unlock, err := l.lock(ctx, forWriting)
	if err != nil {
		return none, err
	}
	defer unlock()
	newest, content, err := readNewest(l.Dir)
	if err == nil {
		err = l.replay(newest, content)
	}
	var entries []Entry
	if err == nil {
		entries, err = decide(l.state())
	}
	for h := &l.head; err == nil && len(entries) > 0; {
		if h.path == "" || h.end-h.start >= l.bounds().segmentBytes {
			err = l.rotate(h)
		} else {
			entries, err = l.fill(h, entries)
		}
	}
	if err != nil {
		l.head = head[S]{} // it may hold entries that are not on disk
		return none, err
	}
	return l.state(), nil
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
		h.seq, h.last, h.entries = e.Seq, e.Seq, h.entries+1
		lines, entries = append(lines, line...), entries[1:]
	}
	if err := appendAt(h.path, h.end, lines); err != nil {
		return nil, fmt.Errorf("record an event: %w", err)
	}
	h.content, h.end = append(h.content, lines...), h.end+int64(len(lines))
	return entries, nil
}
