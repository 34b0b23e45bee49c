package export

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// referenceMark, with a variable's name after it, stands for that variable's value
// while the box is laid out. So no key's value comes near the output.
const referenceMark = "boxbuild-reference-to-"

// withoutGateway returns spec as it can run with no boxbuild beside it, with references
// in place of its secrets and of the variables that are named. It leaves the network's mode.
func withoutGateway(spec container.Spec, a agent.Agent, named []string, r *Report) (container.Spec, provider.Provider, error) {
	if err := spec.Validate(); err != nil {
		return spec, provider.Provider{}, err
	}
	n := &spec.Network
	p, err := container.ProviderFor(a, *n)
	if err != nil {
		return spec, p, err
	}
	if n.Mode != container.NetworkNone && gateway.OnLoopback(p.URL) {
		return spec, p, fault.Invalid("the provider %s is on this machine's loopback, which only a run's gateway reaches; give Network.ProviderURL an address that the exported box can reach", p.Name)
	}
	if take(&n.MaxTokens) > 0 {
		r.gapf("Network.MaxTokens is not enforced, since the gateway counts the tokens; set a budget with the provider")
	}
	if take(&n.ProviderHeader) != "" {
		r.gapf("Network.ProviderHeader is not applied, since the gateway does that; the agent sends the key in its protocol's own header")
	}
	if take(&n.SSHAgent) {
		r.gapf("Network.SSHAgent is not carried, since the gateway forwards the ssh agent")
	}

	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for name, value := range spec.Env {
		if isSecret(name, value) {
			named = append(named, name)
		}
	}
	if !p.KeyOptional && n.Mode != container.NetworkNone {
		named = append(named, p.KeyVariable)
	}
	for _, name := range named {
		env[name] = referenceMark + name
	}
	spec.Env = env
	container.OfferKeys(&spec, hostenv.Keys{})
	return spec, p, spec.Validate()
}

// isSecret knows keys and passwords by their names, and logins in addresses.
func isSecret(name, value string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	if container.IsKeyName(name) || slices.Contains([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, words[len(words)-1]) {
		return true
	}
	return slices.ContainsFunc(strings.Fields(value), func(word string) bool {
		u, err := url.Parse(word)
		if err != nil {
			return strings.Contains(word, "://") && strings.Contains(word, "@")
		}
		_, hasPassword := u.User.Password()
		// On the web, a token often stands where the user's name would.
		return hasPassword || u.User != nil && strings.HasPrefix(u.Scheme, "http")
	})
}

// A variable has a value, or else the value of the secret that it names.
type variable struct{ name, value, secret string }

func variables(env []string) (all []variable) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if secret, is := strings.CutPrefix(value, referenceMark); is {
			all = append(all, variable{name: name, secret: secret})
		} else {
			all = append(all, variable{name: name, value: value})
		}
	}
	return all
}

// secrets names, in order, those that an environment refers to.
func secrets(env []string) (names []string) {
	for _, v := range variables(env) {
		if v.secret != "" {
			names = append(names, v.secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
