package relock

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"boxbuild/pins"
)

var (
	pythonName    = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)
	pythonVersion = regexp.MustCompile(`^[0-9][0-9a-z.!+]*$`)
	stackName     = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	npmVersion    = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	commitPrefix  = regexp.MustCompile(`^[0-9a-f]{7,40}$`)
	minorVersion  = regexp.MustCompile(`^\d\.\d{1,2}$`)
	imageDigest   = regexp.MustCompile(`.@sha256:[0-9a-f]{64}$`)
)

// validate refuses what the compiler lets through, before any index is asked.
func validate(d pins.Declaration) error {
	var errs []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf("pins/declaration.go: "+format, args...))
		}
	}
	need(npmVersion.MatchString(string(d.Opencode)), "OPENCODE_VERSION %q is not an exact version such as 1.18.34", d.Opencode)
	need(commitPrefix.MatchString(string(d.Harness)), "HARNESS_REF %q is not a commit id (7 to 40 lower-case hex digits); a branch or tag can move", d.Harness)
	need(!strings.Contains(d.HarnessRepository, "@"), "HarnessRepository holds a login, which would end up in the lock")
	for _, stage := range slices.Sorted(maps.Keys(d.Apt)) {
		need(stage == pins.StagePython || stage == pins.StageRequired || stage == pins.StageDaily,
			"stage %q takes no packages: move them to StageRequired or StageDaily", stage)
	}
	requirements := slices.Clone(d.Devtools)
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		need(stackName.MatchString(name), "the stack name %q is not a lower-case word", name)
		need(name != "gpu" && name != "remove", "the stack name %q is a command of setup.sh: choose another", name)
		requirements = append(requirements, d.Stacks[name]...)
	}
	for _, r := range requirements {
		ok := pythonName.MatchString(r.Name) && (r.Version == "" || pythonVersion.MatchString(r.Version)) &&
			!slices.ContainsFunc(r.Extras, func(extra string) bool { return !pythonName.MatchString(extra) })
		need(ok, `%q is not a requirement: write {Name: "uvicorn", Extras: []string{"standard"}, Version: "1.2"}, with an exact version or none`, r)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Boxes)) {
		b := d.Boxes[name]
		need(minorVersion.MatchString(b.Python) && minorVersion.MatchString(b.Glibc), "box %s needs a Python and a Glibc such as 3.13 and 2.41", name)
		need(b.Base == "" || imageDigest.MatchString(b.Base), "the Base of box %s needs a digest (@sha256:...), since a tag can move", name)
		need((b.Base == "") == (b.Snapshot == ""), "box %s needs both a Base and a Snapshot, or neither", name)
	}
	return errors.Join(errs...)
}

func validateBoxes(d pins.Declaration, names []string) error {
	for _, name := range names {
		if _, ok := d.Boxes[name]; !ok {
			return fmt.Errorf("there is no box %q: choose %s", name, strings.Join(slices.Sorted(maps.Keys(d.Boxes)), " or "))
		}
	}
	return nil
}
