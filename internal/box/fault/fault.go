// Package fault gives the errors of runs and sandboxes their kinds.
//
// A message names a setting by its Go field, as in "Limits.Memory=4g", and never
// by a flag: internal/cli/settings.go puts the flag in its place.
package fault

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/engine"
)

// The kinds of error, which package runtime exports and explains.
var (
	ErrUnavailable   = engine.ErrUnavailable
	ErrInvalid       = errors.New("invalid request")
	ErrImageNotFound = errors.New("image not found")
	ErrNotFound      = errors.New("not found")
	ErrConflict      = errors.New("conflict")
	ErrNotRunning    = errors.New("not running")
	ErrOutputLimit   = errors.New("too much output")
	ErrUnapplied     = errors.New("work was never applied")
	ErrUnguarded     = errors.New("a cover was lost")
	ErrNoCheckpoint  = errors.New("no checkpoint")
	ErrGitGuard      = errors.New("cannot guard git's files")
)

// kindError makes an error match a kind without adding the kind's words to it.
type kindError struct {
	kind error
	err  error
}

func (e kindError) Error() string   { return e.err.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.err} }

// Of returns an error of a kind.
func Of(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

// Invalid returns an ErrInvalid.
func Invalid(format string, args ...any) error { return Of(ErrInvalid, format, args...) }

// Engine says what was being done when the engine failed, and gives the
// error its kind. It returns nil for nil.
func Engine(doing string, err error) error {
	if err == nil {
		return nil
	}
	switch {
	case client.IsErrConnectionFailed(err), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return Of(ErrUnavailable, "%s: the engine went away; start it and try again (%w)", doing, err)
	case errdefs.IsNotFound(err):
		return Of(ErrNotFound, "%s: %w", doing, err)
	case errdefs.IsConflict(err):
		return Of(ErrConflict, "%s: %w", doing, err)
	case errdefs.IsInvalidArgument(err):
		return Invalid("%s: %w", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Records is for a failure to write to the state folder. It returns nil for nil.
func Records(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep boxbuild's records; make room, or set XDG_STATE_HOME to a folder that you can write to: %w", err)
}
