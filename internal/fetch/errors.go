package fetch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/text"
)

// Status says whether a pin's sources still serve it.
type Status string

// The statuses. Unreachable says nothing about the pin; the last three are drift.
const (
	OK          Status = "ok"
	Unreachable Status = "unreachable"
	Gone        Status = "gone"
	Mismatch    Status = "wrong hash"
	Yanked      Status = "yanked"
)

// InputError is a pin that could not be fetched.
type InputError struct {
	Pin    string
	Status Status
	// Tried holds the error from each source.
	Tried []error
	// Fix says what to do next.
	Fix fault.Message
}

func (e *InputError) Error() string { return e.Text(nil) }

// Text is the error's text, with its settings named by name.
func (e *InputError) Text(name fault.Namer) string {
	var b strings.Builder
	if e.Status == Mismatch {
		fmt.Fprintf(&b, "%s does not match its pinned hash:", text.Clean(e.Pin))
	} else {
		fmt.Fprintf(&b, "cannot fetch %s:", text.Clean(e.Pin))
	}
	for _, err := range e.Tried {
		b.WriteString("\n  " + text.Clean(name.Error(err)))
	}
	return b.String() + "\n" + name.Message(e.Fix)
}

func (e *InputError) Unwrap() []error { return e.Tried }

// UnavailableError is an InputError for which a fallback has a substitute. A
// wrong hash never is one: someone must look into it.
type UnavailableError struct{ *InputError }

func (e *UnavailableError) Unwrap() error { return e.InputError }

// notCached is the error for a pin that an offline Fetcher lacks.
func (f *Fetcher) notCached(pin string) *InputError {
	return &InputError{
		Pin: pin, Status: Unreachable,
		Tried: []error{fmt.Errorf("the cache has no intact copy, and its sources were %w", web.ErrOffline)},
		Fix: fault.Messagef("Leave out %s, or run `boxbuild pins fetch` for the same box and platform on a machine with a network, "+
			"and copy its cache folder to %s.", fault.Field("Options.Offline"), f.opts.Dir),
	}
}

func statusOf(err error) Status {
	switch {
	case errors.As(err, new(*mismatchError)):
		return Mismatch
	case errors.Is(err, web.ErrNotFound):
		return Gone
	}
	return Unreachable
}

// failure combines the errors of an input's sources. It is Gone only if all of them say so.
func (in Input) failure(tried []error) error {
	some := func(s Status) bool {
		return slices.ContainsFunc(tried, func(err error) bool { return statusOf(err) == s })
	}
	e := &InputError{Pin: in.Title, Status: Gone, Tried: tried}
	switch {
	case some(Mismatch):
		e.Status = Mismatch
		e.Fix = fault.Messagef("Nothing was kept. A proxy or the source is altering the file, or the lock was edited: try another source with %s.", in.Setting)
		return e
	case some(Gone):
		e.Fix = fault.Messagef("Set %s to a source that still has it, or move the pin with `boxbuild pins update %s` "+
			"(after `boxbuild init`, in a folder with no boxbuild.toml).", in.Setting, in.Kind)
	default:
		e.Fix = fault.Messagef("Check the network and HTTPS_PROXY, or set %s to a source that can be reached.", in.Setting)
	}
	if some(Unreachable) {
		e.Status = Unreachable
	}
	if in.Substitute == nil {
		return e
	}
	e.Fix = fault.Messagef("%s %s", e.Fix, *in.Substitute)
	return &UnavailableError{e}
}

// summarise gives the first error in full and counts the others, since a
// source that is down fails hundreds of pins in the same way.
func summarise(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	// A wrong hash must not hide behind a file that is merely missing.
	lead := max(0, slices.IndexFunc(errs, func(err error) bool { return statusOf(err) == Mismatch }))
	if len(errs) == 1 {
		return errs[lead]
	}
	return fmt.Errorf("%d inputs failed, among them this one:\n%w", len(errs), errs[lead])
}
