package detect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

// maxTools bounds the packages from npm and PyPI that one folder's version managers add.
const maxTools = 20

// versionFiles each name one toolchain's version.
var versionFiles = []struct{ name, pkg string }{
	{".python-version", "python"}, {".nvmrc", "nodejs"}, {".node-version", "nodejs"}, {".go-version", "go"},
	{".java-version", "openjdk"}, {".ruby-version", "ruby"},
}

var (
	rustupFiles = []string{"rust-toolchain", "rust-toolchain.toml"}
	miseFiles   = []string{"mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"}
)

func versionManagerFiles() []string {
	names := slices.Concat(rustupFiles, []string{"mise.toml", ".mise.toml", ".tool-versions", ".sdkmanrc", ".bun-version"})
	for _, file := range versionFiles {
		names = append(names, file.name)
	}
	return names
}

// languages has conda-forge's name for each, by the names that mise, asdf, SDKMAN and dev containers use.
var languages = map[string]string{
	"python": "python", "node": "nodejs", "nodejs": "nodejs", "go": "go", "golang": "go", "rust": "rust", "java": "openjdk", "ruby": "ruby",
}

// Other programs are listed too, since the same name on conda-forge may be another program.
var (
	renamedPrograms = map[string]string{
		"task": "go-task", "go-task": "go-task", "github-cli": "gh", "helm": "kubernetes-helm", "kubectl": "kubernetes-client", "shfmt": "go-shfmt",
		"protoc": "libprotobuf", "dotnet": "dotnet-sdk", "yq": "go-yq", "postgres": "postgresql", "redis": "redis-server",
	}
	programs = strings.Fields(`actionlint bazel buf cargo-nextest cmake deno elixir erlang gh golangci-lint goreleaser gotestsum gradle hadolint hugo
		just kotlin kustomize maven meson ninja opentofu php sbt shellcheck terraform tflint typos zig`)
	npmPrograms    = []string{"pnpm", "yarn", "bun", "npm"}
	pythonPrograms = []string{"poetry", "pdm", "pipenv", "hatch", "pre-commit", "tox", "nox"}
	stockPrograms  = strings.Fields("uv ruff jq ripgrep git make common-utils")

	registryName = text.Regexp(`^(@[\w.-]+/)?[A-Za-z0-9][\w.-]{0,100}$`)
)

// readVersionManagers reads the files in which a folder names versions, from the most specific on.
func readVersionManagers(p *part) {
	for _, file := range versionFiles {
		p.prefer(file.name, file.pkg, firstLine(p.text(file.name)))
	}
	for _, name := range p.all(rustupFiles...) {
		readRustToolchain(p, name)
	}
	if p.has(".bun-version") {
		addProgram(p, ".bun-version", "bun", firstLine(p.text(".bun-version")))
	}
	for _, name := range miseFiles {
		readMise(p, name)
	}
	for _, name := range p.all(".tool-versions", ".sdkmanrc") {
		var unknown []string
		for line := range strings.Lines(p.text(name)) {
			if w := words(strings.Replace(line, "=", " ", 1)); len(w) > 1 && !addProgram(p, name, w[0], w[1]) {
				unknown = append(unknown, w[0])
			}
		}
		skipPrograms(p, name, unknown)
	}
}

// firstLine skips comments, and the KEY=VALUE lines that nvm allows. Of several versions it takes the first.
func firstLine(content string) string {
	for line := range strings.Lines(content) {
		// cmd.exe's echo keeps the quotes.
		w := words(strings.NewReplacer(`"`, "", "'", "").Replace(line))
		switch {
		case len(w) == 0:
		case strings.ContainsAny(w[0][:1], "<>^~="):
			return strings.Join(w, " ")
		case !strings.Contains(w[0], "="):
			return w[0]
		}
	}
	return ""
}

