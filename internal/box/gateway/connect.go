package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

// unusedKey is for agents that do not start without a key, and servers that ask for none.
const unusedKey = "unused"

// UseProvider points the agent at a provider: through the gateway if relayed, and else directly.
func (e *Env) UseProvider(a agent.Agent, p provider.Provider, relayed bool) error {
	connection, err := a.Connection(p)
	if err != nil {
		return err
	}
	if p.KeyOptional && e.Get(p.KeyVariable) == "" {
		e.set(p.KeyVariable, unusedKey)
	}
	expand, err := expander(p, e.Get(p.KeyVariable), relayed)
	if err != nil {
		return err
	}
	e.setExpanded(connection.Env, expand)
	for _, path := range slices.Sorted(maps.Keys(connection.Settings)) {
		if value := expand.Replace(connection.Settings[path]); value != "" {
			if err := e.setSetting(a.Settings, expand.Replace(path), hujson.String(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Confine applies the agent's [agent.Confinement] to p. online is false for a box with no network.
func (e *Env) Confine(a agent.Agent, p provider.Provider, online bool) error {
	c := a.Confinement
	if c.Setting == "" {
		return nil
	}
	base, _, err := parseProvider(p.URL)
	if err != nil {
		return err
	}
	list := &hujson.Array{Elements: []hujson.Value{{Value: hujson.String(p.Name)}}}
	if siblingOf(p, base) != nil {
		list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(p.Sibling)})
	}
	expand := strings.NewReplacer("{providers}", hujson.Value{Value: list}.String(), "{model}", p.Model)
	e.setExpanded(c.Env, expand)
	if online {
		e.setExpanded(c.OnlineEnv, expand)
		e.SetDefaults(c.OnlineDefaults)
	}
	return e.setSetting(a.Settings, c.Setting, list)
}

// setExpanded sets variables after expanding their placeholders, and skips those that end up empty.
func (e *Env) setExpanded(variables map[string]string, expand *strings.Replacer) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if value := expand.Replace(variables[name]); value != "" {
			e.set(name, value)
		}
	}
}

// expander replaces the placeholders that [agent.Connection] lists.
func expander(p provider.Provider, key string, relayed bool) (*strings.Replacer, error) {
	base, t, err := parseProvider(p.URL)
	if err != nil {
		return nil, err
	}
	address, siblingAddress := fromBox(*base, t), ""
	root, version := provider.SplitVersion(address)
	if relayed {
		address, root = "http://"+providerAddr, "http://"+providerAddr
	}
	// Naming a provider makes the agent offer its models, which need a key.
	if sibling := siblingOf(p, base); sibling != nil && key != "" {
		siblingAddress = fromBox(*sibling, t)
		if relayed {
			siblingAddress = address + siblingPrefix
		}
	}
	return strings.NewReplacer("{name}", p.Name, "{url}", address, "{root}", root, "{version}", version,
		"{sibling}", siblingAddress, "{variable}", p.KeyVariable, "{key}", key), nil
}

var addressPlaceholder = text.Regexp(`^\{(url|root|sibling)\}`)

// SetsProvider returns the variable, if any, in which the user has given the provider an address.
// It returns that as the host would write it, or "" if it is no plain address and may hold a secret.
func (e Env) SetsProvider(a agent.Agent, p provider.Provider) (variable, address string) {
	connection, _ := a.Connection(p)
	for name, value := range connection.Env {
		if addressPlaceholder().MatchString(value) && e.Get(name) != "" {
			return name, fromHost(e.Get(name))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(connection.Settings)) {
		value := connection.Settings[path]
		if !addressPlaceholder().MatchString(value) {
			continue
		}
		if given, found := e.setting(a.Settings, strings.ReplaceAll(path, "{name}", p.Name)); found {
			return a.Settings.Variable, fromHost(given)
		}
	}
	return "", ""
}

func fromHost(address string) string {
	u, t, err := parseProvider(address)
	if err != nil {
		return ""
	}
	if t.host == contract.HostName {
		u.Host = target{host: "localhost", port: t.port}.String()
	}
	return u.String()
}
