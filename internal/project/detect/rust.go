package detect

import (
	"cmp"
	"slices"
	"strings"

	"boxbuild/internal/text"
)

func rust() ecosystem {
	return ecosystem{
		manifests:       []string{"Cargo.toml"},
		locks:           []string{"Cargo.lock"},
		fetchesOnDemand: true,
		read:            readRust,
	}
}

const rustTarget = "rust-std-"

var (
	rustHost = text.Regexp(`-(x86_64|aarch64|i686)-.*`)
	// hostTarget comes with the compiler.
	hostTarget = text.Regexp(`^(x86_64|aarch64)-unknown-linux-gnu$`)
	targetName = text.Regexp(`^[a-z0-9][a-z0-9_.-]{0,60}$`)
	// editions has the first release that knows each.
	editions = map[string]string{"2018": "1.31", "2021": "1.56", "2024": "1.85"}
)

func rustVersion(wish string) (string, bool) {
	return anyVersion(rustHost().ReplaceAllString(wish, ""))
}

func readRust(p *part) {
	const name = "Cargo.toml"
	manifest := p.decode(name, asTOML)
	p.need(name, "rust")
	requireRust(p, name, manifest)
	if workspace := manifest.get("workspace"); workspace.exists() {
		p.setMembers(cleanPatterns(workspace.get("members").texts()))
		for _, f := range p.memberFolders(name) {
			member := p.relative(f.file(name))
			requireRust(p, member, p.decode(member, asTOML))
		}
		// A path dependency is a member too, though no list has it. A folder with a lock of its own is none.
		listed := p.owns
		p.owns = func(f *folder) bool { return listed(f) || !f.has("Cargo.lock") && f.aside == nil }
	}
	for _, target := range p.decode(".cargo/config.toml", asTOML).get("build", "target").texts() {
		needTarget(p, ".cargo/config.toml", target)
	}
	p.keepPrivate("target")
	if p.has("Cargo.lock") {
		p.use("Cargo.lock")
		p.step("cargo fetch --locked", "Cargo.lock")
		readDependencies(p, "Cargo.lock", rustLibraries)
	}
}

func requireRust(p *part, name string, manifest value) {
	for _, table := range []value{manifest.get("package"), manifest.get("workspace", "package")} {
		if oldest := cmp.Or(table.get("rust-version").text(), editions[table.get("edition").text()]); oldest != "" {
			p.require(name, "rust", ">="+oldest, semverRange)
		}
	}
}

// readRustToolchain reads both of rustup's forms: TOML, and a channel alone.
func readRustToolchain(p *part, name string) {
	content := p.text(name)
	if !strings.Contains(content, "=") {
		p.prefer(name, "rust", firstLine(content))
		return
	}
	file := p.decode(name, asTOML)
	p.need(name, "rust")
	p.prefer(name, "rust", p.version(name, file, "toolchain", "channel"))
	for _, target := range file.get("toolchain", "targets").texts() {
		needTarget(p, name, target)
	}
	if slices.Contains(file.get("toolchain", "components").texts(), "rust-src") {
		p.optionally(func() { p.need(name, "rust-src") })
	}
}

func needTarget(p *part, name, target string) {
	if targetName().MatchString(target) && !hostTarget().MatchString(target) {
		p.optionally(func() { p.need(name, rustTarget+target) })
	}
}

// adjustRust keeps to the releases that have each target's library, which fits only its own compiler.
func (p *planner) adjustRust(all needs) needs {
	for _, name := range p.names {
		if !strings.HasPrefix(name, rustTarget) {
			continue
		}
		with := append(slices.Clone(all), need{
			pkg: "rust", source: p.needs[name][0].source, text: "a release of which conda-forge has " + name,
			allows: func(r release) bool { return r.isIn(p.releases[name]) || !r.isIn(p.releases["rust"]) },
		})
		if len(with.rank(p.available(with))) > 0 {
			all = with
		}
	}
	return all
}