func readMise(p *part, name string) {
	file := p.decode(name, asTOML)
	var unknown []string
	for _, program := range slices.Sorted(maps.Keys(file.get("tools").table())) {
		// Of several versions, the first is the one in PATH.
		entry := append(file.get("tools", program).list(), value{})[0]
		version := strings.TrimPrefix(cmp.Or(entry.get("version").text(), entry.text()), "prefix:")
		if !addProgram(p, name, strings.TrimPrefix(program, "core:"), version) {
			unknown = append(unknown, program)
		}
		for _, target := range text.List(strings.Join(entry.get("targets").texts(), ",")) {
			needTarget(p, name, target)
		}
	}
	skipPrograms(p, name, unknown)
	for _, table := range []string{"env", "tasks"} {
		if file.get(table).exists() {
			p.skip(name, "the box has no mise to apply its [%s]", table)
		}
	}
}

// addProgram adds what a version manager installs under a name, and reports whether that is known.
func addProgram(p *part, source, program, version string) bool {
	backend, name, hasBackend := strings.Cut(program, ":")
	if !hasBackend {
		backend, name = "", program
	} else if slices.Contains([]string{"aqua", "ubi", "github", "asdf"}, backend) {
		backend, name = "", name[strings.LastIndex(name, "/")+1:]
	}
	exact, _ := anyVersion(p.bounded(source, version))
	switch {
	case !registryName().MatchString(name), len(p.tools) == maxTools:
		return false
	case backend == "npm" || backend == "" && slices.Contains(npmPrograms, name):
		p.optionally(func() { p.need(source, "nodejs") })
		p.addTool(source, tool{kind: pins.KindNPM, name: name, specs: []string{manager{name: name, version: exact}.spec()}, optional: true})
	case backend == "pipx" && !strings.Contains(name, "/") || backend == "" && slices.Contains(pythonPrograms, name):
		t := tool{kind: pins.KindPython, name: strings.ToLower(name), optional: true}
		if len(parseRelease(exact)) >= wholeVersion {
			t.specs = []string{t.name + "==" + exact}
		} else if exact != "" {
			t.specs = []string{t.name + "==" + exact + ".*"}
		}
		p.addTool(source, t)
	case backend != "":
		return false
	case languages[name] != "":
		p.prefer(source, languages[name], version)
	case renamedPrograms[name] != "" || slices.Contains(programs, name):
		p.optionally(func() { p.prefer(source, cmp.Or(renamedPrograms[name], name), cmp.Or(exact, "latest")) })
	default:
		return slices.Contains(stockPrograms, name)
	}
	return true
}

func skipPrograms(p *part, source string, names []string) {
	if len(names) > 0 {
		p.skip(source, "init knows no package for %.300s", strings.Join(names, ", "))
	}
}

// runners are the files whose commands a project's documents tell people to run, with the program for each.
var runners = map[string]string{
	"Taskfile.yml": "go-task", "Taskfile.yaml": "go-task", "taskfile.yml": "go-task", "taskfile.yaml": "go-task", "Taskfile.dist.yml": "go-task",
	"justfile": "just", "Justfile": "just", ".justfile": "just", "CMakeLists.txt": "cmake",
}

const preCommit = ".pre-commit-config.yaml"

func commandFiles() []string { return append(slices.Sorted(maps.Keys(runners)), preCommit) }

func readCommands(p *part) {
	for _, name := range p.all(commandFiles()...) {
		p.use(name)
		if name != preCommit {
			p.optionally(func() { p.need(name, runners[name]) })
			continue
		}
		p.addTool(name, tool{kind: pins.KindPython, name: "pre-commit", optional: true})
		if host := find(hookHost(), p.tree.lockText(name)); host != "" {
			p.notef("pre-commit clones its hooks, which the box can do only after 'boxbuild allow --save %s'", host)
		}
	}
}

var hookHost = text.Regexp(`(?m)^[ -]*repo: *["']?https://([a-z0-9.-]+)/`)
