package sources

import (
	"cmp"
	"slices"
	"strings"
)

// Python is what pip is set to use.
type Python struct {
	Index Registry
	// Mirror says that Index is not the default.
	Mirror bool
	Extra  []Registry
	// Proxy and TrustedHosts are as in [Index].
	Proxy        string
	TrustedHosts []string
}

// Python returns pip's indexes. Where pip has no mirror, uv's stands in.
func (h Host) Python() (Python, error) {
	pip, _, err := h.pip()
	if err != nil {
		return Python{}, err
	}
	address := setting{pip.URL, pip.From}
	if pip.From == "" {
		ofUV, err := h.uvIndex()
		if err != nil {
			return Python{}, err
		}
		address = cmp.Or(ofUV, address)
	}
	p := Python{Index: Registry{URL: pip.URL}, Mirror: address.from != "", Proxy: pip.Proxy, TrustedHosts: pip.TrustedHosts}
	if p.Mirror {
		if p.Index, err = h.netrcRegistry(address); err != nil {
			return Python{}, err
		}
	}
	// pip also takes folders, which a box does not have.
	for _, address := range slices.DeleteFunc(pip.Extra, isLocal) {
		extra, err := h.netrcRegistry(setting{address, "pip's extra-index-url"})
		if err != nil {
			return Python{}, err
		}
		p.Extra = append(p.Extra, extra)
	}
	return p, nil
}

func isLocal(address string) bool {
	return !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://")
}

// uvIndex returns the index that replaces PyPI for uv, if one does.
func (m machine) uvIndex() (setting, error) {
	address := cmp.Or(m.variable("UV_DEFAULT_INDEX"), m.variable("UV_INDEX_URL"))
	// The variable may give it a name.
	if name, rest, named := strings.Cut(address.value, "="); named && !strings.Contains(name, "/") {
		address.value = rest
	}
	paths := []string{m.userConfig("uv/uv.toml"), m.system("etc/uv/uv.toml")}
	if explicit := m.getenv("UV_CONFIG_FILE"); explicit != "" {
		paths = []string{explicit}
	}
	for _, path := range paths {
		if address.value != "" {
			break
		}
		var config struct {
			IndexURL string `toml:"index-url"`
			Index    []struct {
				URL     string
				Default bool
			}
		}
		if err := m.readTOML(path, &config); err != nil {
			return setting{}, err
		}
		address = setting{config.IndexURL, path}
		for _, index := range slices.Backward(config.Index) {
			if index.Default {
				address.value = index.URL
			}
		}
	}
	if isLocal(address.value) {
		return setting{}, nil
	}
	return address, nil
}
