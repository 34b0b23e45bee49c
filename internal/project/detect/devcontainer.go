package detect

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/imagename"
	"boxbuild/internal/kind/env"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

var devcontainerFiles = []string{"devcontainer.json", ".devcontainer.json"}

var (
	// imageLanguages has the languages by the last name of a dev container's image.
	imageLanguages = map[string]string{"javascript-node": "node", "typescript-node": "node"}
	// imageVersion skips the image's own version, as in 1-3.12-bookworm.
	imageVersion = text.Regexp(`^(?:(?:dev|[\d.]+)-)?(\d+(?:\.\d+){0,2})(?:$|-[a-z])`)

	// boxVariable has the variables that steer the box's own programs, its network or its agents.
	boxVariable = text.Regexp(`(?i)^(LD_|GCONV_|GLIBC_|BASH|GIT_|SSH_|SSL_|XDG_|DOCKER_|PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS|INSPECT|BREAKPOINT)|` +
		`OPENCODE|CLAUDE|ANTHROPIC|OPENAI|CODEX|GEMINI|GOOGLE_|VENV_DIR|(ENV|PATH|SHELL|IFS|PS4|DISPLAY|EDITOR|VISUAL|PAGER|BROWSER|LANG|LC_.*|NODE_OPTIONS)$)|PROXY|INDEX|REGISTRY|CERT|CA_BUNDLE`)
	// plainValue is no path, address, reference or command.
	plainValue = text.Regexp(`^[\w.,+ -]{0,200}$`)
)

// readDevcontainer takes the first that the editor would.
func (project *Project) readDevcontainer() {
	var taken string
	for _, f := range project.tree.folders {
		name := f.first(devcontainerFiles...)
		if name == "" || !f.isRoot() && strings.Split(f.path, "/")[0] != ".devcontainer" {
			continue
		}
		if name = f.file(name); taken != "" {
			project.reasons[name] = "the settings come from " + taken
			continue
		}
		taken = name
		p := project.tree.newPart(project.tree.folders[0])
		devcontainer{part: p, name: name, settings: p.decode(name, asJSONWithComments)}.read(project.parts)
		project.add(p)
	}
}

type devcontainer struct {
	*part
	name     string
	settings value
}

func (d devcontainer) read(others []*part) {
	d.optionally(d.readPrograms)
	d.readVariables(others)
	for _, port := range slices.Concat(d.settings.get("forwardPorts").texts(), d.settings.get("appPort").texts()) {
		if n, _ := strconv.Atoi(port); n > 0 && n <= 65535 && len(d.ports) < 20 {
			d.ports = append(d.ports, strconv.Itoa(n))
		}
	}
	if len(d.ports) > 0 {
		d.skip(d.name, "its ports are only a comment in boxbuild.toml, since a published port lets the box answer your machine's programs")
	}
	for _, key := range []string{"onCreateCommand", "updateContentCommand", "postCreateCommand"} {
		commands := []value{d.settings.get(key)}
		if named := d.settings.get(key).table(); named != nil {
			commands = nil
			for _, name := range slices.Sorted(maps.Keys(named)) {
				commands = append(commands, value{named[name]})
			}
		}
		for _, command := range commands[:min(len(commands), maxProjects)] {
			line := command.text()
			if line == "" {
				line = text.ShellJoin(command.texts())
			}
			d.addCommand(key, strings.TrimSpace(line), append(slices.Clone(others), d.part))
		}
	}
	for _, left := range []struct{ keys, reason string }{
		{"initializeCommand mounts workspaceMount runArgs privileged capAdd securityOpt", "nothing in a repository may widen the box's access"},
		{"postStartCommand postAttachCommand", "setup runs once, and not at each start"},
		{"build dockerFile", "init reads no Dockerfile; add its packages with 'boxbuild add'"},
	} {
		if keys := slices.DeleteFunc(strings.Fields(left.keys), func(key string) bool { return !d.settings.get(key).exists() }); len(keys) > 0 {
			d.skip(d.name, "%s: %s", strings.Join(keys, ", "), left.reason)
		}
	}
}

func (d devcontainer) readPrograms() {
	var unknown []string
	if image := d.settings.get("image").text(); image != "" {
		parts := imagename.Split(image)
		name, version := parts.Base(), find(imageVersion(), parts.Tag)
		if name = cmp.Or(imageLanguages[name], name); !strings.Contains(version, ".") && name != "node" && name != "java" {
			version = "" // That is the image's own.
		}
		if languages[name] != "" {
			addProgram(d.part, d.name, name, cmp.Or(version, "latest"))
		} else if !slices.Contains([]string{"base", "debian", "ubuntu"}, name) {
			unknown = append(unknown, image)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.settings.get("features").table())) {
		options := d.settings.get("features", id)
		name := imagename.Split(id).Base()
		version := cmp.Or(options.get("version").text(), options.text())
		if slices.Contains([]string{"", "true", "os-provided", "system"}, version) {
			version = "latest"
		}
		if version != "none" && !addProgram(d.part, d.name, name, version) {
			unknown = append(unknown, name)
		}
		for _, program := range []string{"Maven", "Gradle"} {
			if options.get("install"+program).text() == "true" {
				addProgram(d.part, d.name, strings.ToLower(program), "latest")
			}
		}
	}
	skipPrograms(d.part, d.name, unknown)
}

func (d devcontainer) readVariables(others []*part) {
	var left []string
	var services []service
	for _, p := range others {
		services = append(services, p.services...)
	}
	for _, key := range []string{"containerEnv", "remoteEnv"} {
		for _, name := range slices.Sorted(maps.Keys(d.settings.get(key).table())) {
			value, isLocal := localize(d.settings.get(key, name).text(), name, services)
			invalid := env.Kind.Validate(pins.Declaration{Env: map[string]string{name: value}})
			if len(invalid) > 0 || len(name) > 100 || len(d.env) == 100 || !isLocal && !plainValue().MatchString(value) ||
				boxVariable().MatchString(name) || passwordName().MatchString(name) || env.LooksSecret(name, value) {
				left = append(left, name)
			} else {
				d.env[name] = value
			}
		}
	}
	if len(left) > 0 {
		d.skip(d.name, "these variables may hold a secret, a path or an address, or steer the box itself: %.300s", strings.Join(left, ", "))
	}
}

// localize points a variable that names a service, or has its address, at the box's localhost. It drops the password.
func localize(value, name string, services []service) (_ string, isLocal bool) {
	address, err := url.Parse(value)
	for _, s := range services {
		if value == s.host && strings.Contains(strings.ToUpper(name), "HOST") {
			return "localhost", true
		}
		if err != nil || !strings.HasPrefix(address.Scheme, s.preset) || address.Hostname() != s.host && address.Hostname() != "localhost" || strings.Contains(value, "$") {
			continue
		}
		local := url.URL{Scheme: address.Scheme, Host: "localhost", Path: address.Path}
		if user := address.User.Username(); user != "" && s.preset == "postgres" {
			local.User = url.User(user)
		}
		if s.port != 0 {
			local.Host += ":" + strconv.Itoa(s.port)
		}
		return local.String(), len(value) <= maxVersion
	}
	return value, false
}
