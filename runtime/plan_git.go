package runtime

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/text"
)

// An address may be a box's, and goes into a configuration, a rule and a command to paste.
// So only the plainest are used. In particular, a source's host could be a wildcard.
var (
	plainAddress = text.Regexp(`^[\w.:/@~%+\[\]-]{1,500}$`)
	webRemote    = text.Regexp(`^https?://(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w.@~%+-]+)+/?$`)
	// sshRemote is on the standard port. A host with no dot is an alias, which only the user's ssh knows.
	sshRemote = text.Regexp(`^(?:(?:git\+)?ssh://(?:[\w.-]+@)?([\w-]+\.[\w.-]+)(?::22)?/|(?:[\w.-]+@)?([\w-]+\.[\w.-]+):/?)([^/].*)$`)
)

// connectGit admits the project's remotes, and tells the box's git how to reach them and how to log in.
func (p *planner) connectGit(n *networkPlan) {
	config := credentialHelpers(n.Secrets)
	if n.Mode == plan.Allowlist {
		for _, remote := range p.facts.Remotes {
			config += p.admitRemote(n, remote)
		}
	}
	if config != "" {
		n.ownEnv = append(n.ownEnv, contract.EnvGitConfig+"="+config)
	}
}

// admitRemote returns the settings that the box's git needs for a remote.
func (p *planner) admitRemote(n *networkPlan, remote gitguard.Remote) (config string) {
	address := remote.URL
	if m := sshRemote().FindStringSubmatch(address); m != nil {
		host := m[1] + m[2]
		address = "https://" + host + "/" + m[3]
		// Whoever allows the port has a key in the box.
		if n.SSHAgent || slices.Contains(n.Allow, host+":22") {
			address = remote.Written
		}
	}
	u, err := url.Parse(address)
	if err != nil || !webRemote().MatchString(address) || !plainAddress().MatchString(remote.Written) || gateway.CheckAllow(u.Host) != nil {
		return ""
	}
	source := gateway.Source{Kind: gateway.SourceGit, URL: address}
	if !remote.Suspect && !slices.Contains(n.Sources, source) {
		n.Sources = append(n.Sources, source)
	}
	if remote.News {
		base := u.Host + path.Clean(u.EscapedPath())
		p.warnf("the git remote %s is not admitted, since a box may have added it; to fetch from it: boxbuild allow --save 'GET %s/info/refs' 'POST %s/git-upload-pack'", address, base, base)
	}
	if address == remote.Written {
		return ""
	}
	return fmt.Sprintf("[url %q]\n\tinsteadOf = %s\n", address, remote.Written)
}

var forgeVariable = text.Regexp(`(?i)(^|_)(git\w*|gh|gl|forgejo|bitbucket|pat)(_|$)`)

// credentialHelpers lets git log in to each secret's hosts with its placeholder. Git takes the first
// answer, so a host's own secret comes before its domain's, and one that is named for git before others.
func credentialHelpers(secrets []gateway.Secret) (config string) {
	type login struct{ host, variable string }
	var logins []login
	for _, secret := range secrets {
		for _, host := range secret.Hosts {
			logins = append(logins, login{host, secret.Name})
		}
	}
	rank := func(l login) (rank int) {
		if strings.HasPrefix(l.host, "*") {
			rank += 2
		}
		if !forgeVariable().MatchString(l.variable) {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(logins, func(a, b login) int { return cmp.Compare(rank(a), rank(b)) })
	for _, l := range logins {
		helper := fmt.Sprintf(`!f() { [ "$1" != get ] || printf 'username=%s\npassword=%%s\n' "$%s"; }; f`, tokenUser(l.host), l.variable)
		// The gateway decides where plain HTTP may carry a secret, and says so when it may not.
		for _, scheme := range []string{"https://", "http://"} {
			config += fmt.Sprintf("[credential %q]\n\thelper = %q\n", scheme+l.host, helper)
		}
	}
	return config
}

// tokenUser is the name with which a forge takes every kind of token. Most ignore the name.
func tokenUser(host string) string {
	switch {
	case strings.HasPrefix(host, "bitbucket."):
		return "x-token-auth"
	case strings.HasPrefix(host, "gitlab."):
		return "oauth2"
	}
	return "x-access-token"
}
