package eventlog

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"boxbuild/internal/files"
)

// Read calls fn, in order, for each entry that the log still holds whose Seq
// is above after. A slow fn holds up no writer.
func (l *Log[S]) Read(ctx context.Context, after uint64, fn func(Entry) error) error {
	return l.read(ctx, &cursor{seq: after}, fn)
}

// Follow is Read, and then waits for more until ctx ends or fn fails.
func (l *Log[S]) Follow(ctx context.Context, after uint64, fn func(Entry) error) error {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for at := (cursor{seq: after}); ; {
		if err := l.read(ctx, &at, fn); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
}

// cursor is a reader's place.
type cursor struct {
	seq uint64
	// path and end say how far the newest segment was read, so that an idle
	// follower parses nothing.
	path string
	end  int64
}

func (l *Log[S]) read(ctx context.Context, at *cursor, fn func(Entry) error) error {
	v, err := l.open(ctx, *at)
	defer v.close()
	if err != nil {
		return err
	}
	each := func(e Entry) error {
		if err := ctx.Err(); err != nil || e.Seq <= at.seq {
			return err
		}
		at.seq = e.Seq
		return fn(e)
	}
	for _, f := range v.older {
		if _, err := scan(f.Name(), f, nil, each); err != nil {
			return err
		}
	}
	if v.path == "" {
		return nil
	}
	read, err := scan(v.path, bytes.NewReader(v.newest), nil, each)
	at.path, at.end = v.path, read.end
	return err
}

// view is the log at one moment, readable without the lock: older files are
// only ever replaced or removed, and the newest, which changes, is copied.
type view struct {
	older  []*os.File
	path   string
	newest []byte
}

func (v view) close() {
	for _, f := range v.older {
		_ = f.Close()
	}
}

// open returns a view of the files that may hold entries beyond at.
func (l *Log[S]) open(ctx context.Context, at cursor) (v view, err error) {
	unlock, err := l.lock(ctx, forReading)
	if errors.Is(err, fs.ErrNotExist) {
		return v, nil
	} else if err != nil {
		return v, err
	}
	defer unlock()
	histories, segments, err := list(l.Dir)
	all := append(histories, segments...)
	if err != nil || len(all) == 0 {
		return v, err
	}
	newest := all[len(all)-1]
	if info, err := os.Stat(newest.path); err == nil && newest.path == at.path && info.Size() == at.end {
		return v, nil
	}
	for i, f := range all[:len(all)-1] {
		if all[i+1].first-1 <= at.seq {
			continue
		}
		opened, err := os.Open(f.path)
		if err != nil {
			return v, err
		}
		v.older = append(v.older, opened)
	}
	v.path = newest.path
	v.newest, err = files.Read(newest.path, maxSegment)
	return v, err
}
