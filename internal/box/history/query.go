package history

import (
	"cmp"
	"path"
	"slices"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"

	"boxbuild/internal/agent"
	"boxbuild/internal/fault"
	"boxbuild/internal/imagename"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// A query asks for a package. With no kind or no version, it takes any.
type query struct {
	kind          pins.Kind
	name, version string
}

var (
	queryKinds = map[string]pins.Kind{
		"apt": pins.KindApt, "conda": pins.KindConda, "python": pins.KindPython, "npm": pins.KindNPM, "service": pins.KindService,
		KindAgent: KindAgent, string(pins.KindAgent): KindAgent,
	}
	queryName    = text.Regexp(`^(@[\w.-]+/\w|\w)[\w.+/:-]*$`)
	queryVersion = text.Regexp(`^(v?\d[\w.+~:!-]*|sha256:[0-9a-f]{64})$`)
	numbered     = text.Regexp(`^v?\d`)
	imageTag     = text.Regexp(`^\w[\w.-]*$`)
)

// parseQuery reads [KIND:]NAME[@VERSION]. It refuses what could never match, since that would look like a clean history.
func parseQuery(asked string) (q query, err error) {
	refuse := func(advice string) (query, error) {
		return q, fault.Invalid("cannot search for %.80q: %s", asked, advice)
	}
	rest := strings.ToLower(strings.TrimSpace(asked))
	// The colon of an epoch or a digest starts no kind.
	if kind, after, found := strings.Cut(rest, ":"); found && !strings.ContainsAny(kind, "@=") {
		if q.kind, rest = queryKinds[kind], after; q.kind == "" {
			return refuse("what comes before a colon must be apt, conda, python, npm, agent or service, as in npm:chalk@5.6.1 or service:postgres:17")
		}
	}
	q.name = rest
	// A scope's @ starts no version. pip and conda write == or =.
	start := min(1, len(rest))
	at := strings.IndexAny(rest[start:], "@=")
	if at >= 0 {
		q.name, q.version = rest[:start+at], strings.TrimLeft(rest[start+at+1:], "=")
		q.version = strings.TrimSuffix(strings.TrimSuffix(q.version, ".x"), ".*")
	}
	if q.kind == pins.KindService {
		image := imagename.Split(q.name)
		q.name, q.version = image.Repository, cmp.Or(q.version, image.Tag)
	}
	switch {
	case !queryName().MatchString(q.name) || q.kind != pins.KindService && strings.Contains(q.name, ":"):
		return refuse("write NAME, NAME@VERSION or KIND:NAME@VERSION, with no wildcard or range")
	case at >= 0 && !queryVersion().MatchString(q.version) && (q.kind != pins.KindService || !imageTag().MatchString(q.version)):
		return refuse("give a version such as 5.6.1 or 5.6, or none to see every version")
	}
	return q, nil
}

func (q query) matches(p Package) bool {
	kind := pins.Kind(p.Kind)
	// The agent comes from npm too.
	if q.kind != "" && q.kind != kind && (q.kind != pins.KindNPM || kind != KindAgent) {
		return false
	}
	name, version := strings.ToLower(p.Name), strings.ToLower(p.Version)
	switch kind {
	case pins.KindApt:
		// Advisories name the source package.
		return (q.name == name || q.name == p.Source) &&
			q.takes(append(debVersions(version), debVersions(strings.ToLower(p.SourceVersion))...)...)
	case pins.KindPython:
		return sameProject(q.name, name) && (q.takes(version) || q.takesPython(version))
	case pins.KindConda:
		// An advisory has PyPI's spelling.
		return sameProject(q.name, name) && q.takes(version)
	case KindAgent:
		return q.matchesAgent(name, version)
	case pins.KindService:
		tag, digest, _ := strings.Cut(version, "@")
		names := []string{p.Source, familiar(name), path.Base(name)}
		return slices.Contains(names, familiar(q.name)) && (q.takes(version, tag, releaseOf(tag)) || q.version == digest)
	}
	return q.name == name && q.takes(version)
}

// mayMatch reports whether a service's tag leaves the query's release open, as 17 and latest do 17.2.
func (q query) mayMatch(service Package) bool {
	if !(query{kind: q.kind, name: q.name}).matches(service) || !numbered().MatchString(q.version) {
		return false
	}
	tag, _, _ := strings.Cut(service.Version, "@")
	return !numbered().MatchString(tag) || query{version: releaseOf(tag)}.takes(releaseOf(q.version))
}

// releaseOf drops the variant from a tag such as 17-alpine.
func releaseOf(tag string) string {
	release, _, _ := strings.Cut(tag, "-")
	return release
}

// takes reports whether one of a version's spellings is the query's, or continues it as 5.6.1 does 5.6.
// A version that is not known may be any.
func (q query) takes(spellings ...string) bool {
	if q.version == "" || spellings[0] == "" {
		return true
	}
	return slices.ContainsFunc(spellings, func(version string) bool {
		rest, ok := strings.CutPrefix(strings.TrimPrefix(version, "v"), strings.TrimPrefix(q.version, "v"))
		// After a plus comes a packager's addition. A revision is exact, since the next one may be the fix.
		return ok && (rest == "" || (rest[0] == '.' || rest[0] == '+') && !strings.Contains(q.version, "-"))
	})
}

func sameProject(a, b string) bool {
	return pins.Requirement{Name: a}.Project() == pins.Requirement{Name: b}.Project()
}

// takesPython knows that 1.0 is 1.0.0, and 1.0-RC1 is 1.0rc1.
func (q query) takesPython(version string) bool {
	asked, err := pep440.Parse(q.version)
	held, heldErr := pep440.Parse(version)
	return err == nil && heldErr == nil && asked.Equal(held)
}

// debVersions spells a version with and without its epoch, its revision and a repacked source's mark.
func debVersions(version string) []string {
	spellings := []string{version}
	if _, rest, found := strings.Cut(version, ":"); found {
		spellings = append(spellings, rest)
	}
	for _, spelling := range spellings {
		if at := strings.LastIndex(spelling, "-"); at >= 0 {
			spelling = spelling[:at]
		}
		upstream, _, _ := strings.Cut(spelling, "~d") // ~dfsg or ~ds
		spellings = append(spellings, spelling, upstream)
	}
	return spellings
}

func (q query) matchesAgent(name, version string) bool {
	names, versions := []string{name}, []string{version}
	for _, row := range agent.All {
		if row.Name == name {
			names = append(names, row.Command, row.Package)
			for _, tarball := range row.Tarballs {
				names, versions = append(names, tarball.Package), append(versions, version+tarball.Suffix)
			}
		}
	}
	return slices.Contains(names, q.name) && q.takes(versions...)
}

// familiar drops what an engine adds to the short name of an image.
func familiar(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "docker.io/"), "library/")
}
