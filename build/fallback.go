package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// unavailable is a failure of a box that a fallback can answer.
type unavailable struct {
	error
	// cause is the error without its advice, which the fallback makes needless.
	cause    string
	box      *Box
	fallback *kind.Fallback
}

func (u *unavailable) Unwrap() error { return u.error }

// failedInput marks an error in getting an artifact, if a fallback can answer it.
func failedInput(err error, box *Box, a pins.Artifact) error {
	missing, ok := errors.AsType[*fetch.UnavailableError](err)
	if !ok {
		return err
	}
	cause := "cannot get " + missing.Pin + ":"
	for _, answer := range missing.Tried {
		cause += "\n  " + answer.Error()
	}
	return &unavailable{missing, cause, box, all.Of(a).Fallback}
}

// failedStep marks the error of a solve likewise.
func failedStep(err error, boxes []*Box) error {
	for _, box := range boxes {
		for _, k := range all.Kinds {
			if f := k.Fallback; f != nil && f.Answers != nil && f.Answers(box.Pins, err) {
				return &unavailable{fmt.Errorf("%w\n%s", err, f.Advice), err.Error(), box, f}
			}
		}
	}
	return err
}

// withFallbacks calls try until it succeeds, and returns the boxes that it did
// so with. Each fallback is tried once for a box.
func (c *Client) withFallbacks(ctx context.Context, boxes []*Box, try func([]*Box) error) ([]*Box, error) {
	boxes = slices.Clone(boxes)
	for {
		err := try(boxes)
		if err == nil {
			return boxes, nil
		}
		u, ok := errors.AsType[*unavailable](err)
		if !ok || !u.box.fallback || slices.Contains(u.box.Drift, u.fallback.Drift) {
			return nil, err
		}
		c.notef("%s\nFalling back: %s. The image is labelled as drifted.", u.cause, u.fallback.Drift)
		s := c.selection(u.box)
		s.Drift = append(s.Drift, u.fallback.Drift)
		if err = u.fallback.Apply(ctx, s); err == nil {
			boxes[slices.Index(boxes, u.box)], err = plan(ctx, s, true)
		}
		if err != nil {
			return nil, fmt.Errorf("the fallback failed too: %w", err)
		}
	}
}
