package container

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

// OfferKeys lets the box of spec have the key of whichever provider it turns out to use.
func OfferKeys(spec *Spec, keys hostenv.Keys) { spec.hostKeys = keys }

// OfferedKeys returns what OfferKeys was given.
func OfferedKeys(spec Spec) hostenv.Keys { return spec.hostKeys }

// ProviderFor returns the provider that an agent has on the network n, which is valid.
func ProviderFor(a agent.Agent, n Network) (provider.Provider, error) {
	p, err := findProvider(cmp.Or(n.Provider, a.Provider), n.ProviderURL, n.ProviderHeader)
	if err == nil {
		_, err = a.Connection(p)
	}
	if err == nil && p.URL == "" {
		err = fmt.Errorf("the provider %s has no address of its own: give it with Network.ProviderURL", p.Name)
	}
	if err != nil {
		return p, fault.Invalid("%w", err)
	}
	return p, nil
}

func findProvider(name, address, header string) (provider.Provider, error) {
	p, err := provider.Find(name)
	p.Header = cmp.Or(header, p.Header)
	return p.At(address), err
}

// chooseProvider gives the box its provider's key, and says what is amiss with its keys.
func (b *Blueprint) chooseProvider(gw Gateway) (provider.Provider, error) {
	n, keys := b.Spec.Network, b.Spec.hostKeys
	p, err := ProviderFor(b.Agent, n)
	if err != nil {
		return p, err
	}
	env := b.environment()
	b.Warnings = append(b.Warnings, keys.Give(env, p)...)
	b.Config.Env = environ(env)

	other, leftOut := keys.LeftOut(env)
	switch {
	case n.Mode == NetworkNone || env[p.KeyVariable] != "" || gw.APIKey != "" && n.hidesKey() || p.KeyOptional:
	case leftOut && n.Provider == "" && suits(b.Agent, other):
		b.warnf("%s is not passed, since the box's provider is %s, whose %s is not set; to use it, pass Network.Provider=%s",
			other.KeyVariable, p.Name, p.KeyVariable, other.Name)
	case n.Provider != "" || p.Name != provider.Default.Name: // The stock box is ready with no key.
		b.warnf("%s is not set, in the environment or ./.env; without it the provider %s serves only %s", p.KeyVariable, p.Name, p.Keyless)
	}
	return p, nil
}

func suits(a agent.Agent, p provider.Provider) bool {
	_, err := a.Connection(p)
	return err == nil
}

func (b *Blueprint) warnf(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

func (b *Blueprint) environment() map[string]string {
	env := map[string]string{}
	for _, pair := range b.Config.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// keyName is the form of the variables in which agents take a key or a login's token.
var keyName = text.Regexp(`^\w{1,80}_(API_KEY|PROVIDER_KEY|O?AUTH_TOKEN)$`)

// warnOfKeys names the real keys in a box that the user takes to hold none.
func (b *Blueprint) warnOfKeys(p provider.Provider) {
	var names []string
	inBox := b.environment()
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Env)) {
		if value := inBox[name]; keyName().MatchString(name) && value != "" && value == b.Spec.Env[name] {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		b.warnf("the box can read the real %s: the gateway keeps only %s outside, the key of the provider that Network.Provider chooses",
			strings.Join(names, ", "), p.KeyVariable)
	}
}

// hidesKey reports whether the gateway is to hold the key.
func (n Network) hidesKey() bool {
	return n.Mode == NetworkAllowlist || n.Mode != NetworkNone && (n.ProviderHeader != "" || n.MaxTokens > 0)
}

// choosesProvider is false where the agent's own settings and logins are left to choose.
func (n Network) choosesProvider() bool { return n.Provider != "" || n.ProviderURL != "" }

// planProvider points the agent at its provider, through the gateway or directly.
func (e *egress) planProvider(n Network, a agent.Agent, p provider.Provider, env *gateway.Env) error {
	usual, err := provider.Find(a.Provider)
	if err != nil {
		return err
	}
	if p.Name != provider.Default.Name {
		e.plan.ProviderName = p.Name
	}
	// On Linux the engine's route to the host does not lead to its loopback. A
	// sandbox that names only an address takes that route still, and needs no monitor.
	relayed := n.hidesKey() || gateway.OnLoopback(p.URL) && (e.settings.forRun || n.Provider != "")
	e.plan.ProviderRelayed = relayed && !n.Closed()

	key := env.Get(p.KeyVariable)
	if n.hidesKey() {
		env.HideKey(p.KeyVariable, key)
		env.HideKey(p.KeyVariable, e.settings.APIKey)
		e.settings.APIKey = cmp.Or(e.settings.APIKey, key)
		e.plan.Key = e.settings.APIKey != ""
	}
	setting := env.SetsProvider(a, p)
	// An agent with one provider finds it unaided. In one with many, a harness could give it another address.
	unaided := !relayed && p.Name == usual.Name && n.ProviderURL == "" && (n.Provider == "" || a.Confinement.Setting == "")
	switch {
	case n.ProviderURL == "" && setting != "" && relayed:
		return fmt.Errorf("%s gives %s's provider an address, which the gateway does not follow: pass that address as Network.ProviderURL", setting, a.Name)
	case n.ProviderURL == "" && setting != "", unaided:
		return nil
	}
	return env.UseProvider(a, p, relayed)
}

// key returns what the gateway puts on requests to p.
func (e *egress) key(p provider.Provider) string {
	if !e.plan.Key {
		return ""
	}
	// A monitor serves boxes of many providers, and none may get another's key.
	if e.settings.APIKey != "" && (e.settings.forRun || p.Name == provider.Default.Name) {
		return e.settings.APIKey
	}
	if e.settings.Keys != nil {
		return e.settings.Keys.Key(p.KeyVariable)
	}
	return os.Getenv(p.KeyVariable)
}
