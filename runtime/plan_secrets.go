package runtime

import (
	"cmp"
	"maps"
	"slices"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// secretValue returns the value of one of spec's secrets, or "".
func (f *facts) secretValue(spec Spec, name string) string {
	return cmp.Or(spec.Network.Secrets[name].Value, spec.Env[name], f.Personal.Values[name], spec.hostKeys.Key(name), f.Keys[name])
}

// keepSecrets gives each secret's value to the gateway, and its placeholder to the box. It comes
// before the provider's key is hidden, which may be one of them. A box with no network needs no value.
func (p *planner) keepSecrets(n *networkPlan, row provider.Provider) error {
	for _, name := range slices.Sorted(maps.Keys(p.spec.Network.Secrets)) {
		value := p.facts.secretValue(p.spec, name)
		n.env.HideSecret(name, value, row)
		if p.spec.Network.Mode == NetworkNone {
			continue
		}
		if err := gateway.CheckSecretValue(name, value); err != nil {
			return err
		}
		hosts := p.spec.Network.Secrets[name].Hosts
		if slices.Contains(hosts, value) {
			return fault.Errorf("the secret %s has its own value for a host; name the hosts that may get it, as in %s", name, fault.Field("Network.Secrets").Is(name+"=api.example.com"))
		}
		n.Secrets = append(n.Secrets, gateway.Secret{Name: name, Hosts: hosts})
		n.credentials.Values[name] = value
	}
	return nil
}
