package sources

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/fetch/web"
)

// setting is a value and the variable or file that it came from.
type setting struct{ value, from string }

func (m machine) variable(name string) setting {
	if value := m.getenv(name); value != "" {
		return setting{value, name}
	}
	return setting{}
}

func (m machine) pip() (Index, []web.Credential, error) {
	config := map[string]setting{}
	for _, path := range m.pipFiles() {
		content, err := m.readConfig(path)
		if err != nil {
			return Index{}, nil, err
		}
		for key, value := range parsePipConf(content) {
			config[key] = setting{value, path}
			// An empty value unsets that of an earlier file.
			if value == "" {
				delete(config, key)
			}
		}
	}
	get := func(variable, key string) setting {
		return cmp.Or(m.variable(variable), config["install."+key], config["global."+key])
	}
	index := Index{
		CAFile:       m.expandHome(get("PIP_CERT", "cert").value),
		Proxy:        get("PIP_PROXY", "proxy").value,
		Extra:        strings.Fields(get("PIP_EXTRA_INDEX_URL", "extra-index-url").value),
		TrustedHosts: strings.Fields(get("PIP_TRUSTED_HOST", "trusted-host").value),
	}
	if index.Proxy != "" && !strings.Contains(index.Proxy, "://") {
		index.Proxy = "http://" + index.Proxy
	}
	address := get("PIP_INDEX_URL", "index-url")
	if address.value == "" {
		index.URL = purl.DefaultRegistry("pypi") + "/simple"
		return index, nil, nil
	}
	var err error
	if index.URL, err = cleanAddress(address.value, address.from); err != nil {
		return Index{}, nil, err
	}
	index.From = address.from
	logins, err := m.netrcLogins(index.URL)
	return index, logins, err
}

// pipProxy returns pip's own proxy for what pip would fetch: the index's pages,
// and wheels, which often lie on another host.
func (i Index) pipProxy(u *url.URL) string {
	index, err := url.Parse(i.URL)
	page := err == nil && u.Host == index.Host && strings.HasPrefix(u.Path, index.Path+"/")
	if page || strings.HasSuffix(u.Path, ".whl") {
		return i.Proxy
	}
	return ""
}

// pipFiles lists pip's configuration files, lowest priority first. A virtual
// environment's is left out: it may lie in the workspace, which the box writes.
func (m machine) pipFiles() []string {
	explicit := m.getenv("PIP_CONFIG_FILE")
	if explicit == os.DevNull {
		return nil
	}
	var files []string
	if m.goos == "darwin" {
		files = append(files, m.system("Library/Application Support/pip/pip.conf"))
	} else {
		for _, dir := range filepath.SplitList(cmp.Or(m.getenv("XDG_CONFIG_DIRS"), m.system("etc/xdg"))) {
			if filepath.IsAbs(dir) {
				files = append(files, filepath.Join(dir, "pip/pip.conf"))
			}
		}
		files = append(files, m.system("etc/pip.conf"))
	}
	if _, err := os.Stat(explicit); err == nil {
		// pip then skips the user's files.
		return append(files, explicit)
	}
	user := m.userConfig("pip/pip.conf")
	if m.goos == "darwin" {
		if _, err := os.Stat(m.home("Library/Application Support/pip")); err == nil {
			user = m.home("Library/Application Support/pip/pip.conf")
		}
	}
	return append(files, m.home(".pip/pip.conf"), user)
}

// parsePipConf returns what 'pip install' reads of a file, by "section.key". As in
// Python's configparser, [DEFAULT] fills in the file's other sections, and alone
// it sets nothing.
func parsePipConf(content string) map[string]string {
	section, key, keyIndent := map[string][]string{}, "", 0
	sections := map[string]map[string][]string{}
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
		switch end := strings.LastIndex(trimmed, "]"); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case key != "" && indent > keyIndent:
			section[key] = append(section[key], trimmed)
		case trimmed[0] == '[' && end > 0:
			name := trimmed[1:end]
			if sections[name] == nil {
				sections[name] = map[string][]string{}
			}
			section, key = sections[name], ""
		default:
			if i := strings.IndexAny(trimmed, "=:"); i > 0 {
				name := strings.ToLower(strings.TrimSpace(trimmed[:i]))
				key, keyIndent = strings.TrimPrefix(strings.ReplaceAll(name, "_", "-"), "--"), indent
				section[key] = []string{trimmed[i+1:]}
			}
		}
	}
	values := map[string]string{}
	for _, name := range []string{"global", "install"} {
		if sections[name] == nil {
			continue
		}
		for _, from := range []string{"DEFAULT", name} {
			for key, lines := range sections[from] {
				values[name+"."+key] = strings.TrimSpace(strings.Join(lines, "\n"))
			}
		}
	}
	return values
}
