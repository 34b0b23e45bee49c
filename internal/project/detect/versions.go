package detect

import (
	"fmt"
	"go/version"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	pep440 "github.com/aquasecurity/go-pep440-version"
)

// The series to try for a range, the preferred first.
var (
	pythonSeries = []string{"3.14", "3.13", "3.12", "3.11", "3.10", "3.9"}
	nodeSeries   = []string{"26", "24", "22", "20", "18", "16", "14", "12", "25", "23", "21", "19"}
)

// nodeLTS names Node's long-term releases: 4, 6, 8 and so on.
var nodeLTS = []string{"argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton", "lithium"}

var (
	pythonVersion = numbers(`c?python[-@]?|v`)
	nodeNumbers   = numbers(`v|node-v?`)
	rustNumbers   = numbers("v")

	rustHost = regexp.MustCompile(`-(x86_64|aarch64|i686)-.*`)
	// A JDK's name has its maker in front: temurin-21.0.4+7, openjdk64-17, 1.8.
	javaMajor = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9]*-)*(?:1\.)?([1-9]\d?)(?:$|[.+u_-])`)
)

func nodeVersion(wish string) (string, bool) {
	name, isLTS := strings.CutPrefix(strings.ToLower(wish), "lts")
	name = strings.TrimPrefix(name, "/")
	i := slices.Index(nodeLTS, strings.TrimPrefix(name, "-"))
	if back, err := strconv.Atoi(name); isLTS && (name == "" || name == "*" || err == nil && back < 0) {
		i = len(nodeLTS) - 1 + back
	}
	if i >= 0 {
		return strconv.Itoa(4 + 2*i), true
	}
	if name == "node" || name == "current" {
		return "", true
	}
	return nodeNumbers(wish)
}

func rustVersion(wish string) (string, bool) { return rustNumbers(rustHost.ReplaceAllString(wish, "")) }

// javaVersion keeps the major version, since each maker numbers the rest its own way.
func javaVersion(wish string) (string, bool) {
	if match := javaMajor.FindStringSubmatch(wish); match != nil {
		return match[1], true
	}
	return "", false
}

// goSeries reads go.mod's go line, which is the least version that will do.
// Before 1.21 it was only the language's version, and seldom kept up.
func goSeries(wish string) (string, bool) {
	series := version.Lang("go" + wish)
	if version.Compare(series, "go1.21") < 0 {
		return "", series != ""
	}
	return strings.TrimPrefix(series, "go"), true
}

// A versionRange reports whether it holds a release.
type versionRange func(release string) bool

func pep440Range(wish string) versionRange {
	specifiers, err := pep440.NewSpecifiers(wish)
	return func(release string) bool {
		v, bad := pep440.Parse(release)
		return err == nil && bad == nil && specifiers.Check(v)
	}
}

// semverRange reads the ranges of npm and of Poetry.
func semverRange(wish string) versionRange {
	constraints, err := semver.NewConstraint(strings.ReplaceAll(wish, "==", "="))
	return func(release string) bool {
		v, bad := semver.NewVersion(release)
		return err == nil && bad == nil && constraints.Check(v)
	}
}

func pythonRange(stock string, parse func(string) versionRange) func(string) (string, bool) {
	return func(wish string) (string, bool) {
		allows := parse(wish)
		if allows(stock) {
			return stock, true
		}
		return allows.pick(pythonSeries)
	}
}

func nodeRange(wish string) (string, bool) { return semverRange(wish).pick(nodeSeries) }

// pick returns the first series whose newest release is in the range, or else
// the highest version that is.
func (allows versionRange) pick(series []string) (string, bool) {
	for len(series) > 0 {
		var finer []string
		for _, s := range series {
			open := 2 - strings.Count(s, ".")
			if allows(s + strings.Repeat(".999", open)) {
				return s, true
			}
			for n := 30; n >= 0 && open > 0; n-- {
				finer = append(finer, fmt.Sprintf("%s.%d", s, n))
			}
		}
		series = finer
	}
	return "", false
}

// Nearest lists the versions to try in place of one that conda-forge lacks.
// Later releases lead, since a version in a project's file is often a minimum.
func (t Toolchain) Nearest() (versions []string) {
	var major, minor, patch int
	parts, _ := fmt.Sscanf(t.Version, "%d.%d.%d", &major, &minor, &patch)
	// Node's minor releases are as compatible as its patches, and it has few patches.
	if t.Package == "nodejs" && parts > 1 {
		if parts == 3 {
			versions = append(versions, fmt.Sprintf("%d.%d", major, minor))
		}
		for _, step := range []int{1, 2} {
			versions = append(versions, fmt.Sprintf("%d.%d", major, minor+step))
		}
		return append(versions, strconv.Itoa(major))
	}
	if parts < 3 {
		return nil
	}
	for _, step := range []int{1, 2, -1} {
		// An older Go would download the one that go.mod names.
		if step > 0 || patch > 0 && t.Package != "go" {
			versions = append(versions, fmt.Sprintf("%d.%d.%d", major, minor, patch+step))
		}
	}
	return append(versions, fmt.Sprintf("%d.%d", major, minor))
}
