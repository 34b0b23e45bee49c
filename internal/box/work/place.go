package work

import (
	"context"
	"errors"

	"boxbuild/internal/box/clone"
)

// An access is what a script may do to a clone.
type access int

const (
	readOnly access = iota
	writable
)

// A place is where a clone's files are, for the length of one command: a [volume] or a [claim].
type place interface {
	// unfinished quotes the command that completes the clone, or "" if it is complete.
	unfinished() string
	// unused reports whether the record alone shows that the place holds nobody's work.
	unused() bool
	// locate comes before the methods below. Its error matches errGone if the files no longer exist,
	// and is [elsewhere] if they may, out of reach.
	locate(ctx context.Context) error
	running(ctx context.Context) (bool, error)
	// checkFree fails if the clone has a user that a discard does not end.
	checkFree(ctx context.Context) error
	runner(access) clone.Runner
	// close ends what the runners have started, even if ctx has ended.
	close(ctx context.Context)
	// remove removes the files, and the box's state.
	remove(ctx context.Context) error
}

// placeOf takes the most access that the command's scripts need.
func (c *Clones) placeOf(r *record, most access) place {
	if r.Claim == nil {
		return c.volumeOf(r)
	} else if most == writable {
		return c.claimOf(r, readOnly, writable)
	}
	return c.claimOf(r, readOnly)
}

var errGone = errors.New("is gone")

// elsewhere marks the error for a clone that can only be forgotten from here.
type elsewhere struct{ error }

func (e elsewhere) Unwrap() error { return e.error }

func isElsewhere(err error) bool {
	_, is := errors.AsType[elsewhere](err)
	return is
}
