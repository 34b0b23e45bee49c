package build

import (
	"boxbuild/internal/text"
	"boxbuild/internal/verify"
	"boxbuild/pins"
)

// The checks of a Report, and the statuses of a check or a report.
const (
	checkLock     = "lock"
	checkGraph    = "graph"
	checkImage    = "image"
	checkServices = "services"
	checkRebuild  = "rebuild"
	checkUpstream = "upstream"

	statusOK         = "ok"
	statusDrifted    = "drifted"
	statusIncomplete = "incomplete"
	statusSkipped    = "skipped"
)

// Report is the outcome of [Client.Verify]. Its text may come from an image, so
// clean it before it reaches a terminal.
type Report struct {
	// Version changes when a field changes its meaning.
	Version int `json:"version"`
	// Status is "ok", "drifted", or "incomplete" if something could not be checked.
	Status      string         `json:"status"`
	Box         string         `json:"box"`
	Platform    pins.Platform  `json:"platform,omitempty"`
	Image       *VerifiedImage `json:"image"`
	Checks      []Check        `json:"checks"`
	Differences []Difference   `json:"differences"`
	Unreachable []Unreachable  `json:"unreachable"`
}

// OK reports whether every requested check ran and passed.
func (r *Report) OK() bool { return r.Status == statusOK }

// VerifiedImage is the image that was read.
type VerifiedImage struct {
	Ref     string   `json:"ref"`
	DiffIDs []string `json:"diffIDs"`
	// Compared counts the files that equal their pins, and Uncompared those that build steps generated.
	Compared   int `json:"compared"`
	Uncompared int `json:"uncompared"`
}

// Check is the result of one check: "lock", "graph", "image", "services", "rebuild" or "upstream".
// A box whose services have no image of their own has no check "services".
type Check struct {
	Name string `json:"name"`
	// Status is that of a Report, or "skipped".
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// Difference is one mismatch between the pins and what was checked.
type Difference struct {
	// Check is the name of the [Check] that found it.
	Check string `json:"check"`
	// Kind and Pin name the pin at fault.
	Kind pins.Kind `json:"kind"`
	Pin  string    `json:"pin"`
	// Path is set if the difference is in one file.
	Path   string `json:"path,omitempty"`
	Wanted string `json:"wanted"`
	Found  string `json:"found"`
}

// Unreachable is a pin whose source could not be reached.
type Unreachable struct {
	Kind   pins.Kind `json:"kind"`
	Pin    string    `json:"pin"`
	Reason string    `json:"reason"`
}

// checked records a check that ran, with the detail to show if it found no difference.
func (r *Report) checked(name, detail string, differences []verify.Difference) {
	check := Check{name, statusOK, detail}
	if len(differences) > 0 {
		r.Status, check = statusDrifted, Check{name, statusDrifted, text.Count(len(differences), "difference")}
	}
	for _, d := range differences {
		r.Differences = append(r.Differences, Difference{Check: name, Kind: d.Kind, Pin: d.Pin, Path: d.Path, Wanted: d.Wanted, Found: d.Found})
	}
	r.Checks = append(r.Checks, check)
}

// unreached lists the pins that the last check could not reach. Unless that found drift, it is then incomplete.
func (r *Report) unreached(unreachable []verify.Unreachable, detail string) {
	for _, pin := range unreachable {
		r.Unreachable = append(r.Unreachable, Unreachable(pin))
	}
	if last := &r.Checks[len(r.Checks)-1]; len(unreachable) > 0 && last.Status == statusOK {
		last.Status, last.Detail = statusIncomplete, detail
		r.incomplete()
	}
}

func (r *Report) skipped(name, reason string) {
	r.Checks = append(r.Checks, Check{name, statusSkipped, reason})
}

// incomplete marks the report as incomplete, unless it is drifted.
func (r *Report) incomplete() {
	if r.OK() {
		r.Status = statusIncomplete
	}
}
