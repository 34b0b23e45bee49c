package gateway

// This file puts secrets in place of their placeholders.

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"boxbuild/internal/fault"
)

// minSecretValue is the shortest secret that can be blanked in replies without garbling ordinary text.
const minSecretValue = 6

var secretSetting = fault.Field("Network.Secrets")

// Placeholder is what the box has in a secret's variable. None is a part of another.
func Placeholder(name string) string { return "boxbuild-placeholder-for-" + name + "-kept-outside" }

// secret is a [Secret] with its value.
type secret struct {
	name, value, placeholder string
	hosts                    []rule
}

func (s secret) isFor(t target) bool {
	return slices.ContainsFunc(s.hosts, func(r rule) bool { return r.names(t) })
}

// CheckSecretHost reports what is wrong with an entry of Secret.Hosts.
func CheckSecretHost(host string) error {
	_, err := parseSecretHost(host)
	return err
}

// SecretHostAmong reports whether all that a secret's host names is named by one of hosts too.
func SecretHostAmong(host string, hosts []string) bool {
	var wider []rule
	for _, other := range hosts {
		rules, _ := parseSecretHost(other)
		wider = append(wider, rules...)
	}
	rules, err := parseSecretHost(host)
	return err == nil && !slices.ContainsFunc(rules, func(r rule) bool {
		return !slices.ContainsFunc(wider, func(w rule) bool { return w.port == r.port && w.coversHost(r) })
	})
}

func parseSecretHost(host string) ([]rule, error) {
	const fix = `name the hosts that may get it, such as "api.example.com", "example.com:8443" or "*.example.com"`
	if name, _, _ := strings.Cut(host, ":"); name == "*" {
		return nil, errors.New("a secret for * would go to whichever host the box chose; " + fix)
	} else if strings.ContainsAny(host, "/ ") {
		return nil, errors.New("a secret's host has no scheme, method, path or range; " + fix)
	}
	rules, err := parseHosts(host)
	for i, r := range rules {
		if suffix, _ := publicsuffix.PublicSuffix(r.name); r.wildcard && suffix == r.name {
			return nil, fmt.Errorf("anyone can have a name under %s; %s", r.name, fix)
		}
		// No secret travels over plain HTTP. As with a registry, a company's server may be private.
		rules[i].port, rules[i].reach = cmp.Or(r.port, 443), zonePrivate
	}
	return rules, err
}

// CheckSecretValue reports what is wrong with the value of a secret, and never quotes it.
func CheckSecretValue(name, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("the secret %s has no value; set that variable, in the environment or ./.env", name)
	case len(value) < minSecretValue:
		return fmt.Errorf("the secret %s has under %d characters, too few to tell it from other text in a reply; use a longer one", name, minSecretValue)
	case len(value) > maxHeader || !httpguts.ValidHeaderFieldValue(value) || strings.TrimSpace(value) != value:
		return fmt.Errorf("the secret %s cannot go into a header: it has a line break, a control character or a space at one end, or is over %d KiB; copy it again", name, maxHeader>>10)
	}
	return nil
}

// addSecrets follows the user's rules and the sources. It admits a secret's hosts but for those that
// they limit already: a token for a registry is for reading, and one for a remote is for pushing.
func (g *Gateway) addSecrets(c Config) error {
	limits := slices.DeleteFunc(slices.Clone(g.policy.rules), func(r rule) bool {
		return r.isWhole() || r.isOfSource() && r.only.source.kind == SourceGit
	})
	for _, given := range c.Secrets {
		s := secret{name: given.Name, value: c.Credentials.Values[given.Name], placeholder: Placeholder(given.Name)}
		if s.name == c.Provider.KeyVariable {
			s.placeholder = placeholderKey
		}
		if err := CheckSecretValue(s.name, s.value); err != nil {
			return err
		}
		for _, host := range given.Hosts {
			rules, err := parseSecretHost(host)
			if err != nil {
				return fmt.Errorf("the secret %s: %w", s.name, err)
			}
			s.hosts = append(s.hosts, rules...)
			for _, r := range rules {
				r.yieldsTo = limits
				g.policy.add(r)
			}
		}
		// A forge may be the registry too.
		for _, remote := range g.remotes {
			ruled := slices.ContainsFunc(limits, func(r rule) bool { return !r.isOfSource() && r.names(remote.target) })
			if s.isFor(remote.target) && !ruled {
				g.policy.add(remote.pushing()...)
			}
		}
		g.secrets = append(g.secrets, s)
	}
	return nil
}

// isSafeForSecrets reports whether no one on the way can read a request.
func isSafeForSecrets(scheme string, t target) bool { return scheme == "https" || onLoopback(t) }

// holdsCredentialsFor reports whether requests to t may get a secret, a login or a path's token.
func (g *Gateway) holdsCredentialsFor(t target) bool {
	return len(g.logins[serverOf(t)])+len(g.pathTokens[serverOf(t)]) > 0 || slices.ContainsFunc(g.secrets, func(s secret) bool { return s.isFor(t) })
}

// swapSecrets replaces the placeholders of t's secrets in the headers of a request. It
// returns every credential that t may have been sent, in each spelling.
func (g *Gateway) swapSecrets(req *http.Request, t target) (sensitive []string, err error) {
	for _, login := range g.logins[serverOf(t)] {
		sensitive = append(sensitive, spellingsOfLogin(login.Authorization)...)
	}
	for _, s := range g.secrets {
		if !s.isFor(t) {
			continue
		}
		sensitive = append(sensitive, spellingsOf(s.value)...)
		for _, values := range req.Header {
			for i, value := range values {
				values[i] = swapIn(value, s.placeholder, s.value)
				if values[i] == value {
					continue
				}
				if !isSafeForSecrets(req.URL.Scheme, t) {
					return nil, refusef("the secret %s travels only over TLS, and this request to %s is plain HTTP; use https", s.name, t)
				}
				if encoded, _, isBasic := decodeBasic(values[i]); isBasic {
					sensitive = append(sensitive, encoded)
				}
			}
		}
	}
	return sensitive, nil
}

func swapIn(header, placeholder, value string) string {
	if _, login, isBasic := decodeBasic(header); isBasic && strings.Contains(login, placeholder) {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(login, placeholder, value)))
	}
	return strings.ReplaceAll(header, placeholder, value)
}

func decodeBasic(header string) (encoded, login string, isBasic bool) {
	scheme, encoded, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return encoded, string(decoded), err == nil
}
