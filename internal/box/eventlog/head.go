package eventlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// head is the newest segment, as far as it has been replayed.
type head[S any] struct {
	path    string // empty in an empty log
	content []byte // up to extent.end
	state   S
	seq     uint64
	extent
}

// refresh brings l.head up to date. It replays without the folder's lock, so
// that writers wait only for the file to be copied.
func (l *Log[S]) refresh(ctx context.Context) error {
	unlock, err := l.lock(ctx, forReading)
	if errors.Is(err, fs.ErrNotExist) {
		l.head = head[S]{}
		return nil
	} else if err != nil {
		return err
	}
	newest, content, err := readNewest(l.Dir)
	unlock()
	if err != nil {
		return err
	}
	return l.replay(newest, content)
}

// readNewest returns the newest segment, or a zero file if there is none.
func readNewest(dir string) (file, []byte, error) {
	_, segments, err := list(dir)
	if err != nil || len(segments) == 0 {
		return file{}, nil, err
	}
	newest := segments[len(segments)-1]
	content, err := files.Read(newest.path, maxSegment)
	return newest, content, err
}

// replay applies the entries of a segment that l.head does not have yet.
func (l *Log[S]) replay(segment file, content []byte) (err error) {
	h := l.head
	l.head = head[S]{} // a failure leaves h half applied
	apply := func(e Entry) error {
		h.seq = e.Seq
		if err := l.Apply(&h.state, e); err != nil {
			return fmt.Errorf("%s: entry %d is %w (%v): delete its line to go on without it", h.path, e.Seq, state.ErrDamaged, err)
		}
		return nil
	}
	switch {
	case segment.path == "":
		return nil
	// The bytes are compared because a person may have repaired or replaced the file.
	case segment.path == h.path && bytes.HasPrefix(content, h.content):
		h.extent, err = scanEntries(h.path, splitLines(bytes.NewReader(content[h.end:])), h.extent, apply)
	default:
		h = head[S]{path: segment.path, seq: segment.first - 1}
		h.extent, err = scan(h.path, bytes.NewReader(content), func(state json.RawMessage) error { return json.Unmarshal(state, &h.state) }, apply)
	}
	if err == nil {
		h.content = content[:h.end]
		l.head = h
	}
	return err
}

// state returns a copy of the state that the caller may keep.
func (l *Log[S]) state() S {
	if l.Clone == nil {
		return l.head.state
	}
	return l.Clone(l.head.state)
}
