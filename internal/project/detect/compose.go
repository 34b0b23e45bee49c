package detect

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/template"

	"boxbuild/internal/box/hostenv"
	presets "boxbuild/internal/box/service"
	"boxbuild/internal/imagename"
	"boxbuild/internal/kind/env"
	"boxbuild/internal/text"
)

var composeFiles = []string{"compose*.yaml", "compose*.yml", "docker-compose*.yaml", "docker-compose*.yml"}

// A service is a table of [services].
type service struct {
	name, preset, user, database, source string
	// host is its name in Compose's network.
	host string
	port int
}

var (
	// composeRole is the word that tells what a file is for, as in compose.dev.yml.
	composeRole = text.Regexp(`compose[._-]?(.*?)\.ya?ml$`)
	// developmentRoles are in the order of preference.
	developmentRoles = []string{"", "dev", "development", "local", "test", "tests", "services", "db", "ci"}

	// testFolder is aside, but for the services that the tests need.
	testFolder = text.Regexp(`^(tests?|testing|ci|scripts)$`)

	postgresImage = text.Regexp(`^(postgres|postgresql|postgis|pgvector)$`)
	redisImage    = text.Regexp(`^(redis|redis-stack|redis-stack-server|valkey)$`)
	imageMajor    = text.Regexp(`pg(\d{1,2})|^(\d{1,2})(?:$|[.-])`)
	accountName   = text.Regexp(`^[\pL\pN_][\pL\pN_.-]*$`)
	notInName     = text.Regexp(`[^a-z0-9_-]+`)
	passwordName  = text.Regexp(`(?i)PASS|PWD|SECRET|TOKEN|KEY|CREDENTIAL`)
)

const maxEnvFiles = 16

// unknown stands for a value that may not be read, and spoils any text that it is part of.
const unknown = "\x01"

// readServices takes the first Compose file for development that has a Postgres or a Redis.
func (project *Project) readServices() {
	var found *part
	for _, f := range project.tree.folders {
		names := f.matching(composeFiles...)
		role := func(name string) int { return slices.Index(developmentRoles, find(composeRole(), name)) }
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(role(a), role(b)) })
		for _, name := range names {
			switch {
			case f.aside != nil && !testFolder().MatchString(f.path) || f.depth > 2:
			case role(name) < 0:
				project.reasons[f.file(name)] = "by its name it is not for development"
			case found != nil:
				project.reasons[f.file(name)] = "the services come from " + found.read[0]
			default:
				p := project.tree.newPart(f)
				if readCompose(p, name); p.err == nil && len(p.services) == 0 {
					p.skipped = nil
					for _, file := range p.read {
						p.skipped = append(p.skipped, Unused{file, "it has no Postgres or Redis"})
					}
				} else if p.err == nil {
					found = p
				}
				project.add(p)
			}
		}
	}
}

// A compose is a Compose file with its override.
type compose struct {
	*part
	name   string
	layers []value
	dotenv map[string]string
}

func readCompose(p *part, name string) {
	c := compose{part: p, name: name, layers: []value{p.decode(name, asYAML)}, dotenv: publicValues(p, ".env")}
	if find(composeRole(), name) == "" {
		for _, override := range p.matching(strings.TrimSuffix(name, path.Ext(name)) + ".override.y*ml") {
			c.layers = append(c.layers, p.decode(override, asYAML))
		}
	}
	var names, others []string
	for _, layer := range c.layers {
		names = appendNew(names, slices.Sorted(maps.Keys(layer.get("services").table()))...)
	}
	for _, name := range names {
		if !c.addService(name) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		p.skip(name, "only one Postgres and one Redis become services, and not %.300s", strings.Join(others, ", "))
	}
}

// publicValues reads an env file if git tracks it as it is. Any other is secret, like the passwords in this one.
func publicValues(p *part, name string) map[string]string {
	if !p.tree.isPublic(p.file(name)) {
		return nil
	}
	content, _ := p.tree.text(p.file(name))
	values := hostenv.Values(content, func(key string) (string, bool) { return unknown, passwordName().MatchString(key) })
	maps.DeleteFunc(values, func(key, value string) bool { return passwordName().MatchString(key) || env.LooksSecret(key, value) })
	return values
}

// values returns a key of a service from each layer that has it.
func (c compose) values(service, key string) (all []value) {
	for _, layer := range c.layers {
		if v := layer.get("services", service, key); v.exists() {
			all = append(all, v)
		}
	}
	return all
}

