package sources

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
)

// A Host finds the registries that this machine's toolchains use, for a box's to use as well.
type Host struct{ machine }

// ThisHost reads no file in the folders that a box can write, which are given by their real paths.
func ThisHost(writable []string) Host {
	m := thisMachine()
	m.writable, m.skipped = writable, map[string]bool{}
	return Host{m}
}

// Skipped lists the files of settings that were not read so far, since a box can write them.
func (h Host) Skipped() []string { return slices.Sorted(maps.Keys(h.skipped)) }

// A Registry is an address that packages come from, apart from its logins.
type Registry struct {
	// URL has no login, query or trailing slash.
	URL    string
	Logins []web.Credential
}

// NewRegistry takes the login out of an address. from names its setting, for the error.
func NewRegistry(address, from string) (Registry, error) {
	address, err := cleanAddress(address, from)
	if err != nil {
		return Registry{}, err
	}
	u, _ := web.Parse(address)
	user := u.User
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	r := Registry{URL: strings.TrimRight(u.String(), "/")}
	if user != nil {
		password, _ := user.Password()
		r.logIn(web.Basic(user.Username(), password))
	}
	return r, nil
}

// logIn covers the registry alone. Its server may have more, such as the project's git remote.
func (r *Registry) logIn(authorization string) {
	r.Logins = append(r.Logins, web.Credential{Prefix: r.URL, Authorization: authorization})
}

// logInWith takes the one of a tool's logins that applies to the registry, unless its address had one.
func (r *Registry) logInWith(logins []web.Credential) {
	u, _ := web.Parse(r.URL)
	if authorization := web.LoginFor(logins, u); authorization != "" && r.Logins == nil {
		r.logIn(authorization)
	}
}

// netrcRegistry is NewRegistry for a tool that also looks in ~/.netrc.
func (m machine) netrcRegistry(address setting) (Registry, error) {
	r, err := NewRegistry(address.value, address.from)
	if err != nil {
		return r, err
	}
	logins, err := m.netrcLogins(r.URL)
	r.logInWith(logins)
	return r, err
}
