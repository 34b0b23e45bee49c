// Package toolchain finds the package registries of a box's toolchains: the host's
// mirrors, or else the public ones. It says what the gateway admits, which logins it
// adds, and which settings lead the box's tools there. No setting holds a login,
// or a token from the path of an address.
package toolchain

import (
	"fmt"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
)

// Registries are those of one box.
type Registries struct {
	Sources []Source
	// Env and Files have the tools' settings. Each file is for contract.RegistrySettings.
	Env   map[string]string
	Files map[string][]byte
	// PipProxy is pip's own proxy, with its login.
	PipProxy string
	Warnings []string
}

// A Source is what a gateway admits, and the logins that it adds.
type Source struct {
	gateway.Source
	Logins []web.Credential
}

// Options say which registries a box has.
type Options struct {
	// Toolchains are names of package contract. Every box has Python as well.
	Toolchains []string
	// Writable are the real paths of the folders that the box can write. No setting is read there.
	Writable []string
}

const python = "Python"

// finders has each toolchain, with the kinds of its sources.
var finders = []struct {
	name  string
	find  func(*Registries, sources.Host) error
	kinds []gateway.SourceKind
}{
	{python, (*Registries).findPython, []gateway.SourceKind{gateway.SourcePython}},
	{contract.NPMToolchain, (*Registries).findNPM, []gateway.SourceKind{gateway.SourceNPM}},
	{contract.GoToolchain, (*Registries).findGo, []gateway.SourceKind{gateway.SourceFiles}},
	{contract.RustToolchain, (*Registries).findCargo, []gateway.SourceKind{gateway.SourceCargo, gateway.SourceGit}},
	{contract.JavaToolchain, (*Registries).findMaven, []gateway.SourceKind{gateway.SourceFiles}},
	{contract.GradleToolchain, (*Registries).findGradle, nil},
	{contract.RubyToolchain, (*Registries).findRuby, []gateway.SourceKind{gateway.SourceFiles}},
}

// Find reads the host's variables and a few small files. It uses no network.
//
// A toolchain whose settings cannot be read gets a warning and no registry. The public
// one would not do, since anyone can publish there under the name of a company's package.
func Find(opts Options) Registries {
	r := Registries{Env: map[string]string{}, Files: map[string][]byte{}}
	host := sources.ThisHost(opts.Writable)
	for _, f := range finders {
		if f.name != python && !slices.Contains(opts.Toolchains, f.name) {
			continue
		}
		if err := f.find(&r, host); err != nil {
			r.warnf("the box is given no registry for %s: %v", f.name, err)
		}
	}
	for _, path := range host.Skipped() {
		r.warnf("the settings in %s are not used, since the box can write that file", path)
	}
	return r
}

// Logins finds the logins again for the sources of a stored plan. writable is as in [Options].
func Logins(planned []gateway.Source, writable []string) (logins []web.Credential) {
	opts := Options{Writable: writable}
	for _, f := range finders {
		if slices.ContainsFunc(planned, func(s gateway.Source) bool { return slices.Contains(f.kinds, s.Kind) }) {
			opts.Toolchains = append(opts.Toolchains, f.name)
		}
	}
	for _, s := range Find(opts).Sources {
		for _, p := range planned {
			if p.Kind == s.Kind && withoutTokens(p.URL) == withoutTokens(s.URL) {
				logins = append(logins, s.shownAs(p.URL).Logins...)
			}
		}
	}
	return logins
}

// NewSource returns a registry as a source.
func NewSource(kind gateway.SourceKind, registry sources.Registry) Source {
	return Source{gateway.Source{Kind: kind, URL: registry.URL}, registry.Logins}
}

func (r *Registries) admit(kind gateway.SourceKind, registries ...sources.Registry) {
	for _, registry := range registries {
		s := NewSource(kind, registry)
		if i := slices.IndexFunc(r.Sources, func(other Source) bool { return other.Source == s.Source }); i < 0 {
			r.Sources = append(r.Sources, s)
		} else if r.Sources[i].Logins == nil {
			r.Sources[i] = s
		}
	}
}

func (r *Registries) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func addresses(registries []sources.Registry) (all []string) {
	for _, registry := range registries {
		all = append(all, registry.URL)
	}
	return all
}
