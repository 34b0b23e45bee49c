package plan

import (
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/web"
)

// GatewayConfig returns what the plan decides of its gateway, with the [Network.Credentials].
// The caller adds what depends on where the gateway runs.
func (n Network) GatewayConfig(key func(variable string) string, logins []web.Credential) (config gateway.Config, err error) {
	config = gateway.Config{Routes: n.Routes, Credentials: n.Credentials(key, logins)}
	if n.RelaysProvider {
		config.Provider, err = n.Provider.Row()
	}
	return config, err
}
