package web

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Credential is a login for the addresses under a prefix.
type Credential struct {
	// Prefix is an address such as "https://host/path". Scheme, host and port
	// must be equal, and the path matches by whole segments.
	Prefix string
	// Authorization is the header's value.
	Authorization string
	// Real, if set, is the address that Prefix stands for, whose path has a token. Authorization may then be empty.
	Real string `json:",omitempty"`
}

// String leaves the secret out, in case a Credential is ever printed.
func (c Credential) String() string { return "credential for " + Redact(c.Prefix) }

// Basic returns the Authorization value for a user and password.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Parse reads an http or https address. Its error never shows a credential.
func Parse(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http or https address (special characters in a password need %%-escapes)", Redact(address))
	}
	return u, nil
}

// Redact returns an address without its user, password, conda token, query and fragment.
// It does not rely on the parser, to which a password with an unescaped "/" or
// "#" can look like a path. Only the "/@" of an npm scope is taken for one.
func Redact(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if ok && !strings.Contains(scheme, "@") {
		scheme += "://"
	} else {
		scheme, rest = "", address
	}
	_, err := url.Parse(address)
	query := strings.Index(rest+"?", "?")
	for i := len(rest) - 1; i >= 0; i-- {
		if rest[i] == '@' && (i == 0 || rest[i-1] != '/' || err != nil) {
			if i > query {
				// Either the password holds a "?", or the query an "@".
				return scheme + "..."
			}
			rest = rest[i+1:]
			break
		}
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	return scheme + condaToken.ReplaceAllString(rest, "/t/.../$1")
}

// Join appends an unescaped path to an address, and escapes it once. "+" is
// escaped too, because archives on S3 read it as a space.
func Join(base, path string) string {
	escaped := (&url.URL{Path: strings.TrimLeft(path, "/")}).EscapedPath()
	return strings.TrimRight(base, "/") + "/" + strings.ReplaceAll(escaped, "+", "%2B")
}

type keychain struct {
	mu          sync.Mutex
	credentials []Credential
	// adopted has the logins that were taken from addresses.
	adopted []Credential
}

// adopt takes an address's user and password out of it, and returns them as an
// Authorization value. The files which an index links to on the same server get
// them too. Where one server has indexes with different logins, a file gets
// that of the index whose path is most like its own.
func (k *keychain) adopt(u *url.URL) string {
	if u.User == nil {
		return ""
	}
	password, _ := u.User.Password()
	prefix, login := origin(u), Basic(u.User.Username(), password)
	u.User = nil
	k.mu.Lock()
	defer k.mu.Unlock()
	known := func(c Credential) bool {
		return c.Authorization == login && strings.HasPrefix(c.Prefix+"/", prefix+"/")
	}
	if slices.ContainsFunc(k.adopted, known) {
		return login
	}
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		prefix = strings.TrimSuffix(prefix+"/"+segment, "/")
		if !slices.ContainsFunc(k.adopted, func(c Credential) bool { return c.Prefix == prefix }) {
			k.adopted = append(k.adopted, Credential{Prefix: prefix, Authorization: login})
		}
	}
	return login
}

func (k *keychain) lookup(u *url.URL) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return LoginFor(slices.Concat(k.credentials, k.adopted), u)
}

// LoginFor returns the Authorization of the longest prefix that matches u, or "".
func LoginFor(credentials []Credential, u *url.URL) (value string) {
	longest := -1
	for _, c := range credentials {
		prefix, err := url.Parse(c.Prefix)
		if err != nil || origin(prefix) != origin(u) {
			continue
		}
		path := strings.TrimRight(prefix.Path, "/")
		if len(path) >= longest && strings.HasPrefix(u.Path+"/", path+"/") {
			value, longest = c.Authorization, len(path)
		}
	}
	return value
}

func origin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
