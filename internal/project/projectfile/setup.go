package projectfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/tomlfile"
	"boxbuild/runtime"
)

// SetupStep is a table of [[setup]].
type SetupStep struct {
	Run   string   `toml:"run" example:"\"npm ci\"" doc:"A line for sh, which runs in the box."`
	Dir   string   `toml:"dir" example:"\"frontend\"" doc:"Where it runs. The default is the project's root."`
	Watch []string `toml:"watch" example:"[\"package-lock.json\"]" doc:"Files, folders or shell patterns, relative to dir. The step runs again when one changes."`
}

// SetupSteps returns the steps, with their folders relative to the project's root.
func (p *Project) SetupSteps() (steps []runtime.SetupStep) {
	for _, step := range p.Setup {
		// A script of several lines has the line ends of whoever checked the file out.
		step.Run = strings.ReplaceAll(step.Run, "\r\n", "\n")
		steps = append(steps, runtime.SetupStep{Run: step.Run, Dir: step.Dir, Watch: step.Watch})
	}
	return steps
}

// checkSetup checks each step by itself first, so that an error can name its line.
func (p *Project) checkSetup() error {
	steps := p.SetupSteps()
	headers := slices.DeleteFunc(slices.Clone(p.doc.Places), func(at tomlfile.Place) bool { return !slices.Equal(at.Key, Key{"setup"}) })
	for i := range steps {
		if err := (runtime.Spec{Setup: steps[i : i+1]}).Validate(); err != nil {
			// Inline tables share one key.
			return p.doc.AtOffset(headers[min(i, len(headers)-1)].Offset, err)
		}
	}
	if err := (runtime.Spec{Setup: steps}).Validate(); err != nil {
		return p.At(Key{"setup"}, err)
	}
	return nil
}

// setupAccess has a line for each step, since one runs unasked with all that the box can reach.
func (p *Project) setupAccess() (lines []string) {
	for _, step := range p.SetupSteps() {
		lines = append(lines, fmt.Sprintf("setup runs %q in %s", step.Run, cmp.Or(step.Dir, ".")))
	}
	return lines
}
