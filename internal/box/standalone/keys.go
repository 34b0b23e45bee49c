// Package standalone runs a gateway in a container of its own, beside an exported box.
package standalone

import (
	"encoding/json"
	"slices"

	"boxbuild/internal/box/gateway"
)

// The files in contract.GatewayKeys, beside one for each variable that the gateway holds.
const (
	// LoginsKey has the logins of the sources, as JSON.
	LoginsKey = "logins.json"
	// SourcesKey has the sources themselves, as JSON, if their addresses may hold a token.
	SourcesKey = "sources.json"
	// IndexProxyKey has pip's own proxy.
	IndexProxyKey = "PIP_PROXY"
)

// ProxyKeys have the proxies of the gateway's own connections, which may hold passwords.
var ProxyKeys = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", IndexProxyKey}

// KeyNames returns all that a gateway which holds these variables reads in contract.GatewayKeys.
func KeyNames(held []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(held, ProxyKeys, []string{LoginsKey, SourcesKey}))))
}

// Keys returns the content of each file in contract.GatewayKeys. proxies are by the names in [ProxyKeys].
func Keys(c gateway.Credentials, proxies map[string]string) map[string]string {
	keys := map[string]string{}
	for _, from := range []map[string]string{proxies, c.Values} {
		for name, value := range from {
			if value != "" {
				keys[name] = value
			}
		}
	}
	if len(c.Logins) > 0 {
		logins, _ := json.Marshal(c.Logins) // Strings always encode.
		keys[LoginsKey] = string(logins)
	}
	return keys
}
