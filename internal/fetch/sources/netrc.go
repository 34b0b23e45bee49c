package sources

import (
	"cmp"
	"strings"

	"boxbuild/internal/fetch/web"
)

type netrcLogin struct{ machine, user, password string }

// parseNetrc reads ~/.netrc and apt's auth.conf. It leaves out the "default"
// entry, which would hand a password to any server.
func parseNetrc(content string) []netrcLogin {
	var words []string
	for line := range strings.Lines(content) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	var logins []netrcLogin
	open := false
	for i := 0; i+1 < len(words); i++ {
		switch word, value := words[i], unquote(words[i+1]); {
		case word == "machine":
			logins, open = append(logins, netrcLogin{machine: value}), true
		case word == "login" && open:
			logins[len(logins)-1].user = value
		case word == "password" && open:
			logins[len(logins)-1].password = value
		default:
			open = open && word != "default" && word != "macdef"
			continue
		}
		i++
	}
	return logins
}

// generalLogins are those of ~/.netrc, for a file or a harness at an https address.
func (m machine) generalLogins() (logins []web.Credential) {
	// Most machines need none of them, so a damaged file must not stop a build.
	all, _ := m.readNetrc()
	for _, login := range all {
		logins = append(logins, web.Credential{Prefix: "https://" + login.machine, Authorization: web.Basic(login.user, login.password)})
	}
	return logins
}

func unquote(s string) string {
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : len(s)-1]
	}
	return s
}

// netrcLogins returns the login that pip would take from ~/.netrc for an index.
func (m machine) netrcLogins(index string) ([]web.Credential, error) {
	u, err := web.Parse(index)
	if err != nil || u.User != nil {
		return nil, err
	}
	login, found, err := m.netrcLogin(u.Hostname())
	if !found {
		return nil, err
	}
	return []web.Credential{{Prefix: u.Scheme + "://" + u.Host, Authorization: web.Basic(login.user, login.password)}}, nil
}

func (m machine) netrcLogin(host string) (login netrcLogin, found bool, err error) {
	all, err := m.readNetrc()
	for _, login := range all {
		if strings.EqualFold(login.machine, host) {
			return login, true, nil
		}
	}
	return login, false, err
}

func (m machine) readNetrc() ([]netrcLogin, error) {
	content, err := m.readConfig(cmp.Or(m.getenv("NETRC"), m.home(".netrc")))
	return parseNetrc(content), err
}
