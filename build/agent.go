package build

import (
	"context"
	"fmt"
	"slices"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/pins"
)

// addAgentsNode gives Node to an agent that was chosen for a box without one.
// No lock has that Node, so the first answer is kept, and the image counts as drifted.
func addAgentsNode(ctx context.Context, s *kind.Selection, l pins.Lock) error {
	row := agent.Choice(s.Box.Agent).Row()
	if !row.NeedsNode || len(s.Box.Gaps) > 0 || slices.Contains(s.Box.Conda.Chosen, "nodejs") {
		return nil
	}
	d := l.Declaration
	d.Agent, d.Boxes = pins.Agent{Name: row.Name}, map[string]pins.Distribution{s.Box.Name: d.Boxes[s.Box.Name]}
	question := fmt.Sprint(d.Canonical().Conda, s.Box.Target(), s.Box.Conda)
	found, err := kind.Ask(s, question, func(env kind.Env) (pins.Conda, error) {
		resolved, err := lock.Resolve(ctx, env, d, lock.Options{From: l})
		if err != nil {
			return pins.Conda{}, err
		}
		box, err := resolved.Lock.Box(s.Box.Name, s.Box.Platform)
		if err == nil && len(box.Gaps) > 0 {
			err = fmt.Errorf("%s is not to be had for %s: %s", box.Gaps[0].Pin, box.Platform, box.Gaps[0].Reason)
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
