package plan

import (
	"cmp"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

// The network modes, which runtime.NetworkMode explains.
const (
	Open      = "open"
	Allowlist = "allowlist"
	None      = "none"
)

// Network is all that a process needs to be a box's gateway, but for the keys.
type Network struct {
	Mode string `json:"mode"`
	// Routes are what the gateway admits and publishes.
	gateway.Routes
	SSHAgent bool `json:"sshAgent,omitempty"`

	Provider Provider `json:"provider"`
	// RelaysProvider says that the box reaches its provider through the gateway.
	RelaysProvider bool `json:"relaysProvider,omitempty"`
	// HasKey says that the box was given a key. One that was not must not spend the key of whichever process serves it.
	HasKey bool `json:"hasKey,omitempty"`
}

// Closed reports whether the box has no route of its own.
func (n Network) Closed() bool { return n.Mode == Allowlist || n.Mode == None }

// NeedsGateway reports whether the box depends on a process of the host.
func (n Network) NeedsGateway() bool {
	return n.Proxy || n.Inspects() || n.RelaysProvider || n.SSHAgent || len(n.Ports) > 0
}

// KeyVariable is that of the provider's key, or "" if the gateway holds none.
func (n Network) KeyVariable() string {
	if row, err := n.Provider.Row(); err == nil && n.RelaysProvider && n.HasKey {
		return row.KeyVariable
	}
	return ""
}

// HeldVariables names the values that the gateway needs.
func (n Network) HeldVariables() (variables []string) {
	if variable := n.KeyVariable(); variable != "" {
		variables = append(variables, variable)
	}
	for _, secret := range n.Secrets {
		variables = append(variables, secret.Name)
	}
	return variables
}

// Credentials returns those of the gateway, with each value from key.
func (n Network) Credentials(key func(variable string) string, logins []web.Credential) gateway.Credentials {
	c := gateway.Credentials{Values: map[string]string{}, Logins: logins}
	for _, variable := range n.HeldVariables() {
		c.Values[variable] = key(variable)
	}
	return c
}

// Provider is a choice of model provider. An empty field has its default.
type Provider struct {
	Name   string `json:"name,omitempty"`
	URL    string `json:"url,omitempty"`
	Header string `json:"header,omitempty"`
}

// Row returns the provider's row, with the chosen address and header.
func (p Provider) Row() (provider.Provider, error) {
	row, err := provider.Find(p.Name)
	row.Header = cmp.Or(p.Header, row.Header)
	return row.At(p.URL), err
}

// For is Row for an agent, whose usual provider is the default. It refuses one that the agent cannot use.
func (p Provider) For(a agent.Agent) (provider.Provider, error) {
	p.Name = cmp.Or(p.Name, a.Provider)
	row, err := p.Row()
	if err == nil {
		_, err = a.Connection(row)
	}
	if err != nil {
		return row, fault.Invalid("%w", err)
	}
	if row.URL == "" {
		return row, fault.Invalid("the provider %s has no address of its own: give it with %s", row.Name, fault.Field("Network.ProviderURL"))
	}
	return row, nil
}

var keyName = text.Regexp(`^\w{1,80}_(API_KEY|PROVIDER_KEY|O?AUTH_TOKEN)$`)

// IsKeyName reports whether agents take a key or a login's token in a variable of this name.
func IsKeyName(variable string) bool { return keyName().MatchString(variable) }
