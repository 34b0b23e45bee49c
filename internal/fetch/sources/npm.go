package sources

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/fetch/web"
)

var npmVariable = regexp.MustCompile(`\$\{([^${}?]+)\??\}`)

// npm reads the global and the user's .npmrc. A project's is left out: it may
// lie in the workspace, which the box writes.
func (m machine) npm() (Index, []web.Credential, error) {
	variable := func(key string) setting {
		return cmp.Or(m.variable("NPM_CONFIG_"+strings.ToUpper(key)), m.variable("npm_config_"+key))
	}
	files := []string{m.system("etc/npmrc"), m.system("usr/etc/npmrc"), m.system("usr/local/etc/npmrc"), m.system("opt/homebrew/etc/npmrc")}
	if global := variable("globalconfig").value; global != "" {
		files = []string{global}
	} else if prefix := variable("prefix").value; prefix != "" {
		files = []string{filepath.Join(prefix, "etc/npmrc")}
	}
	config := map[string]setting{}
	for _, path := range append(files, cmp.Or(variable("userconfig").value, m.home(".npmrc"))) {
		content, err := m.readConfig(m.expandHome(path))
		if err != nil {
			return Index{}, nil, err
		}
		for key, value := range parseNpmrc(content, m.getenv) {
			config[key] = setting{value, path}
		}
	}

	index := Index{URL: purl.DefaultRegistry("npm"), CAFile: m.expandHome(cmp.Or(variable("cafile"), config["cafile"]).value)}
	if address := cmp.Or(variable("registry"), config["registry"]); address.value != "" {
		var err error
		if index.URL, err = cleanAddress(address.value, address.from); err != nil {
			return Index{}, nil, err
		}
		index.From = address.from
	}
	var logins []web.Credential
	keys := slices.Sorted(maps.Keys(config))
	byServer := map[string][]string{}
	for _, key := range keys {
		byServer[npmServer(key)] = append(byServer[npmServer(key)], key)
	}
	// The public registry needs no login, and would refuse a token that has expired.
	served := map[string]bool{}
	if u, err := web.Parse(index.URL); err == nil && index.From != "" {
		logins, served[u.Scheme+":"+u.Host] = npmLogins(config, byServer, index.URL, true), true
	}
	for _, key := range keys {
		if scope, ok := strings.CutSuffix(key, ":registry"); ok && strings.HasPrefix(scope, "@") {
			address, err := cleanAddress(config[key].value, config[key].from)
			if err != nil {
				return Index{}, nil, err
			}
			if index.Scopes == nil {
				index.Scopes = map[string]string{}
			}
			index.Scopes[scope] = address
			if u, err := web.Parse(address); err == nil && !served[u.Scheme+":"+u.Host] {
				served[u.Scheme+":"+u.Host] = true
				logins = append(logins, npmLogins(config, byServer, address, false)...)
			}
		}
	}
	return index, logins, nil
}

// npmServer returns the "//HOST" that a key such as "//HOST/PATH/:_auth" is for.
func npmServer(key string) string {
	address, ok := strings.CutPrefix(key[:max(strings.LastIndex(key, ":"), 0)], "//")
	if !ok {
		return ""
	}
	host, _, _ := strings.Cut(address, "/")
	return "//" + host
}

// npmLogins returns the logins for the registry's server. One that names no
// server is for the main registry alone.
func npmLogins(config map[string]setting, byServer map[string][]string, registry string, main bool) []web.Credential {
	u, err := web.Parse(registry)
	if err != nil {
		return nil
	}
	keys := byServer["//"+u.Host]
	if main {
		keys = slices.Concat(keys, []string{"_auth", "_authToken", "_password"})
	}
	var logins []web.Credential
	for _, key := range keys {
		scope, field, prefix := "", key, registry
		if i := strings.LastIndex(key, ":"); i >= 0 {
			scope, field, prefix = key[:i+1], key[i+1:], u.Scheme+":"+key[:i]
		}
		login := web.Credential{Prefix: prefix}
		switch value := config[key].value; {
		case value == "":
			continue
		case field == "_authToken":
			login.Authorization = "Bearer " + value
		case field == "_auth":
			login.Authorization = "Basic " + value
		case field == "_password" && config[scope+"_authToken"].value == "":
			password, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				continue
			}
			login.Authorization = web.Basic(config[scope+"username"].value, string(password))
		default:
			continue
		}
		logins = append(logins, login)
	}
	return logins
}

// parseNpmrc returns the top-level keys of an .npmrc, with ${NAME} filled in.
func parseNpmrc(content string, getenv func(string) string) map[string]string {
	expand := func(s string) string {
		return npmVariable.ReplaceAllStringFunc(s, func(ref string) string { return getenv(strings.Trim(ref, "${}?")) })
	}
	values := map[string]string{}
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			break
		}
		key, value, ok := strings.Cut(line, "=")
		if !ok || line[0] == '#' || line[0] == ';' {
			continue
		}
		value = strings.TrimSpace(value)
		if i := strings.IndexAny(value, "#;"); i >= 0 && unquote(value) == value {
			value = strings.TrimSpace(value[:i])
		}
		values[expand(strings.TrimSpace(key))] = expand(unquote(value))
	}
	return values
}
