package detect

import (
	"errors"
	"go/version"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"boxbuild/internal/text"
)

func golang() ecosystem {
	return ecosystem{
		manifests:       []string{"go.work", "go.mod"},
		locks:           []string{"go.sum"},
		others:          []string{"go.sum"},
		fetchesOnDemand: true,
		read:            readGo,
	}
}

var (
	goVersion = numbers("go|v")
	// commentLine is kept from the parser, which copies a block's comments for each line in it.
	commentLine = text.Regexp(`(?m)^[ \t]*//.*`)
	goRelease   = text.Regexp(`^(?:go)?(\d+(?:\.\d+){1,2})`)
)

func readGo(p *part) {
	p.use(p.all("go.work", "go.mod", "go.sum")...)
	if !p.has("go.work") {
		readGoFile(p, "go.mod")
		if p.has("go.sum") && !p.tree.exists(p.file("vendor/modules.txt")) {
			p.step("go mod download", "go.mod", "go.sum")
		}
		return
	}
	members := cleanPatterns(readGoFile(p, "go.work")["use"])
	p.setMembers(members)
	readGoFile(p, "go.mod")
	for _, member := range members {
		readGoFile(p, path.Join(member, "go.mod"))
	}
	if !p.tree.exists(p.file("vendor/modules.txt")) {
		// In a workspace, 'go mod download' adds to go.work.sum.
		p.step("go list -m -f '{{.Path}}/...' | xargs go list -deps -test >/dev/null", slices.Concat(p.all("go.work", "go.mod"), members.inEach("go.mod"))...)
	}
}

// readGoFile takes the versions of a go.mod or go.work, and returns the arguments of its directives.
func readGoFile(p *part, name string) map[string][]string {
	if !p.tree.exists(p.file(name)) {
		return nil
	}
	directives, err := goDirectives(path.Base(name), p.text(name))
	p.fail(name, err)
	p.need(name, "go")
	for _, toolchain := range directives["toolchain"] {
		p.prefer(name, "go", find(goRelease(), toolchain))
	}
	for _, line := range directives["go"] {
		// Before 1.21 this was only the language's version, and seldom kept up.
		if oldest := find(goRelease(), line); version.Compare("go"+oldest, "go1.21") >= 0 {
			p.require(name, "go", ">="+oldest, semverRange)
			p.guess(name, "go", parseRelease(oldest).first(2, 0).String())
		}
	}
	return directives
}

// goDirectives reads the syntax tree, since only the lax parser takes a later
// Go's directives, and it leaves toolchain and use out of its result.
func goDirectives(name, content string) (map[string][]string, error) {
	mod, err := modfile.ParseLax(name, []byte(commentLine().ReplaceAllString(content, "")), nil)
	if all, ok := errors.AsType[modfile.ErrorList](err); ok && len(all) > 0 {
		err = &all[0]
	}
	if err != nil {
		return nil, err
	}
	directives := map[string][]string{}
	add := func(tokens []string) {
		if len(tokens) == 2 {
			directives[tokens[0]] = append(directives[tokens[0]], strings.Trim(tokens[1], "\"`"))
		}
	}
	for _, statement := range mod.Syntax.Stmt {
		switch s := statement.(type) {
		case *modfile.Line:
			add(s.Token)
		case *modfile.LineBlock:
			for _, line := range s.Line {
				add(slices.Concat(s.Token, line.Token))
			}
		}
	}
	return directives, nil
}

// downloadedGo returns a release that meets some needs, and that conda-forge's Go can
// download from the module proxy, or "". It is for the weeks in which conda-forge is behind.
func (p *planner) downloadedGo(all needs) (string, error) {
	if len(p.releases["go"]) == 0 {
		return "", nil
	}
	for _, r := range all.namedGo() {
		if has, err := p.HasGo(r.String()); has || err != nil {
			return r.String(), err
		}
	}
	return "", nil
}

// namedGo returns the releases that the go command would download for some needs, if its own were too old.
func (all needs) namedGo() (named []release) {
	if all[0].pkg != "go" {
		return nil
	}
	for _, n := range append(needs{all.deciding()}, all.constraints()...) {
		if r := parseRelease(find(firstVersion(), n.text)).first(3, 0); r[0] != 0 && all.allow(r) && !r.isIn(named) {
			named = append(named, r)
		}
	}
	return named
}

func (p *planner) useDownloadedGo(version string) {
	p.env["GOTOOLCHAIN"] = "go" + version + "+auto"
	p.notef("conda-forge has no Go that the project accepts and that is old enough, so GOTOOLCHAIN has it download Go %s from the module proxy, which the checksum database vouches for", version)
	if !slices.ContainsFunc(p.Setup, func(s Step) bool { return strings.HasPrefix(s.Run, "go ") }) {
		p.Setup = append(p.Setup, Step{Run: "go version", Dir: "."})
	}
}
