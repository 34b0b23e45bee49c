package fetch

import (
	"context"
	"errors"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Finding is how one pin stands upstream.
type Finding struct {
	// Pin is the Input's name.
	Pin    string
	Status Status
	// Detail is one line, fit to print.
	Detail string
}

// Upstream checks every file that the box pins, the stacks' wheels included.
// The harness is internal/harness's to check.
func (f *Fetcher) Upstream(ctx context.Context, box pins.Box) ([]Finding, error) {
	inputs := Inputs(box)
	seen := map[string]bool{}
	for _, in := range inputs {
		seen[in.SHA256] = true
	}
	for _, stack := range box.Stacks {
		for _, wheel := range stack.Wheels {
			if !seen[wheel.SHA256] {
				seen[wheel.SHA256] = true
				inputs = append(inputs, WheelInput(wheel))
			}
		}
	}
	findings := make([]Finding, len(inputs))
	each(ctx, len(inputs), func(i int) { findings[i] = f.Check(ctx, inputs[i]) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return findings, nil
}

// Check downloads and hashes an input. It neither reads nor writes the cache.
func (f *Fetcher) Check(ctx context.Context, in Input) Finding {
	if err := f.downloads.take(ctx); err != nil {
		return FindingOf(in.Name, err)
	}
	defer f.downloads.give()
	place, tried, err := f.transfer(ctx, in, discard{})
	switch {
	case err != nil:
		return FindingOf(in.Name, err)
	case place.withdrawn != "":
		return Finding{Pin: in.Name, Status: Yanked, Detail: place.withdrawn}
	case len(tried) > 0:
		return Finding{Pin: in.Name, Status: OK, Detail: "served by a later source, after " + oneLine(tried)}
	}
	return Finding{Pin: in.Name, Status: OK}
}

// FindingOf turns the outcome of a download into a Finding.
func FindingOf(pin string, err error) Finding {
	var failure *InputError
	switch {
	case err == nil:
		return Finding{Pin: pin, Status: OK}
	case errors.As(err, &failure):
		return Finding{Pin: pin, Status: failure.Status, Detail: oneLine(failure.Tried)}
	}
	return Finding{Pin: pin, Status: Unreachable, Detail: text.Clean(err.Error())}
}

func oneLine(errs []error) string {
	words := make([]string, len(errs))
	for i, err := range errs {
		words[i] = text.Clean(err.Error())
	}
	return strings.Join(words, "; ")
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Reset() error                { return nil }
