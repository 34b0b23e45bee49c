package llb

import (
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/glob"
)

// toolchainPackages has patterns for the apt and conda packages that make up each toolchain.
var toolchainPackages = []struct{ toolchain, patterns string }{
	{contract.NPMToolchain, "nodejs bun deno pnpm yarn"},
	{contract.GoToolchain, "go go-cgo go-nocgo golang-*go gccgo-go"},
	{contract.RustToolchain, "rust cargo cargo-[0-9w]* rustup"},
	// With a JDK, a project's wrapper can download Maven.
	{contract.JavaToolchain, "maven gradle openjdk openjdk-*-jdk-headless"},
	{contract.GradleToolchain, "gradle"},
	{contract.RubyToolchain, "ruby"},
}

// toolchains names those that the box has beside Python, whose registries a runtime admits.
func (g *graph) toolchains() (names []string) {
	var packages []string
	for _, deb := range g.box.Debs {
		packages = append(packages, string(deb.Name))
	}
	for _, p := range g.box.Conda.Packages {
		packages = append(packages, p.Name)
	}
	for _, tool := range g.box.NPM {
		packages = append(packages, tool.Name)
	}
	for _, row := range toolchainPackages {
		patterns := strings.Fields(row.patterns)
		if slices.ContainsFunc(packages, func(name string) bool { return glob.MatchesAny(patterns, name) }) {
			names = append(names, row.toolchain)
		}
	}
	return names
}

var aptJava = regexp.MustCompile(`^openjdk-(\d+)-jre-headless$`)

// javaSecurityFolders returns where each Java from apt looks for CA certificates.
func (g *graph) javaSecurityFolders() (folders []string) {
	for _, deb := range g.box.Debs {
		if version := aptJava.FindStringSubmatch(string(deb.Name)); version != nil {
			folders = append(folders, "/usr/lib/jvm/java-"+version[1]+"-openjdk-"+g.platform.Architecture+"/lib/security")
		}
	}
	return folders
}

// toolchainEnv has what a toolchain needs because the system is read-only.
func (g *graph) toolchainEnv() (env []string) {
	if slices.Contains(g.toolchains(), contract.RubyToolchain) {
		env = append(env, "GEM_HOME="+homeState+"/gem")
	}
	return env
}
