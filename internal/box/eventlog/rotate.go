package eventlog

import (
	"encoding/json"
	"fmt"
	"os"
)

// rotate begins a new segment with the state so far.
func (l *Log[S]) rotate(h *head[S]) error {
	state, err := json.Marshal(h.state)
	if err != nil {
		return err
	}
	line, err := marshalLine(header{Format, state})
	if err != nil {
		return err
	}
	next := newFile(l.Dir, "events", h.seq+1)
	if err := WriteFile(next.path, line); err != nil {
		return fmt.Errorf("record an event: %w", err)
	}
	h.path, h.content, h.extent = next.path, line, extent{start: int64(len(line)), end: int64(len(line))}

	// An old file that cannot be thinned must not stop new events. It stays,
	// and Read reports what is wrong with it.
	_ = l.thin()
	return nil
}

// thin moves what is worth keeping from old segments into histories, and
// drops the oldest histories.
func (l *Log[S]) thin() error {
	histories, segments, err := list(l.Dir)
	if err != nil {
		return err
	}
	for _, old := range segments[:max(0, len(segments)-l.bounds().segments)] {
		if histories, err = l.archive(histories, old); err != nil {
			return err
		}
	}
	for _, old := range histories[:max(0, len(histories)-l.bounds().histories)] {
		if err := os.Remove(old.path); err != nil {
			return err
		}
	}
	return nil
}

// archive copies a segment into the newest history, and then removes it. A
// crash in between leaves entries in both, so all readers skip what they have seen.
func (l *Log[S]) archive(histories []file, segment file) ([]file, error) {
	var lines []byte
	var last uint64
	keep := func(e Entry) error {
		if e.Seq <= last || e.Type == l.Transient {
			return nil
		}
		line, err := marshalLine(e)
		lines, last = append(lines, line...), e.Seq
		return err
	}
	if len(histories) > 0 {
		if _, err := scanFile(histories[len(histories)-1].path, keep); err != nil {
			return nil, err
		}
	}
	// A full history is left alone, unless it is the one that got this segment.
	if len(histories) == 0 || int64(len(lines)) >= l.bounds().historyBytes && last < segment.first {
		histories, lines = append(histories, newFile(l.Dir, "history", segment.first)), nil
	}
	before := len(lines)
	if _, err := scanFile(segment.path, keep); err != nil {
		return nil, err
	}
	if before == 0 || len(lines) > before {
		content := append(fmt.Appendf(nil, "{\"format\":%d}\n", Format), lines...)
		if err := WriteFile(histories[len(histories)-1].path, content); err != nil {
			return nil, err
		}
	}
	return histories, os.Remove(segment.path)
}
