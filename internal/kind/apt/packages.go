package apt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"unicode"

	"pault.ag/go/debian/version"

	"boxbuild/internal/kind/apt/deb822"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// maxPackages bounds one index. Debian 13 has about 70,000.
const maxPackages = 1_000_000

// An origin is where the packages of one index can be fetched.
type origin struct {
	archive  pins.Archive
	snapshot string
	security bool
}

// A pkg is one version of a package. Its fields stay text until the resolver
// considers it, which happens to one in hundreds.
type pkg struct {
	name, version, arch string
	priority, essential string
	preDepends, depends string
	provides            string
	conflicts, breaks   string
	path, size, sha256  string
	status, source      string
	// origin is nil for a package that the base image has installed.
	origin *origin
}

func (p *pkg) String() string { return p.name + " " + p.version }

// parsePackages reads a Packages index or dpkg's status file.
func parsePackages(r io.Reader, from *origin) ([]*pkg, error) {
	var all []*pkg
	p := pkg{origin: from}
	err := deb822.Read(r, map[string]*string{
		"package": &p.name, "version": &p.version, "architecture": &p.arch, "priority": &p.priority, "essential": &p.essential,
		"pre-depends": &p.preDepends, "depends": &p.depends, "provides": &p.provides, "conflicts": &p.conflicts, "breaks": &p.breaks,
		"filename": &p.path, "size": &p.size, "sha256": &p.sha256, "status": &p.status, "source": &p.source,
	}, func() error {
		if p.name == "" {
			return fmt.Errorf("stanza %d has no Package field", len(all)+1)
		}
		if len(all) == maxPackages {
			return fmt.Errorf("more than %d packages", maxPackages)
		}
		all = append(all, new(p))
		return nil
	})
	return all, err
}

var (
	nameSyntax   = text.Regexp(`^[a-z0-9][a-z0-9+.-]*$`)
	sha256Syntax = text.Regexp(`^[0-9a-f]{64}$`)
)

// check refuses what must not reach a lock, a file name or a terminal.
func (p *pkg) check() error {
	if !nameSyntax().MatchString(p.name) {
		return errors.New("malformed name")
	}
	if _, err := version.Parse(p.version); err != nil {
		return fmt.Errorf("malformed Version %.80q", p.version)
	}
	if p.origin == nil {
		return nil
	}
	if size, err := strconv.ParseInt(p.size, 10, 64); err != nil || size <= 0 {
		return fmt.Errorf("malformed Size %.80q", p.size)
	}
	if !sha256Syntax().MatchString(p.sha256) {
		return fmt.Errorf("malformed SHA256 %.80q", p.sha256)
	}
	if !fs.ValidPath(p.file()) || strings.ContainsFunc(p.path, unicode.IsControl) {
		return fmt.Errorf("malformed Filename %.200q", p.path)
	}
	return nil
}

// file is Filename without the "./" that dpkg-scanpackages puts before it.
func (p *pkg) file() string { return strings.TrimPrefix(p.path, "./") }

// needs is Pre-Depends and Depends as one field.
func (p *pkg) needs() string {
	if p.preDepends == "" || p.depends == "" {
		return p.preDepends + p.depends
	}
	return p.preDepends + ", " + p.depends
}

// deb is the pin of a package that has passed check.
func (p *pkg) deb(stage pins.Stage) pins.Deb {
	size, _ := strconv.ParseInt(p.size, 10, 64)
	return pins.Deb{
		Name: pins.AptPackage(p.name), Version: p.version, Arch: p.arch, Stage: stage,
		Archive: p.origin.archive, Path: p.file(), Snapshot: p.origin.snapshot, Size: size, SHA256: p.sha256,
		Depends: oneLine(p.needs()), Provides: oneLine(p.provides),
	}
}

func oneLine(field string) string { return strings.Join(strings.Fields(field), " ") }

// fromLock is the inverse of deb, less the fields that a lock does not record.
func fromLock(d pins.Deb) *pkg {
	return &pkg{
		name: string(d.Name), version: d.Version, arch: d.Arch,
		depends: d.Depends, provides: d.Provides,
		path: d.Path, size: strconv.FormatInt(d.Size, 10), sha256: d.SHA256,
		origin: &origin{archive: d.Archive, snapshot: d.Snapshot},
	}
}

// relations are a package's fields, parsed.
type relations struct {
	needs []choice
	// offers is the package's own name and version, then its Provides.
	offers []relation
	// bans is Conflicts and Breaks. They differ only in what may be unpacked
	// side by side on the way to a final state.
	bans []relation
}

func (p *pkg) relations(arch string) (*relations, error) {
	needs, errNeeds := parseRelations(p.needs(), arch)
	provides, errProvides := parseRelations(p.provides, arch)
	bans, errBans := parseRelations(p.conflicts+","+p.breaks, arch)
	for _, err := range []error{p.check(), errNeeds, errProvides, errBans} {
		if err != nil {
			return nil, fmt.Errorf("package %.80q: %w", p.name, err)
		}
	}
	r := &relations{needs: needs, offers: []relation{{name: p.name, op: "=", version: p.version}}}
	for _, c := range provides {
		r.offers = append(r.offers, c...)
	}
	for _, c := range bans {
		r.bans = append(r.bans, c...)
	}
	return r, nil
}

// meets reports whether the package is, or provides, what want asks for.
func (r *relations) meets(want relation) bool {
	for _, offer := range r.offers {
		if offer.name == want.name && want.admits(offer.version) {
			return true
		}
	}
	return false
}
