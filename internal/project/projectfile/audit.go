package projectfile

import (
	"fmt"
	"maps"
	"slices"

	"boxbuild/build"
)

// Audit is [audit]. It is not part of the lock.
type Audit struct {
	Exceptions map[string]Exception `toml:"exceptions" example:"{ reason = \"WHY\", until = \"2027-03-31\" }" doc:"Findings that do not fail an audit, by their ID or an alias."`
}

// Exception is a table of [audit.exceptions].
type Exception struct {
	Reason string `toml:"reason" example:"\"the box never parses XML\"" doc:"Why the finding does no harm here."`
	// Until is TOML's own kind of date, or a string.
	Until   any    `toml:"until" jsonschema:"type=string" example:"\"2027-03-31\"" doc:"The last day on which the exception holds."`
	Package string `toml:"package" example:"\"libxml2\"" doc:"The one package that it is for. The default is any."`
}

// AuditExceptions returns the exceptions, sorted by ID.
func (p *Project) AuditExceptions() (exceptions []build.Exception) {
	for _, id := range slices.Sorted(maps.Keys(p.Audit.Exceptions)) {
		e := p.Audit.Exceptions[id]
		exceptions = append(exceptions, build.Exception{ID: id, Package: e.Package, Reason: e.Reason, Until: fmt.Sprint(e.Until)})
	}
	return exceptions
}

func (p *Project) checkExceptions() error {
	for _, e := range p.AuditExceptions() {
		if err := e.Validate(); err != nil {
			return p.At(Key{"audit", "exceptions", e.ID}, err)
		}
	}
	return nil
}
