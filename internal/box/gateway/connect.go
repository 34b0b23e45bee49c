package gateway

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/provider"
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
	fill, err := filler(p, e.Get(p.KeyVariable), relayed)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(connection.Env)) {
		if value := fill.Replace(connection.Env[name]); value != "" {
			e.set(name, value)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(connection.Settings)) {
		if value := fill.Replace(connection.Settings[path]); value != "" {
			if err := e.setSetting(a.Settings, fill.Replace(path), value); err != nil {
				return err
			}
		}
	}
	return nil
}

// filler fills in the words that [agent.Connection] lists.
func filler(p provider.Provider, key string, relayed bool) (*strings.Replacer, error) {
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
		if siblingAddress = fromBox(*sibling, t); relayed {
			siblingAddress = address + siblingPrefix
		}
	}
	return strings.NewReplacer("{name}", p.Name, "{url}", address, "{root}", root, "{version}", version,
		"{sibling}", siblingAddress, "{variable}", p.KeyVariable, "{key}", key), nil
}

var addressWord = regexp.MustCompile(`^\{(url|root|sibling)\}`)

// SetsProvider returns the variable, if any, in which the user has given the provider an address.
func (e Env) SetsProvider(a agent.Agent, p provider.Provider) (variable string) {
	connection, _ := a.Connection(p)
	for name, value := range connection.Env {
		if addressWord.MatchString(value) && e.Get(name) != "" {
			return name
		}
	}
	for path, value := range connection.Settings {
		if addressWord.MatchString(value) && e.hasSetting(a.Settings, strings.ReplaceAll(path, "{name}", p.Name)) {
			return a.Settings.Variable
		}
	}
	return ""
}
