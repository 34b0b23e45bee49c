package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/harness"
	"boxbuild/internal/relock"
	"boxbuild/pins"
)

const (
	aptDrift     = "apt packages resolved again from the mirror"
	harnessDrift = "the starter harness in place of the chosen one"
)

// unavailable is an input of a plan for which there is a substitute.
type unavailable struct {
	*fetch.UnavailableError
	plan *Plan
	// drift is aptDrift or harnessDrift.
	drift string
}

func (u *unavailable) Unwrap() error { return u.UnavailableError }

// orUnavailable marks the errors that a fallback can answer. Each substitute is
// tried once.
func orUnavailable(err error, plan *Plan, drift string) error {
	if cause, ok := errors.AsType[*fetch.UnavailableError](err); ok && !slices.Contains(plan.Drift, drift) {
		return &unavailable{cause, plan, drift}
	}
	return err
}

func (s *Site) substitute(ctx context.Context, missing *unavailable) (*Plan, error) {
	var tried strings.Builder
	for _, answer := range missing.Tried {
		fmt.Fprintf(&tried, "\n  %v", answer)
	}
	s.Notify(fmt.Sprintf("cannot get %s:%s\nFalling back: %s. The image is labelled as drifted.", missing.Pin, &tried, missing.drift))

	box, source := missing.plan.Box, missing.plan.harness
	env, err := s.indexes()
	if err != nil {
		return nil, err
	}
	if missing.drift == aptDrift {
		box, err = relock.Fallback(ctx, box, env)
	} else {
		source, err = harness.SelectOffline(string(pins.HarnessStarter), box.Harness)
	}
	if err != nil {
		return nil, fmt.Errorf("the fallback failed too: %w", err)
	}
	return newPlan(ctx, box, source, append(slices.Clone(missing.plan.Drift), missing.drift))
}

// Substitute is an image that a fallback built in place of another.
type Substitute struct {
	Ref   string
	Drift []string
}

func rememberFallback(wanted, followed *Plan) {
	if wanted != followed {
		remember(fallbackOf, wanted.Ref, Substitute{followed.Ref, followed.Drift})
	}
}

// LastFallback tells, with no network, what was last built in place of a plan.
func (s *Site) LastFallback(plan *Plan) (last Substitute, found bool) {
	found = recall(fallbackOf, plan.Ref, &last)
	return last, found
}
