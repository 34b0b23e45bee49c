package kind

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

const (
	fixForm = "KIND:NAME@VERSION, such as python:urllib3@2.6.0"
	// maxFix is room for npm's longest name, and a version.
	maxFix = 300
)

var (
	// Neither has a character that a shell or a resolver's input would read as more than a word.
	fixName    = text.Regexp(`^(?:@[\w~-][\w.~-]*/)?\w[\w.~-]*$`)
	fixVersion = text.Regexp(`^\d[\w.!+-]*$`)
)

// ParseFix reads what [pins.Fix.String] writes. The agent's kind can also be spelled as [pins.KindAgent] is.
func ParseFix(given string) (pins.Fix, error) {
	k, rest, found := strings.Cut(strings.TrimSpace(given), ":")
	if !found {
		return pins.Fix{}, Invalidf("the fix %.80q is not %s", given, fixForm)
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
	case !fixName().MatchString(f.Name) || f.Version == "" || f.Kind != pins.KindNPM && f.Name[0] == '@':
		return Invalidf("the fix %.80q is not %s", given, fixForm)
	case !fixVersion().MatchString(f.Version):
		return Invalidf("%.40q in the fix for %s is not a version such as 2.6.0; give the lowest one that will do, with no range", f.Version, f.Name)
	}
	return nil
}

// FixCommand returns the command that takes the fixes of all kinds, with more in addition or in their place.
func (j *Job) FixCommand(more ...pins.Fix) string {
	var fixes []pins.Fix
	for _, fix := range j.AllFixes {
		// An npm package has a fix for each of its major versions.
		replaces := func(other pins.Fix) bool {
			return other.Kind == fix.Kind && other.Name == fix.Name && fix.Kind != pins.KindNPM
		}
		if !slices.ContainsFunc(more, replaces) {
			fixes = append(fixes, fix)
		}
	}
	var words []string
	for _, fix := range append(fixes, more...) {
		words = append(words, text.ShellQuote(fix.String()))
	}
	return "`boxbuild pins update --fix " + strings.Join(words, ",") + "`"
}

// NextTooNew refuses a fix whose own version is not available, where the next release is under the minimum age.
func (j *Job) NextTooNew(fix pins.Fix, next string) error {
	later := fix
	later.Version = next
	return fmt.Errorf("cannot take the fix %s: that version is not available, and the next is under the minimum age; to take it anyway, run %s", fix, j.FixCommand(later))
}

// NothingToFix refuses a fix for a package that the box lacks, since that may be a typing error.
func NothingToFix(fix pins.Fix) error {
	return Invalidf("cannot take the fix %s: the box has no %s package %s; `boxbuild pins list %[2]s` shows those that it has", fix, fix.Kind, fix.Name)
}

// A HeldError is a fix that the exact versions of some declared packages forbid. Each of those has
// a release of the same major version that allows it and is old enough, which Fixes name.
type HeldError struct {
	Fixes []pins.Fix
	Err   error
}

func (e *HeldError) Error() string { return e.Err.Error() }
func (e *HeldError) Unwrap() error { return e.Err }
