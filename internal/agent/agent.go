// Package agent holds the coding agents, as rows of data. No other code knows
// an agent's name.
package agent

import (
	"path"
	"slices"

	"boxbuild/internal/box/contract"
)

// An Agent is a program that a box is built around.
type Agent struct {
	// Name selects it, and is the value of the image's label.
	Name string
	// Command starts it.
	Command string
	// Major tells apart the rows that share a Command: "opencode@2.2.5" finds its row by it.
	Major string

	// Version is the default, whose hashes the Tarballs have. That of [Default] is in package pins.
	Version string
	// VersionPin is what --build-arg and reports call its version.
	VersionPin string
	// Package is the name by which people install it from npm, and which advisories give.
	Package string
	// Tarballs is keyed by architecture. It is nil for a team's own agent, which is a package like any other.
	Tarballs map[string]Tarball
	// ProgramOnly installs only the program, and not the whole package.
	ProgramOnly bool
	// NeedsNode marks a program in JavaScript.
	NeedsNode bool
	// InstallsFromNPM says that it downloads plugins and libraries from npm's registry, with no Node in the box.
	InstallsFromNPM bool
	// Env, Files and Links go into the image. They keep the agent on its pin, and ready to work.
	Env          []string
	Files, Links map[string]string
	// Launch is a shell script that answers its first-run prompts, and then execs $program.
	Launch string
	// Config is the folder that a harness fills. It is empty for an agent that takes no harness.
	Config string
	// ConfigOverrides are the folders of the home that it would load over Config. A box cannot keep one.
	ConfigOverrides []string
	// Restriction is a warning for when an image with the agent is pushed or exported.
	Restriction string

	// State has the folders of its history and login, as "~/PATH".
	State []string
	// These serve the personal file, and are empty for a team's own agent. A row has LoginFolder or SharedLogin.
	Personal    Personal
	LoginFolder LoginFolder
	SharedLogin SharedLogin

	// BatchWords are the commands and flags with which it does not open its TUI.
	// An agent that has none notices by itself when there is no terminal.
	BatchWords []string
	// TaskCommand runs one task. It reads stdin to the end before it prints anything.
	TaskCommand string
	// Attach is a shell script that shows the TUI on a server which outlives it.
	// An agent without one is kept on a terminal in the box.
	Attach string
	// AttachPort is that server's, on the box's loopback. It asks for no password.
	AttachPort uint16
	// Prompt is what the TUI shows once it is ready.
	Prompt string
	// Probes replace those of the same name in package check.
	Probes map[string]string
	// IdleMemory is its memory use when idle, in MiB.
	IdleMemory int
	// OfflineEnv keeps it from looking for hosts that a closed box cannot reach.
	OfflineEnv map[string]string

	Settings Settings
	// Provider names its usual provider. Empty means the default one.
	Provider    string
	Connections []Connection
	Confinement Confinement
	// Logins has, by provider, the allowlist entries with which the agent's own login works. They are
	// whole hosts, since a subscription's tokens must pass through a tunnel unread.
	Logins map[string][]string
	// Reads has the allowlist entries for downloads that none of its settings turns off.
	Reads []string
	// Bypasses are the variables that send its model calls to another service, or with a login.
	Bypasses []string
}

// Settings is a variable that holds JSON, which overrides the agent's settings files.
type Settings struct {
	Variable string
	// File is the project's file of the same form.
	File string
	// System has the system-wide files by path. They override a harness's and a project's.
	System map[string]string
	// Defaults is a file in Config, which all other settings override.
	Defaults DefaultsFile
	// Instructions is the key of a list of files that the model is to read.
	Instructions string
}

// A DefaultsFile is written unless the harness has one of its name.
type DefaultsFile struct{ Name, Content string }

// Default is the agent of the stock box.
var Default = opencode

// All has the agents that boxbuild knows.
var All = []Agent{opencode, opencode2, claude, codex, gemini}

// Args returns the agent's arguments, if command starts it. An empty command does.
func (a Agent) Args(command []string) (args []string, starts bool) {
	if len(command) == 0 {
		return nil, true
	}
	return command[1:], path.Base(command[0]) == a.Command
}

// StartedBy is for a command in a box whose agent is not known. It returns a row
// that the command starts, if any does, with the BatchWords of all that share it.
func StartedBy(command []string) (a Agent) {
	for _, row := range All {
		if _, starts := row.Args(command); starts {
			row.BatchWords = slices.Concat(a.BatchWords, row.BatchWords)
			a = row
		}
	}
	return a
}

// A Tarball is the npm package in which an agent's makers publish it for one architecture.
type Tarball struct {
	Package string
	// Suffix follows the agent's version in the package's.
	Suffix string
	// Program is the path in the package.
	Program string
	Size    int64
	SHA256  string
}

// Path is where the image has the agent's command.
func (a Agent) Path() string { return contract.Bin + "/" + a.Command }

// Custom reports whether a team declared the agent.
func (a Agent) Custom() bool { return a.Tarballs == nil }
