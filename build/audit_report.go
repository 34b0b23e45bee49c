package build

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"boxbuild/pins"
)

// Severity is how grave a vulnerability is.
type Severity string

// The severities.
const (
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
	Unrated  Severity = "unrated"
)

// AuditReport is the outcome of [Client.Audit]. Its text comes from records that anybody
// may have written, so clean it before it reaches a terminal.
type AuditReport struct {
	// Version changes when a field changes its meaning.
	Version int `json:"version"`
	// Status is "failed" if a finding Fails, and otherwise "ok".
	Status    string          `json:"status"`
	Box       string          `json:"box"`
	Platforms []pins.Platform `json:"platforms"`
	FailOn    Severity        `json:"failOn"`
	Data      []AuditData     `json:"data"`
	// Checked counts the pins that the data covers, and Unchecked names the others.
	Checked   int            `json:"checked"`
	Unchecked []UncheckedPin `json:"unchecked"`
	// Findings has the malicious packages first, then the findings with a Command, and last those
	// that will not be fixed. Within each of these, a package's findings stand together.
	Findings []Finding `json:"findings"`
	// Expired has the exceptions whose last day is past, and Unused the others that apply to nothing.
	Expired []Exception `json:"expiredExceptions"`
	Unused  []Exception `json:"unusedExceptions"`
}

// OK reports whether no finding fails.
func (r *AuditReport) OK() bool { return r.Status == statusOK }

// AuditData describes the records of one ecosystem, such as "Debian:13" or "PyPI".
type AuditData struct {
	Ecosystem string `json:"ecosystem"`
	Records   int    `json:"records"`
	// Newest is the latest change to any of them. Where a folder has a zip of them, only the zips count.
	Newest time.Time `json:"newest,omitzero"`
	// Fetched is when they were downloaded. It is zero for those of a folder.
	Fetched time.Time `json:"fetched,omitzero"`
}

// UncheckedPin is a pin that no data covers, or one with a record that gives no versions.
type UncheckedPin struct {
	Kind    pins.Kind `json:"kind"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Reason  string    `json:"reason"`
}

// A Finding is one vulnerability of one version of a package.
type Finding struct {
	ID string `json:"id"`
	// Aliases are its IDs in other databases, and those of the notices that announce its fix.
	Aliases []string `json:"aliases"`
	// Records has the IDs of the records that matched.
	Records   []string `json:"records"`
	Summary   string   `json:"summary"`
	Severity  Severity `json:"severity"`
	Malicious bool     `json:"malicious"`

	// Ecosystem, Package and Version are as OSV has them. For a .deb they are its source package's.
	Ecosystem string        `json:"ecosystem"`
	Package   string        `json:"package"`
	Version   string        `json:"version"`
	Pins      []AffectedPin `json:"pins"`

	// Fixed is the nearest version that does not have it, if there is one.
	Fixed string `json:"fixed,omitempty"`
	// Command takes that version. It is empty for a pin of boxbuild's own, which only a newer boxbuild moves.
	Command string `json:"command,omitempty"`
	// CommandForAll takes the fixes of this and the package's other findings. For one
	// with no Exception, it leaves out those that have one.
	CommandForAll string `json:"commandForAll,omitempty"`
	// WillNotFix is the distribution's reason for giving no fix, such as "unimportant".
	WillNotFix string `json:"willNotFix,omitempty"`

	Exception *Exception `json:"exception,omitempty"`
	// Fails is set for a malicious package, and for a finding with a Command and no Exception that is grave enough.
	Fails bool `json:"fails"`
}

// An AffectedPin is a pin that a finding is about.
type AffectedPin struct {
	Kind    pins.Kind `json:"kind"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	// Group is the part of the box that has it, such as "stack web".
	Group string `json:"group,omitempty"`
	// Via is what brought it in, from the declared package on. It is empty for one that is declared itself.
	Via []string `json:"via,omitempty"`
	// SHA256 is that of its file on the first platform that has it.
	SHA256 string `json:"sha256,omitempty"`
}

// String names the pin and how it came into the box: "python:urllib3 (tool httpie, via httpie > requests)".
func (p AffectedPin) String() string {
	var origin []string
	if p.Group != "" {
		origin = append(origin, p.Group)
	}
	if len(p.Via) > 0 {
		origin = append(origin, "via "+strings.Join(p.Via, " > "))
	}
	return fmt.Sprintf("%s:%s (%s)", p.Kind, p.Name, cmp.Or(strings.Join(origin, ", "), "declared"))
}
