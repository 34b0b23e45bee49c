package sources

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// CondaSetting is the variable that names a mirror of conda-forge.
const CondaSetting = "BOXBUILD_CONDA_MIRROR"

const condaForge = "conda-forge"

var condaVariable = regexp.MustCompile(`\$\{\w+\}|\$\w+`)

// Conda returns the machine's mirror of conda-forge. Its URL is empty if there
// is none. Only this reports bad settings, so they do not affect a box without conda packages.
func (s Sources) Conda() (Index, error) { return s.conda, s.condaErr }

// condarc is what conda's and mamba's settings say about reaching a channel.
type condarc struct {
	Mirrored  map[string][]string `yaml:"mirrored_channels"`
	Multi     map[string][]string `yaml:"custom_multichannels"`
	Custom    map[string]string   `yaml:"custom_channels"`
	Channels  []string            `yaml:"channels"`
	Alias     string              `yaml:"channel_alias"`
	SSLVerify string              `yaml:"ssl_verify"`
}

// named returns the address that the settings give conda-forge in particular.
func (c condarc) named() string {
	if list := append(c.Mirrored[condaForge], c.Multi[condaForge]...); len(list) > 0 && strings.Contains(list[0], "://") {
		return list[0]
	}
	for _, channel := range c.Channels {
		if strings.HasPrefix(channel, "http") && strings.Contains(path.Base(channel), condaForge) {
			return channel
		}
	}
	return below(c.Custom[condaForge])
}

func below(server string) string {
	if server == "" {
		return ""
	}
	return strings.TrimRight(server, "/") + "/" + condaForge
}

func (m machine) conda() (index Index, err error) {
	var named, alias, ca setting
	take := func(into *setting, value, from string) {
		value = condaVariable.ReplaceAllStringFunc(value, func(ref string) string { return cmp.Or(m.getenv(strings.Trim(ref, "${}")), ref) })
		if value != "" {
			*into = setting{value, from}
		}
	}
	own := m.variable(CondaSetting)
	for _, file := range m.condaFiles() {
		var c condarc
		if err := m.readYAML(file, &c); err != nil && own.value == "" {
			return Index{}, fmt.Errorf("%w: correct it, or set %s", err, CondaSetting)
		}
		take(&named, c.named(), file)
		take(&alias, below(c.Alias), file)
		take(&ca, c.SSLVerify, file)
	}
	take(&named, condarc{Channels: strings.Split(m.getenv("CONDA_CHANNELS"), ",")}.named(), "CONDA_CHANNELS")
	take(&alias, below(m.getenv("CONDA_CHANNEL_ALIAS")), "CONDA_CHANNEL_ALIAS")
	take(&ca, m.getenv("CONDA_SSL_VERIFY"), "CONDA_SSL_VERIFY")

	// The setting may also be a word, such as false. TLS is checked whatever it says.
	if stat, err := os.Stat(m.expandHome(ca.value)); err == nil && stat.Mode().IsRegular() && strings.Contains(ca.value, "/") {
		index.CAFile = m.expandHome(ca.value)
	}
	address := cmp.Or(own, named, alias)
	if address.value == "" {
		return index, nil
	}
	if index.URL, err = cleanAddress(address.value, address.from); err != nil {
		return Index{}, err
	}
	index.From = address.from
	index.URL, err = m.withNetrcLogin(index.URL)
	return index, err
}

// withNetrcLogin puts the login into the address, which is all that the resolver is given.
func (m machine) withNetrcLogin(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.User != nil {
		return address, err
	}
	login, found, err := m.netrcLogin(u.Hostname())
	if found {
		u.User = url.UserPassword(login.user, login.password)
	}
	return u.String(), err
}

// condaFiles lists the configuration files, lowest priority first. The active
// environment's is left out: it may lie in the workspace, which the box writes.
func (m machine) condaFiles() (files []string) {
	dirs := []string{m.system("etc/conda"), m.system("var/lib/conda"), m.getenv("CONDA_ROOT")}
	if exe := m.getenv("CONDA_EXE"); exe != "" {
		dirs = append(dirs, filepath.Join(exe, "../.."))
	}
	for _, dir := range append(dirs, filepath.Join(m.getenv("XDG_CONFIG_HOME"), "conda"), m.home(".config/conda"), m.home(".conda")) {
		if filepath.IsAbs(dir) {
			parts, _ := filepath.Glob(filepath.Join(dir, "condarc.d/*.y*ml"))
			files = append(append(files, filepath.Join(dir, ".condarc"), filepath.Join(dir, "condarc")), parts...)
		}
	}
	return append(files, m.home(".condarc"), m.home(".mambarc"), m.expandHome(m.getenv("CONDARC")))
}
