// Package sources finds where inputs come from on this machine: first our own
// settings, then the configuration of apt, pip, npm and conda, then the public
// defaults. Locks hold no mirror's address, so company mirrors work unchanged.
package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/pins"
)

// maxConfigSize bounds each configuration file of another tool.
const maxConfigSize = 1 << 20

// Sources are the addresses of all inputs. They may hold a user and password:
// pass them through web.Redact before they are shown.
type Sources struct {
	Apt Apt
	// PyPI is the root of the simple API.
	PyPI Index
	NPM  Index
	// Credentials are the logins that the tools keep apart from their addresses.
	Credentials []web.Credential

	conda    Index
	condaErr error
}

// Index is a package index.
type Index struct {
	// URL has no trailing slash.
	URL string
	// From names the variable or file that set URL. It is empty for the default.
	From string
	// Scopes has npm's own registry for a scope such as "@team".
	Scopes map[string]string
	// CAFile is the tool's own CA bundle, if it has one.
	CAFile string
	// Proxy is pip's own, which overrides HTTPS_PROXY and NO_PROXY. It has a scheme.
	Proxy string
	// Extra and TrustedHosts are pip's extra-index-url and trusted-host. They
	// are for the box's pip: pins are fetched from URL alone, with TLS checked.
	Extra, TrustedHosts []string
}

// Find reads the settings and a few small files. It uses no network.
func Find() (Sources, error) { return thisMachine().find() }

// FindPyPI finds the Python index alone.
func FindPyPI() (Index, error) {
	index, _, err := thisMachine().pip()
	return index, err
}

// FindNPM finds the npm registry alone.
func FindNPM() (Index, error) {
	index, _, err := thisMachine().npm()
	return index, err
}

// WebOptions returns what a web.Client needs to reach these sources.
func (s Sources) WebOptions() web.Options {
	opts := web.Options{Credentials: s.Credentials, Proxy: s.PyPI.pipProxy, HostLimits: map[string]int{}}
	for _, file := range []string{s.PyPI.CAFile, s.NPM.CAFile, s.conda.CAFile} {
		if file != "" {
			opts.CAFiles = append(opts.CAFiles, file)
		}
	}
	for _, archive := range []pins.Archive{pins.Debian, pins.Ubuntu} {
		if u, err := web.Parse(s.Apt.snapshotRoot(archive)); err == nil {
			opts.HostLimits[u.Host] = snapshotConnections
		}
	}
	return opts
}

// Client returns a web.Client for these sources.
func (s Sources) Client() *web.Client { return web.New(s.WebOptions()) }

// machine is the host's environment and files, which tests replace.
type machine struct {
	getenv func(string) string
	root   string
	goos   string
	// writable are the real paths of folders whose files set nothing, since a box can write them.
	writable []string
	// skipped collects the files that were found there.
	skipped map[string]bool
}

func thisMachine() machine { return machine{getenv: os.Getenv, root: "/", goos: runtime.GOOS} }

func (m machine) find() (Sources, error) {
	apt, aptLogins, aptErr := m.apt()
	pypi, pipLogins, pipErr := m.pip()
	npm, npmLogins, npmErr := m.npm()
	if err := errors.Join(aptErr, pipErr, npmErr); err != nil {
		return Sources{}, err
	}
	s := Sources{Apt: apt, PyPI: pypi, NPM: npm, Credentials: slices.Concat(m.generalLogins(), aptLogins, pipLogins, npmLogins)}
	s.conda, s.condaErr = m.conda()
	return s, nil
}

func (m machine) system(path string) string { return filepath.Join(m.root, path) }

// home returns a path in the home folder, or "" if there is none.
func (m machine) home(path string) string {
	if home := m.getenv("HOME"); home != "" {
		return filepath.Join(home, path)
	}
	return ""
}

// expandHome reads "~/x" as the tools do.
func (m machine) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return m.home(rest)
	}
	return path
}

// readConfig is the function of that name for a file that no box can have written. Any other counts as empty.
func (m machine) readConfig(path string) (string, error) {
	if len(m.writable) > 0 && files.Exists(path) {
		// Each folder on the way counts, since a box can replace it with a link.
		for step, _ := filepath.Abs(path); step != filepath.Dir(step); step = filepath.Dir(step) {
			resolved := files.RealPath(step)
			if slices.ContainsFunc(m.writable, func(dir string) bool { return files.Within(dir, resolved) }) {
				m.skipped[path] = true
				return "", nil
			}
		}
	}
	return readConfig(path)
}

func (m machine) readTOML(path string, into any) error {
	return m.decodeConfig(path, "TOML", files.DecodeTOML, into)
}

func (m machine) readYAML(path string, into any) error {
	return m.decodeConfig(path, "YAML", files.DecodeYAML, into)
}

// decodeConfig leaves into as it is for a file that counts as empty.
func (m machine) decodeConfig(path, format string, decode func(string, any) error, into any) error {
	text, err := m.readConfig(path)
	if err != nil || text == "" {
		return err
	}
	if err := decode(text, into); errors.Is(err, files.ErrTooLarge) {
		return fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		// The parser's error may quote a login.
		return fmt.Errorf("%s is not valid %s, or has a setting of the wrong type", path, format)
	}
	return nil
}

// userConfig returns a path in the folder that XDG_CONFIG_HOME names.
func (m machine) userConfig(path string) string {
	if dir := m.getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, path)
	}
	return m.home(".config/" + path)
}

// readConfig returns a file's text with plain line ends. A file that is
// missing, or is another user's secret, counts as empty.
func readConfig(path string) (string, error) {
	text, err := files.ReadText(path, maxConfigSize)
	// Docker leaves a folder where a missing file was to be mounted.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
		return "", nil
	}
	return text, err
}

// cleanAddress checks an address, and names its setting if it is no good.
func cleanAddress(address, from string) (string, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if _, err := web.Parse(address); err != nil {
		return "", fmt.Errorf("%s: %w", from, err)
	}
	return address, nil
}
