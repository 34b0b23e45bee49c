package pins

import (
	"fmt"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
)

// KindAgent is the coding agent, whichever it is.
const KindAgent Kind = "opencode"

// Agent chooses the coding agent. The zero value is opencode, at the
// declaration's Opencode version.
type Agent struct {
	// Name is "opencode", "opencode2", "claude", "codex" or "gemini", with an optional "@VERSION".
	Name string
	// Command replaces Name for a custom agent. One of the declared packages must provide it.
	Command string
	// State lists that agent's folders for history and login, such as "~/.aider".
	State []string
}

func (a Agent) row() agent.Agent { return agent.Choice(a).Row() }

func (a Agent) canonical() Agent {
	a.State = canonicalNames(a.State)
	if a.Name == agent.Default.Name {
		a.Name = ""
	}
	return a
}

// OpencodeVersion is a release of the agent, such as "1.18.34".
type OpencodeVersion string

// Opencode is the locked npm tarball that holds the agent.
type Opencode struct {
	Version OpencodeVersion
	// Package is the npm package, such as "opencode-linux-x64".
	Package string
	Size    int64
	SHA256  string
}

func (b Box) agentArtifacts() []Artifact {
	row, pin := b.Agent.row(), b.Opencode
	if pin.Version == "" {
		return nil
	}
	version := string(pin.Version) + row.Tarballs[b.Platform.Arch()].Suffix
	a := Artifact{
		Kind: KindAgent, ID: row.Command, Name: row.VersionPin, Version: version,
		File: pin.Package, Size: pin.Size, SHA256: pin.SHA256, Dest: contract.Agent,
		Title: fmt.Sprintf("%s %s (%s)", row.Command, pin.Version, pin.Package), PURL: npmPURL(pin.Package, version),
	}
	if row.ProgramOnly {
		a.Dest = row.Path()
	}
	return []Artifact{a}
}
