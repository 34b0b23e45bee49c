package kind

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"boxbuild/pins"
)

const (
	fixForm = "KIND:NAME@VERSION, such as python:urllib3@2.6.0"
	// maxFix is room for npm's longest name, and a version.
	maxFix = 300
)

var (
	// Neither has a character that a shell or a resolver's input would read as more than a word.
	fixName    = regexp.MustCompile(`^(?:@[\w~-][\w.~-]*/)?\w[\w.~-]*$`)
	fixVersion = regexp.MustCompile(`^\d[\w.!+-]*$`)
)

// ParseFix reads what [pins.Fix.String] writes. The agent's kind can also be spelled as [pins.KindAgent] is.
func ParseFix(text string) (pins.Fix, error) {
	k, rest, found := strings.Cut(strings.TrimSpace(text), ":")
	if !found {
		return pins.Fix{}, Invalidf("the fix %.80q is not %s", text, fixForm)
	}
	fix := pins.Fix{Kind: pins.Kind(k), Name: rest}
	if k == "agent" {
		fix.Kind = pins.KindAgent
	}
	if at := strings.LastIndex(rest, "@"); at > 0 {
		fix.Name, fix.Version = rest[:at], rest[at+1:]
	}
	return fix, CheckFix(fix)
}

// CheckFix refuses a fix that no kind could take.
func CheckFix(f pins.Fix) error {
	given := strings.TrimSuffix(f.String(), "@")
	switch {
	case slices.Contains([]pins.Kind{pins.KindApt, pins.KindHarness, pins.KindService}, f.Kind):
		return Invalidf("%s takes no fix for one version; `boxbuild pins update %[1]s` takes the newest, whatever its age", f.Kind)
	case f.Kind == pins.KindFile || f.Kind == pins.KindEnv:
		return Invalidf("%s takes no fix; change its entry in boxbuild.toml, and run `boxbuild pins update`", f.Kind)
	case !slices.Contains([]pins.Kind{pins.KindPython, pins.KindNPM, pins.KindConda, pins.KindAgent}, f.Kind):
		return Invalidf("%.40q is not a kind that takes a fix: choose python, npm, conda or agent", f.Kind)
	case len(given) > maxFix:
		return Invalidf("the fix %.40q… is over the limit of %d characters", given, maxFix)
	case !fixName.MatchString(f.Name) || f.Version == "" || f.Kind != pins.KindNPM && f.Name[0] == '@':
		return Invalidf("the fix %.80q is not %s", given, fixForm)
	case !fixVersion.MatchString(f.Version):
		return Invalidf("%.40q in the fix for %s is not a version such as 2.6.0; give the lowest one that will do, with no range", f.Version, f.Name)
	}
	return nil
}

// FixCommand returns the command that takes the job's fixes, with more in addition or in their place.
func (j *Job) FixCommand(more ...pins.Fix) string {
	var fixes []string
	for _, fix := range j.Fixes {
		if !slices.ContainsFunc(more, func(other pins.Fix) bool { return other.Name == fix.Name }) {
			fixes = append(fixes, fix.String())
		}
	}
	for _, fix := range more {
		fixes = append(fixes, fix.String())
	}
	return fmt.Sprintf("'boxbuild pins update --fix %s'", strings.Join(fixes, ","))
}
