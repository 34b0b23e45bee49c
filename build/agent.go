package build

import (
	"context"
	"fmt"
	"slices"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/pins"
)

// addNodeForAgent adds Node to a box that lacks it, if the chosen agent needs it.
// That Node is in no lock, so the first resolution is cached, and the image counts as drifted.
func addNodeForAgent(ctx context.Context, s *kind.Selection, l pins.Lock, minAge time.Duration) error {
	row := agent.Choice(s.Box.Agent).Row()
	if !row.NeedsNode || len(s.Box.Gaps) > 0 || slices.Contains(s.Box.Conda.Chosen, "nodejs") {
		return nil
	}
	d := l.Declaration
	d.Agent, d.Boxes = pins.Agent{Name: row.Name}, map[string]pins.Distribution{s.Box.Name: d.Boxes[s.Box.Name]}
	cacheKey := fmt.Sprint(d.Canonical().Conda, s.Box.Target(), s.Box.Conda, minAge)
	found, err := kind.Ask(s, cacheKey, func(env kind.Env) (pins.Conda, error) {
		resolved, err := lock.Resolve(ctx, env, d, lock.Options{From: l, Cutoff: cutoff(minAge)})
		if err != nil {
			return pins.Conda{}, err
		}
		for _, warning := range resolved.Warnings {
			env.Logf("%s", warning)
		}
		box, err := resolved.Lock.Box(s.Box.Name, s.Box.Platform)
		if err == nil && len(box.Gaps) > 0 {
			err = fmt.Errorf("%s is not available for %s: %s", box.Gaps[0].Pin, box.Platform, box.Gaps[0].Reason)
		}
		return box.Conda, err
	})
	if err != nil {
		return fmt.Errorf("%s needs Node, which is not locked: %w", row.Name, err)
	}
	node, _ := found.Package("nodejs")
	s.Box.Conda = found
	s.Drift = append(s.Drift, fmt.Sprintf("Node %s for %s was resolved on this machine (an agent in boxbuild.toml has it locked)", node.Version, row.Name))
	return nil
}
