package runtime

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/engine"
)

// The kinds of error, for [errors.Is]. An error from the engine keeps the
// engine's own words.
var (
	// ErrUnavailable means that no engine answers, or that it went away.
	ErrUnavailable = engine.ErrUnavailable
	// ErrInvalid means that a request was refused as it stands.
	ErrInvalid = errors.New("invalid request")
	// ErrImageNotFound means that the engine does not hold [Spec.Image].
	ErrImageNotFound = errors.New("image not found")
	// ErrNotFound means that what was named, such as a workspace's sandbox, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that what was named exists already, or is in use.
	ErrConflict = errors.New("conflict")
	// ErrNotRunning means that the sandbox exists, but has to be started first.
	ErrNotRunning = errors.New("not running")
	// ErrOutputLimit means that a command wrote more than [Sandboxes.Output] keeps.
	ErrOutputLimit = errors.New("too much output")
)

// kindError makes an error match a kind without adding the kind's words to it.
type kindError struct {
	kind error
	err  error
}

func (e kindError) Error() string   { return e.err.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.err} }

func errorOf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

func invalidf(format string, args ...any) error { return errorOf(ErrInvalid, format, args...) }

// engineError says what was being done when the engine failed, and gives the
// error its kind. It returns nil for nil.
func engineError(doing string, err error) error {
	if err == nil {
		return nil
	}
	switch {
	case client.IsErrConnectionFailed(err), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return errorOf(ErrUnavailable, "%s: the engine went away; start it and try again (%w)", doing, err)
	case errdefs.IsNotFound(err):
		return errorOf(ErrNotFound, "%s: %w", doing, err)
	case errdefs.IsConflict(err):
		return errorOf(ErrConflict, "%s: %w", doing, err)
	case errdefs.IsInvalidArgument(err):
		return invalidf("%s: %w", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
