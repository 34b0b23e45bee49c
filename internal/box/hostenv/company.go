package hostenv

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
)

// maxBundle is well above a bundle of every public CA certificate.
const maxBundle = 8 << 20

// systemBundles are where distributions, and macOS, keep their CA certificates.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Company has the host's proxies and its Python and npm registries, as variables. They may hold
// logins, so no box gets them as they are.
type Company map[string]string

// proxyVariables each have a second spelling in lower case.
var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}

// CompanyNetwork returns the proxy, the indexes and the CA certificates for a
// resolver on the builder. Their addresses stay as the host has them.
func CompanyNetwork() (env map[string]string, certificates []byte) {
	var s Settings
	s.addCompanyNetwork()
	env = s.Company.ProxyEnv("")
	maps.Copy(env, s.Company.indexEnv())
	return env, s.Certificates
}

// addCompanyNetwork leaves an error in a tool's settings to where those are used.
func (s *Settings) addCompanyNetwork() {
	c := Company{}
	for _, name := range append(proxyVariables, "NO_PROXY") {
		c[name] = cmp.Or(os.Getenv(strings.ToLower(name)), os.Getenv(name))
	}
	pip, _ := sources.FindPyPI()
	if pip.From != "" {
		c["PIP_INDEX_URL"] = pip.URL
	}
	c["PIP_PROXY"], c["PIP_EXTRA_INDEX_URL"], c["PIP_TRUSTED_HOST"] = pip.Proxy, strings.Join(pip.Extra, " "), strings.Join(pip.TrustedHosts, " ")
	npm, _ := sources.FindNPM()
	if npm.From != "" {
		c["NPM_CONFIG_REGISTRY"], c[contract.EnvNPMRegistry] = npm.URL, npm.URL
	}
	maps.DeleteFunc(c, func(_, value string) bool { return value == "" })
	s.Company = c

	system := cmp.Or(os.Getenv("SSL_CERT_FILE"), firstExisting(systemBundles))
	s.addCertificates(append([]string{system}, sources.ThisHost(nil).Route().CAFiles...)...)
}

// indexVariables hold addresses, with spaces between.
var indexVariables = []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", contract.EnvNPMRegistry}

func (c Company) indexEnv() map[string]string {
	env := map[string]string{}
	for _, name := range append(indexVariables, "PIP_TRUSTED_HOST") {
		if c[name] != "" {
			env[name] = c[name]
		}
	}
	return env
}

// Proxies returns the addresses of the general proxies.
func (c Company) Proxies() (addresses []string) {
	for _, name := range proxyVariables {
		if c[name] != "" {
			addresses = append(addresses, c[name])
		}
	}
	return addresses
}

// ProxyEnv returns the variables for the general proxies, or for one in their place if that is
// not "". It sets both spellings, since each tool reads only some.
func (c Company) ProxyEnv(inPlace string) map[string]string {
	env, proxies := map[string]string{}, c
	set := func(name, value string) { env[name], env[strings.ToLower(name)] = value, value }
	if inPlace != "" {
		proxies = Company{"HTTP_PROXY": inPlace, "HTTPS_PROXY": inPlace}
	}
	for _, name := range proxyVariables {
		if proxies[name] != "" {
			set(name, proxies[name])
		}
	}
	if len(env) == 0 {
		return env
	}
	direct := c["NO_PROXY"]
	if direct != "*" {
		// Servers in the box must not be reached through the proxy.
		direct = strings.TrimPrefix(direct+",localhost,127.0.0.1,"+contract.HostName, ",")
	}
	set("NO_PROXY", direct)
	env["NODE_USE_ENV_PROXY"] = "1" // Node's fetch ignores the others without it.
	return env
}

// trustPipsHostsInUV is needed because uv reads none of pip's settings. It gets the
// indexes from its launcher, since its variables for those would enter uv.lock.
func trustPipsHostsInUV(env map[string]string) {
	if _, own := env["UV_INSECURE_HOST"]; !own && env["PIP_TRUSTED_HOST"] != "" {
		env["UV_INSECURE_HOST"] = env["PIP_TRUSTED_HOST"]
	}
}

// parseAddress takes a proxy's too, which may have no scheme. What it cannot read has no host.
func parseAddress(address string) *url.URL {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return new(url.URL)
	}
	return u
}

// OnLoopback reports whether the address of a proxy or an index is on this machine's loopback.
func OnLoopback(address string) bool {
	host := parseAddress(address).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func firstExisting(paths []string) string {
	for _, file := range paths {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

// addCertificates copies only certificates: a PEM file may hold a private key too.
func (s *Settings) addCertificates(paths ...string) {
	var bundle bytes.Buffer
	seenFile, seen := map[string]bool{"": true}, map[string]bool{}
	for _, file := range paths {
		if seenFile[file] {
			continue
		}
		seenFile[file] = true
		text, err := files.ReadText(file, maxBundle)
		// A DER file is not text.
		if err != nil && !errors.Is(err, files.ErrNotText) {
			s.warn("the box will not trust a CA bundle of the host: %v", err)
			continue
		}
		bundle.Grow(len(text))
		found := false
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			found = true
			if !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				_ = pem.Encode(&bundle, &pem.Block{Type: block.Type, Bytes: block.Bytes}) // Writing to a buffer cannot fail.
			}
		}
		if !found {
			s.warn("the CA bundle %s holds no PEM certificate; convert it with: openssl x509 -inform der", file)
		}
	}
	s.Certificates = bundle.Bytes()
}

// Only returns the variables that have these names.
func (c Company) Only(names []string) map[string]string {
	some := maps.Clone(c)
	maps.DeleteFunc(some, func(name, _ string) bool { return !slices.Contains(names, name) })
	return some
}
