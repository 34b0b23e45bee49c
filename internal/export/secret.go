package export

import (
	"encoding/base64"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
)

// envSecret has the box's variables. It is apart from the keys, so that the box's node never gets those.
func (o PodOptions) envSecret() string { return o.Secret + "-env" }

// Secrets returns, in YAML, the Secrets of a box: one with what its gateway holds, and if it needs
// that, one with its variables. proxies are the gateway's.
func Secrets(box Box, opts PodOptions, proxies map[string]string) ([]byte, error) {
	keys := map[string]string{}
	if box.Plan.Network.NeedsGateway() {
		keys = standalone.Keys(box.Payload.Credentials, proxies)
	}
	secrets := []object{secret(opts.Secret, keys)}
	if names := box.Plan.Export.Referenced; len(names) > 0 {
		env := map[string]string{}
		for _, name := range names {
			env[name] = gateway.Env(box.Payload.Env).Get(name)
		}
		secrets = append(secrets, secret(opts.envSecret(), env))
	}
	return encode(secrets...)
}

// secret has no label of a box, since several may share it.
func secret(name string, values map[string]string) object {
	data := map[quoted]quoted{}
	for key, value := range values {
		data[quoted(key)] = quoted(base64.StdEncoding.EncodeToString([]byte(value)))
	}
	metadata := object{"name": quoted(name), "labels": object{"app.kubernetes.io/managed-by": "boxbuild"}}
	return object{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
}

// keys mounts for the gateway those keys of the Secret that it needs, whatever else is there. It waits by itself for one that is missing.
func (p *pod) keys(of plan.Part) []object {
	if of.Name != plan.GatewayPart || !p.Plan.Network.NeedsGateway() {
		return nil
	}
	names := slices.Concat(p.Plan.Network.HeldVariables(), standalone.ProxyKeys, []string{standalone.LoginsKey})
	slices.Sort(names)
	var items []object
	for _, name := range slices.Compact(names) {
		items = append(items, object{"key": quoted(name), "path": quoted(name)})
	}
	p.addVolume("keys", "secret", object{"secretName": quoted(p.Secret), "optional": true, "items": items})
	return []object{{"name": "keys", "mountPath": contract.GatewayKeys, "readOnly": true}}
}

// keyNames says what the Secrets hold.
func (m *manifest) keyNames() string {
	names := slices.Concat(m.Plan.Network.HeldVariables(), m.Plan.Export.Referenced)
	if len(m.Payload.Credentials.Logins) > 0 {
		names = append(names, "the registries' logins")
	}
	return strings.Join(names, ", ")
}
