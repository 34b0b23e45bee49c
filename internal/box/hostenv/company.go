package hostenv

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
)

// hostName is the host's name in a box with an open network.
const hostName = "host.docker.internal"

// maxBundle is well above a bundle of every public CA certificate.
const maxBundle = 8 << 20

// systemBundles are where distributions, and macOS, keep their CA certificates.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// CompanyNetwork returns the proxy, the indexes and the CA certificates for a
// resolver on the builder. Their addresses stay as the host has them.
func CompanyNetwork() (env map[string]string, certificates []byte) {
	s := Settings{Env: map[string]string{}}
	s.addCompanyNetwork(true)
	s.addProxies(func(_, address string) string { return address })
	return s.Env, s.Certificates
}

// addCompanyNetwork passes on the proxy, the package indexes and the CA certificates.
func (s *Settings) addCompanyNetwork(noRoute bool) {
	reach := s.fromBox
	if noRoute {
		reach = func(_, address string) string { return address }
	} else {
		s.addProxies(reach)
	}

	pip, err := sources.FindPyPI()
	if err != nil {
		s.warn("the box gets none of pip's settings: %v", err)
	}
	if pip.From != "" {
		s.Env["PIP_INDEX_URL"] = reach("the Python index", pip.URL)
	}
	if pip.Proxy != "" && !noRoute {
		s.Env["PIP_PROXY"] = s.fromBox("the proxy", pip.Proxy)
	}
	for i, extra := range pip.Extra {
		pip.Extra[i] = reach("the Python index", extra)
	}
	if slices.ContainsFunc(append(pip.Extra, s.Env["PIP_INDEX_URL"]), isPlainOnHost) {
		// pip trusts plain HTTP on loopback, and this is the same server.
		pip.TrustedHosts = append(pip.TrustedHosts, hostName)
	}
	for key, list := range map[string][]string{"PIP_EXTRA_INDEX_URL": pip.Extra, "PIP_TRUSTED_HOST": pip.TrustedHosts} {
		if len(list) > 0 {
			s.Env[key] = strings.Join(list, " ")
		}
	}

	npm, err := sources.FindNPM()
	if err != nil {
		s.warn("the box gets none of npm's settings: %v", err)
	}
	if npm.From != "" {
		s.Env["NPM_CONFIG_REGISTRY"] = reach("the npm registry", npm.URL)
		s.Env[contract.EnvNPMRegistry] = s.Env["NPM_CONFIG_REGISTRY"]
	}

	// Only conda's CA is passed on. An error in its settings is reported where they are used.
	conda, _ := sources.FindConda()
	s.addCertificates(cmp.Or(os.Getenv("SSL_CERT_FILE"), firstExisting(systemBundles)),
		os.Getenv("REQUESTS_CA_BUNDLE"), os.Getenv("CURL_CA_BUNDLE"), os.Getenv("GIT_SSL_CAINFO"),
		os.Getenv("NODE_EXTRA_CA_CERTS"), pip.CAFile, npm.CAFile, conda.CAFile)
}

// trustPipsHostsInUV is needed because uv reads none of pip's settings. It gets the
// indexes from its launcher, since its variables for those would enter uv.lock.
func (s *Settings) trustPipsHostsInUV() {
	if _, own := s.Env["UV_INSECURE_HOST"]; !own && s.Env["PIP_TRUSTED_HOST"] != "" {
		s.Env["UV_INSECURE_HOST"] = s.Env["PIP_TRUSTED_HOST"]
	}
}

func isPlainOnHost(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Scheme == "http" && u.Hostname() == hostName
}

// addProxies sets both spellings, since each tool reads only some.
func (s *Settings) addProxies(reach func(what, address string) string) {
	get := func(key string) string { return cmp.Or(os.Getenv(strings.ToLower(key)), os.Getenv(key)) }
	set := func(key, value string) { s.Env[key], s.Env[strings.ToLower(key)] = value, value }
	proxied := false
	for _, key := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		if value := get(key); value != "" {
			set(key, reach("the proxy", value))
			proxied = true
		}
	}
	direct := get("NO_PROXY")
	if proxied && direct != "*" {
		// Servers in the box must not be reached through the proxy.
		direct = strings.TrimPrefix(direct+",localhost,127.0.0.1,"+hostName, ",")
	}
	if proxied {
		set("NO_PROXY", direct)
		s.Env["NODE_USE_ENV_PROXY"] = "1" // Node's fetch ignores the others without it.
	}
}

// fromBox rewrites an address on the host's loopback, which in a box would mean the box.
func (s *Settings) fromBox(what, address string) string {
	full := address
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return address
	}
	u.Host = strings.TrimSuffix(hostName+":"+u.Port(), ":")
	note := s.namer.Sprintf("%s is on this host's loopback, so the box is pointed at %s; on Linux it must also listen on the engine's bridge, or use %s",
		what, hostName, fault.Field("Network.Mode").Is("allowlist"))
	if runtime.GOOS == "linux" && !slices.Contains(s.Warnings, note) {
		s.Warnings = append(s.Warnings, note)
	}
	return u.String()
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
