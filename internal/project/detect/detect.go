// Package detect reads what a project already says about its toolchains, and
// writes its first boxbuild.toml.
package detect

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"boxbuild/internal/files"
)

const (
	maxFile = 1 << 20
	// maxVersion bounds a version, or a range of them.
	maxVersion = 256
)

// Toolchain is a conda-forge package that the project needs.
type Toolchain struct {
	Package string
	// Version is a release or a series, such as "3.11". Without one it is the newest.
	Version string
	// Source is the file that asks for it.
	Source string
}

// Spec is the toolchain as boxbuild.toml spells it.
func (t Toolchain) Spec() string { return strings.TrimSuffix(t.Package+"="+t.Version, "=") }

// Findings are what a project says.
type Findings struct {
	Toolchains []Toolchain
	// OwnModules is set when the box should not share node_modules with the host.
	OwnModules bool
	// Notes say what was read and led to no package. They are not cleaned for a terminal.
	Notes []string
}

// A source is a file that may name a toolchain's version.
type source struct {
	file string
	// wish finds the words for the version, or "" if the file has none.
	wish func(text string) (string, error)
	// version turns them into a Toolchain's. It fails for what conda-forge cannot have.
	version func(wish string) (string, bool)
}

// Read looks at a project. stockPython is the box's own, such as "3.13.5".
func Read(project fs.FS, stockPython string) (*Findings, error) {
	f := &Findings{}
	for _, language := range languages(stockPython) {
		t, err := f.first(project, language.sources)
		t.Package = language.conda
		switch {
		case err != nil:
			return nil, err
		case t.Source == "":
		case t.Package == "python" && strings.HasPrefix(stockPython+".", t.Version+"."):
			f.notef("the box's own Python %s satisfies %s", stockPython, t.Source)
		default:
			f.Toolchains = append(f.Toolchains, t)
		}
	}
	f.OwnModules = ignoresModules(project)
	if f.OwnModules {
		f.notef("the box has its own node_modules, and leaves yours alone")
	}
	return f, nil
}

var modulesIgnored = regexp.MustCompile(`(?m)^(/|\*\*/)?node_modules(/\*{0,2})?\s*$`)

// ignoresModules asks .gitignore too, since some projects commit node_modules
// and a private folder would cover those files.
func ignoresModules(project fs.FS) bool {
	if _, err := fs.Stat(project, "package.json"); err != nil {
		return false
	}
	text, err := readText(project, ".gitignore")
	return err == nil && modulesIgnored.MatchString(text)
}

// first returns what the first source with a usable version asks for.
func (f *Findings) first(project fs.FS, sources []source) (Toolchain, error) {
	for _, s := range sources {
		text, err := readText(project, s.file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, files.ErrNotRegular) {
			continue
		}
		var wish string
		if err == nil {
			wish, err = s.wish(text)
		}
		if err == nil && len(wish) > maxVersion {
			err = fmt.Errorf("its version is %w", files.TooLarge(maxVersion))
		}
		if err != nil {
			return Toolchain{}, fmt.Errorf("cannot read %s: %w; mend it, or write boxbuild.toml by hand", s.file, err)
		}
		wish = strings.TrimSpace(wish)
		if wish == "" {
			continue
		}
		if version, ok := s.version(wish); ok {
			return Toolchain{Version: version, Source: s.file}, nil
		}
		f.notef("ignored %q in %s: it names no release on conda-forge", wish, s.file)
	}
	return Toolchain{}, nil
}

func (f *Findings) notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func readText(project fs.FS, name string) (string, error) {
	data, err := files.ReadRegular(project, name, maxFile)
	if err != nil {
		return "", err
	}
	return files.Text(data)
}

// numbers reads a version that may have one of some prefixes, and end in a wildcard.
func numbers(prefixes string) func(string) (string, bool) {
	pattern := regexp.MustCompile(`^(?i:` + prefixes + `)?(\d{1,4}(?:\.\d{1,4}){0,2})(?:\.[xX*])*$`)
	return func(wish string) (string, bool) {
		if match := pattern.FindStringSubmatch(wish); match != nil {
			return match[1], true
		}
		return "", wish == "latest" || wish == "stable"
	}
}
