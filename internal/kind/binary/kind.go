// Package binary is the kind of pin for an agent: the one npm package that its
// makers publish for each platform.
package binary

import (
	"archive/tar"
	"fmt"
	"io"
	"path"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/npm"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// Kind is the agent's package.
var Kind = kind.Kind{
	Name: pins.KindAgent, Validate: validate, Requests: requests, Check: check, Resolve: resolve,
	Input: npm.Input, List: list, Choose: choose,
	Identify: identify, Compare: npm.Compare,
}

// chosenPin is what reports call the choice of an agent.
const chosenPin = "agent"

func blame(err error) error { return &kind.PinError{Kind: pins.KindAgent, Pin: chosenPin, Err: err} }

// declared returns the agent and its version, which is empty where any will do.
func declared(d pins.Declaration) (agent.Agent, pins.OpencodeVersion) {
	row, version, _ := agent.Choice(d.Agent).Find()
	if version == "" && isStock(row) {
		return row, d.Opencode
	}
	return row, pins.OpencodeVersion(version)
}

func isStock(row agent.Agent) bool { return row.Name == agent.Default.Name && !row.Custom() }

func validate(d pins.Declaration) (errs kind.Errors) {
	errs.Need(agent.IsVersion(string(d.Opencode)), "%s %q is not an exact version such as 1.18.34", agent.Default.VersionPin, d.Opencode)
	if _, _, err := agent.Choice(d.Agent).Find(); err != nil {
		errs = append(errs, blame(err))
	}
	return errs
}

func requests(d pins.Declaration) []kind.Request {
	chosen := strings.Join(append([]string{d.Agent.Name + d.Agent.Command}, d.Agent.State...), " ")
	return []kind.Request{{Pin: agent.Default.VersionPin, Asked: string(d.Opencode)}, {Pin: chosenPin, Asked: chosen}}
}

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	row, version := declared(d)
	switch locked, want := box.Opencode, row.Tarballs[box.Platform.Arch()].Package; {
	case row.Custom():
		if locked != (pins.Opencode{}) {
			problems.Add(chosenPin, row.Command, locked.Package)
		}
	case version != "" && locked.Version != version:
		problems.Add(row.VersionPin, string(version), string(locked.Version))
	case !agent.IsVersion(string(locked.Version)):
		problems.Add(row.VersionPin, "a version", string(locked.Version))
	case locked.Package != want:
		problems.Add(row.VersionPin, want, locked.Package)
	default:
		problems.NeedHash(row.VersionPin, locked.Size, locked.SHA256)
	}
	return problems
}

func list(a pins.Artifact, f *io.SectionReader) ([]listing.Entry, error) {
	entries, err := npm.List(a, f)
	if err != nil || a.Dest == contract.Agent {
		return entries, err
	}
	// The program alone has the same path on each architecture.
	program := agent.Default.Tarballs[pins.AMD64.Arch()].Program
	for _, e := range entries {
		if e.Path == path.Join(a.Dest, program) {
			return []listing.Entry{{Path: a.Dest, Type: tar.TypeReg, Mode: 0o755, SHA256: e.SHA256}}, nil
		}
	}
	return nil, fmt.Errorf("it has no package/%s", program)
}
