package kind

import (
	"errors"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/pins"
)

// A Selection is a locked box with the choices and overrides of one build.
type Selection struct {
	Box pins.Box
	// Drift says how Box differs from what was locked and chosen.
	Drift []string
	// Local has, by hash, the inputs that need more than the lock holds:
	// bytes of this machine, or a login.
	Local map[string]fetch.Input

	// Declaration is the lock's, and Dir the folder of its project.
	Declaration pins.Declaration
	Dir         string
	// Agent is the NAME[@VERSION] that was asked for, if not the locked one.
	Agent string
	// Harness is the harness that was asked for, if not the locked one.
	Harness string
	// Overrides replace pins, by name. The kind that knows one deletes it.
	Overrides map[string]string
	Offline   bool
	// Env reads the machine's settings, which an unchanged locked box does not need.
	Env func() (Env, error)
}

// Ask queries the indexes and caches the result. It is for results that never change,
// such as a snapshot's or a published version's.
func Ask[T any](s *Selection, question any, ask func(Env) (T, error)) (T, error) {
	return records.Once(records.Default(), "index", question, func() (answer T, err error) {
		env, err := s.Env()
		if err != nil {
			return answer, err
		}
		return ask(env)
	})
}

// Override takes the value that replaces a pin, if there is one.
func (s *Selection) Override(pin string) (string, bool) {
	value, ok := s.Overrides[pin]
	delete(s.Overrides, pin)
	return value, ok
}

// ErrInvalid is matched by the error for a choice that can never work.
var ErrInvalid = errors.New("invalid choice")

// Invalidf returns an error that matches [ErrInvalid].
func Invalidf(format string, args ...any) error { return fault.Of(ErrInvalid, format, args...) }