// expand interpolates as Compose does, but never from the host's variables.
func (c compose) expand(s string, values map[string]string) string {
	if len(s) > maxVersion {
		return unknown
	}
	expanded, err := template.SubstituteWithOptions(s, func(key string) (string, bool) {
		if value, found := values[key]; found {
			return value, true
		}
		if hasDefault := strings.Contains(s, key+":-") || strings.Contains(s, key+"-"); hasDefault && !passwordName().MatchString(key) {
			return "", false
		}
		return unknown, true
	}, template.WithoutLogging)
	if err != nil {
		return unknown
	}
	return expanded
}

// variable returns the value that a service gets for the first of some names, or "".
func (c compose) variable(service string, names ...string) (found string) {
	for _, name := range slices.Backward(names) {
		for _, files := range c.values(service, "env_file") {
			for _, file := range files.list()[:min(len(files.list()), maxEnvFiles)] {
				found = cmp.Or(publicValues(c.part, cmp.Or(file.get("path").text(), file.text()))[name], found)
			}
		}
		for _, environment := range c.values(service, "environment") {
			entries := environment.texts()
			if value, isSet := environment.table()[name]; isSet && value == nil {
				entries = append(entries, name)
			} else if isSet {
				entries = append(entries, name+"="+environment.get(name).text())
			}
			for _, entry := range entries {
				if key, value, hasValue := strings.Cut(entry, "="); key == name && hasValue {
					found = c.expand(value, c.dotenv)
				} else if key == name {
					found = c.expand("${"+name+"}", c.dotenv)
				}
			}
		}
	}
	return found
}

func (c compose) addService(name string) bool {
	var image imagename.Name
	for _, v := range c.values(name, "image") {
		image = imagename.Split(c.expand(v.text(), nil))
	}
	program, tag := image.Base(), image.Tag
	// An image that the project builds is known only by its service's name.
	if len(c.values(name, "build")) > 0 {
		program, tag = name, ""
	}
	s := service{name: strings.Trim(notInName().ReplaceAllString(strings.ToLower(name), "-"), "-_"), source: c.file(c.name), host: name}
	switch {
	case postgresImage().MatchString(program):
		s.preset = "postgres"
	case redisImage().MatchString(program):
		s.preset = "redis"
	}
	if s.preset == "" || slices.ContainsFunc(c.services, func(other service) bool { return other.preset == s.preset }) {
		return false
	}
	if s.name == "" || len(s.name) > 40 || slices.ContainsFunc(c.services, func(other service) bool { return other.name == s.name }) {
		s.name = s.preset + "-server"
	}
	preset := presets.Presets[s.preset]
	s.port = c.publishedPort(name, preset.Port)
	if major := find(imageMajor(), tag); major != "" && program != "valkey" {
		// Without it, the preset has its own version.
		c.optionally(func() { c.prefer(c.name, preset.Package, major) })
	}
	if program == "postgis" || program == "pgvector" {
		c.optionally(func() { c.need(c.name, program) })
	}
	if s.preset == "postgres" {
		s.user = cmp.Or(c.account(name, "user", "POSTGRES_USER", "POSTGRESQL_USERNAME"), "postgres")
		s.database = c.account(name, "database", "POSTGRES_DB", "POSTGRESQL_DATABASE")
	}
	if strings.Contains(fmt.Sprint(c.values(name, "volumes")), "initdb.d") {
		c.skip(c.name, "the scripts that it mounts in initdb.d are not run; add a setup step with psql for them")
	}
	c.services = append(c.services, s)
	c.notef("the service %s, from %s, is at localhost:%d in the box, and asks for no password", s.name, s.source, cmp.Or(s.port, preset.Port))
	return true
}

// account returns the name of a Postgres user or database, or "".
func (c compose) account(service, key string, variables ...string) string {
	name := c.variable(service, variables...)
	if name == "" {
		return ""
	}
	trial := presets.Service{Preset: "postgres", User: name, Database: name}
	if !accountName().MatchString(name) || presets.Validate(map[string]presets.Service{"db": trial}) != nil {
		c.skip(c.name, "%s is no plain name in it, or in an unchanged .env that git tracks; set the service's %s yourself", variables[0], key)
		return ""
	}
	return name
}

// publishedPort returns where programs on the host find a service, which is where they look in the box. It is 0 for the usual port.
func (c compose) publishedPort(service string, usual int) int {
	for _, ports := range c.values(service, "ports") {
		for _, port := range ports.list() {
			fields := strings.Split(strings.TrimSuffix(c.expand(port.text(), nil), "/tcp"), ":")
			if port.table() != nil {
				fields = []string{c.expand(port.get("published").text(), nil), port.get("target").text()}
			}
			if len(fields) < 2 || fields[len(fields)-1] != strconv.Itoa(usual) {
				continue
			}
			if n, _ := strconv.Atoi(fields[len(fields)-2]); n >= 1024 && n <= 65535 && n != usual {
				return n
			}
		}
	}
	return 0
}
