package binary

import (
	"context"
	"fmt"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// choose takes another agent, or another version. What is locked, here or in
// the binary, needs no network.
func choose(ctx context.Context, s *kind.Selection) error {
	row, version := agent.Choice(s.Box.Agent).Row(), ""
	if s.Agent != "" {
		chosen, wanted, err := agent.Choice{Name: s.Agent}.Find()
		switch {
		case row.Custom() && s.Agent == row.Name:
		case err != nil:
			return kind.Invalidf("%w", err)
		case row.Custom() || chosen.Name != row.Name:
			s.Box.Agent, s.Box.Opencode = pins.Agent{Name: chosen.Name}, builtIn(chosen, s.Box.Platform)
			fallthrough
		default:
			row, version = chosen, wanted
		}
	}
	if row.Config == "" {
		s.Harness = string(pins.HarnessNone)
	}
	if row.Custom() {
		return nil
	}
	if value, ok := s.Override(row.VersionPin); ok {
		version = strings.TrimPrefix(value, "v")
		if !agent.IsVersion(version) {
			return kind.Invalidf("%s takes an exact version such as %s, not %q", row.VersionPin, s.Box.Opencode.Version, value)
		}
	}
	return useVersion(ctx, s, row, pins.OpencodeVersion(version))
}

func useVersion(ctx context.Context, s *kind.Selection, row agent.Agent, version pins.OpencodeVersion) (err error) {
	pinned := s.Box.Opencode.Version
	if version == "" || version == pinned {
		return nil
	}
	s.Drift = append(s.Drift, fmt.Sprintf("%s %s in place of %s", row.Command, version, pinned))
	s.Box.Opencode, err = kind.Ask(s, []any{row.Name, version, s.Box.Platform}, func(env kind.Env) (pins.Opencode, error) {
		tarball, _, err := lockTarball(ctx, env, row, version, s.Box.Platform, true)
		return tarball, err
	})
	return err
}

// builtIn returns the pin of an agent's default version.
func builtIn(row agent.Agent, p pins.Platform) pins.Opencode {
	if isStock(row) {
		box, _ := pins.Locked().Box("", p)
		return box.Opencode
	}
	t := row.Tarballs[p.Arch()]
	return pins.Opencode{Version: pins.OpencodeVersion(row.Version), Package: t.Package, Size: t.Size, SHA256: t.SHA256}
}
