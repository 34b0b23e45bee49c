package sources

import (
	"cmp"
	"strings"

	"boxbuild/internal/text"
)

// Go is what the go command is set to use.
type Go struct {
	// Proxies is empty if the host names none.
	Proxies []Registry
	// Checksums is the checksum database, if the host names one. NoChecksums says that it asks none.
	Checksums   Registry
	NoChecksums bool
	// Env has the settings for these, with no logins.
	Env map[string]string
}

// goProxy is an entry of GOPROXY, with the separator that says when the next is tried.
var goProxy = text.Regexp(`([^,|\s]+)\s*([,|]?)`)

// Go reads the variables, and the file that 'go env -w' writes.
func (h Host) Go() (Go, error) {
	get, err := h.goSettings()
	if err != nil {
		return Go{}, err
	}
	g := Go{Env: map[string]string{}}
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		if value := get(name).value; value != "" {
			g.Env[name] = value
		}
	}
	proxies, list := get("GOPROXY"), ""
	for _, entry := range goProxy().FindAllStringSubmatch(proxies.value, -1) {
		switch address := entry[1]; {
		case address == "direct" || address == "off":
			list += address + entry[2]
		case !strings.HasPrefix(address, "file:"):
			r, err := h.netrcRegistry(setting{withHTTPS(address), proxies.from})
			if err != nil {
				return Go{}, err
			}
			g.Proxies, list = append(g.Proxies, r), list+r.URL+entry[2]
		}
	}
	if len(g.Proxies) > 0 {
		g.Env["GOPROXY"] = strings.TrimRight(list, ",|")
	}

	// It is NAME[+KEY] [URL].
	database := get("GOSUMDB")
	switch fields := strings.Fields(database.value); {
	case len(fields) == 0:
	case fields[0] == "off":
		g.NoChecksums, g.Env["GOSUMDB"] = true, "off"
	case len(fields) == 1:
		name, _, _ := strings.Cut(fields[0], "+")
		g.Checksums, err = h.netrcRegistry(setting{withHTTPS(name), database.from})
		g.Env["GOSUMDB"] = fields[0]
	default:
		g.Checksums, err = h.netrcRegistry(setting{fields[1], database.from})
		g.Env["GOSUMDB"] = fields[0] + " " + g.Checksums.URL
	}
	return g, err
}

func withHTTPS(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}

func (m machine) goSettings() (get func(name string) setting, err error) {
	path := m.userConfig("go/env")
	if m.goos == "darwin" {
		path = m.home("Library/Application Support/go/env")
	}
	path = cmp.Or(m.getenv("GOENV"), path)
	content := ""
	if path != "off" {
		content, err = m.readConfig(path)
	}
	config := map[string]setting{}
	for line := range strings.Lines(content) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		config[name] = setting{value, path}
	}
	return func(name string) setting { return cmp.Or(m.variable(name), config[name]) }, err
}
