package runtime

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/docker/go-units"

	"boxbuild/internal/fault"
)

// The steps reach the box as one argument, which the kernel limits to 128 KiB.
const (
	maxSetupSteps = 100
	maxSetupText  = 16 * units.KiB
)

// SetupStep prepares the project, in the box and under its rules, before the box's command. It runs when the
// state is new, when a watched file has changed, or when a folder of packages that it filled is empty.
//
// Boxes that share their state take turns. A step has no input, and its output goes to stderr. If it fails,
// a run's exit code is 125, and the start of a sandbox is an error that matches [ErrSetup].
type SetupStep struct {
	// Run is a line for sh.
	Run string `json:"run"`
	// Dir is where it runs, relative to the workspace or to a sandbox's repository.
	Dir string `json:"dir,omitempty"`
	// Repo is that repository's folder on the host. Only a sandbox with several needs it.
	Repo string `json:"repo,omitempty"`
	// Watch has files, folders and shell patterns, relative to Dir. A step that has any
	// also runs again when the version of one of the box's conda packages changes.
	Watch []string `json:"watch,omitempty"`
}

func validateSetup(steps []SetupStep) error {
	size := 0
	for _, step := range steps {
		size += len(step.Run) + len(step.Dir) + len(strings.Join(step.Watch, " "))
	}
	if len(steps) > maxSetupSteps || size > maxSetupText {
		return fault.Invalid("the setup is over the limit of %d steps and %d KiB; move the commands to a script, and watch that", maxSetupSteps, maxSetupText/units.KiB)
	}
	for _, step := range steps {
		if err := step.validate(); err != nil {
			return err
		}
	}
	return nil
}

func (s SetupStep) validate() error {
	plain := func(name string) bool {
		return utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) && !strings.HasPrefix(name, "~") && !path.IsAbs(name)
	}
	dir := cmp.Or(s.Dir, ".")
	switch {
	case strings.TrimSpace(s.Run) == "":
		return fault.Invalid(`a setup step needs a command, as in run = "npm ci"`)
	case !utf8.ValidString(s.Run) || strings.Contains(s.Run, "\x00"):
		return fault.Invalid("the setup step %.80q is not text; remove its NUL or its bytes that are not UTF-8", s.Run)
	case !plain(dir) || !filepath.IsLocal(dir):
		return fault.Invalid(`a setup step cannot run in %.200q; name a folder inside the project, such as "frontend"`, s.Dir)
	}
	if i := slices.IndexFunc(s.Watch, func(name string) bool { return name == "" || !plain(name) }); i >= 0 {
		return fault.Invalid(`a setup step cannot watch %.200q; write a path from the step's folder, such as "package-lock.json"`, s.Watch[i])
	}
	if i := slices.IndexFunc(s.Watch, func(name string) bool { return strings.Contains(name, "**") }); i >= 0 {
		return fault.Invalid(`a setup step cannot watch %.200q, since "**" would search the project at every run; name a folder, or use "*" for each level`, s.Watch[i])
	}
	return nil
}
