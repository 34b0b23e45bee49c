package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/fault"
)

// The restrictions that a user can agree to lose.
const (
	LossPids   = "pids"
	LossPolicy = "unenforced-policy"
	LossBridge = "open-bridge"
)

// Losses has each of those, with what the user then does without.
var Losses = map[string]string{
	LossBridge: "that separation",
	LossPids:   "the limit on processes",
	LossPolicy: "the check that the cluster enforces the box's NetworkPolicy",
}

// Report is what the user should know of an export.
type Report struct {
	// Namer names the settings in Gaps.
	Namer fault.Namer
	// Accept has the losses that the user agrees to, and Option names the field that gave them.
	Accept []string
	Option fault.Setting
	// Gaps and Steps are explained by runtime.ExportReport.
	Gaps, Steps []string
}

// Validate refuses a loss that does not exist.
func (r *Report) Validate() error {
	for _, loss := range r.Accept {
		if Losses[loss] == "" {
			return fault.Invalid("%s takes one of %s, and not %.40q", r.Option, strings.Join(slices.Sorted(maps.Keys(Losses)), ", "), loss)
		}
	}
	return nil
}

// Accepts reports whether the user has agreed to a loss.
func (r *Report) Accepts(loss string) bool { return slices.Contains(r.Accept, loss) }

// Lose refuses to go on without a restriction, unless the user has agreed to that.
func (r *Report) Lose(loss, format string, args ...any) error {
	why := fault.Messagef(format, args...)
	if !r.Accepts(loss) {
		return fault.Invalid("nothing was exported: %s. To do without %s, pass %s", why, Losses[loss], r.Option.Is(loss))
	}
	r.Gapf("%s", why)
	return nil
}

// Gapf adds something that a run gives, and the export does not.
func (r *Report) Gapf(format string, args ...any) {
	gap := r.Namer.Sprintf(format, args...)
	// Every container of a box has the same ones.
	if !slices.Contains(r.Gaps, gap) {
		r.Gaps = append(r.Gaps, gap)
	}
}

func (r *Report) stepf(format string, args ...any) {
	r.Steps = append(r.Steps, fmt.Sprintf(format, args...))
}
