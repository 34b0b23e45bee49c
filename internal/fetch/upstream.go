package fetch

import (
	"context"
	"errors"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Finding is the upstream status of one pin.
type Finding struct {
	Status Status
	// Detail is one printable line.
	Detail string
}

// Upstream downloads and hashes each input, and neither reads nor writes the cache.
func (f *Fetcher) Upstream(ctx context.Context, inputs []Input) ([]Finding, error) {
	findings := make([]Finding, len(inputs))
	each(ctx, len(inputs), func(i int) { findings[i] = f.check(ctx, inputs[i]) })
	return findings, ctx.Err()
}

func (f *Fetcher) check(ctx context.Context, in Input) Finding {
	var place Location
	var tried []error
	var err error
	if in.Probe != nil {
		err = in.Probe(ctx, f)
	} else {
		place, tried, err = f.transfer(ctx, in, discard{})
	}
	if failure, ok := errors.AsType[*InputError](err); ok {
		return Finding{failure.Status, oneLine(ctx, failure.Tried...)}
	}
	switch {
	case err != nil:
		return Finding{Unreachable, oneLine(ctx, err)}
	case place.Yanked:
		return Finding{Yanked, place.withdrawal()}
	case len(tried) > 0:
		return Finding{OK, "served by a later source, after " + oneLine(ctx, tried...)}
	}
	return Finding{Status: OK}
}

func oneLine(ctx context.Context, errs ...error) string {
	words := make([]string, len(errs))
	for i, err := range errs {
		words[i] = text.Clean(fault.NamerOf(ctx).Error(err))
	}
	return strings.Join(words, "; ")
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Reset() error                { return nil }
