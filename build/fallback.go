package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// fallbackError is a build failure that a fallback may fix.
type fallbackError struct {
	error
	// cause is the error without its advice, which does not apply after a fallback.
	cause    fault.Message
	box      *Box
	fallback *kind.Fallback
}

func (e *fallbackError) Unwrap() error { return e.error }

// markInputError wraps a download error in a fallbackError, if the artifact is unavailable.
func markInputError(err error, box *Box, a pins.Artifact) error {
	missing, ok := errors.AsType[*fetch.UnavailableError](err)
	if !ok {
		return err
	}
	cause := fault.Messagef("cannot get %s:", missing.Pin)
	for _, attempt := range missing.Tried {
		cause = fault.Messagef("%s\n  %v", cause, attempt)
	}
	return &fallbackError{missing, cause, box, all.Of(a).Fallback}
}

// markStepError wraps a solve error in a fallbackError, if a fallback applies to it.
func markStepError(err error, boxes []*Box) error {
	for _, box := range boxes {
		for _, k := range all.Kinds {
			if f := k.Fallback; f != nil && f.Fixes != nil && f.Fixes(box.Pins, err) {
				return &fallbackError{fault.Errorf("%w\n%s", err, f.Advice), fault.Messagef("%v", err), box, f}
			}
		}
	}
	return err
}

// withFallbacks calls try until it succeeds, and returns the boxes of that
// attempt. Each fallback is tried once for a box.
func (c *Client) withFallbacks(ctx context.Context, boxes []*Box, try func([]*Box) error) ([]*Box, error) {
	boxes = slices.Clone(boxes)
	for {
		err := try(boxes)
		if err == nil {
			return boxes, nil
		}
		failure, ok := errors.AsType[*fallbackError](err)
		if !ok || !failure.box.fallback || slices.Contains(failure.box.Drift, failure.fallback.Drift) {
			return nil, err
		}
		c.notef("%s\nFalling back: %s. The image is labelled as drifted.", fault.NamerOf(ctx).Message(failure.cause), failure.fallback.Drift)
		s := c.selection(failure.box)
		s.Drift = append(s.Drift, failure.fallback.Drift)
		if err = failure.fallback.Apply(ctx, s); err == nil {
			boxes[slices.Index(boxes, failure.box)], err = plan(ctx, s, true)
		}
		if err != nil {
			return nil, fmt.Errorf("the fallback failed too: %w", err)
		}
	}
}
