package export

import (
	"encoding/base64"
	"encoding/json"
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
	if box.Plan.Export.SecretSources {
		sources, _ := json.Marshal(box.Plan.Network.Sources) // Strings always encode.
		keys[standalone.SourcesKey] = string(sources)
	}
	env := map[string]string{}
	for _, name := range box.Plan.Export.Referenced {
		env[name] = gateway.Env(box.Payload.Env).Get(name)
	}
	for _, f := range box.Plan.Box.Files {
		if f.Secret {
			env[secretKey(f)] = string(box.Payload.Files[f.Name])
		}
	}
	secrets := []object{secret(opts.Secret, keys)}
	if len(env) > 0 {
		secrets = append(secrets, secret(opts.envSecret(), env))
	}
	return encode(secrets...)
}

// secretKey is a file's key in the Secret of the box's variables, none of which starts with a dot.
func secretKey(f plan.File) string { return "." + f.Name }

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
	var items []object
	for _, name := range standalone.KeyNames(p.Plan.Network.HeldVariables()) {
		items = append(items, object{"key": quoted(name), "path": quoted(name)})
	}
	p.addVolume("keys", "secret", object{"secretName": quoted(p.Secret), "optional": true, "items": items})
	return []object{{"name": "keys", "mountPath": contract.GatewayKeys, "readOnly": true}}
}

// keyNames says what the Secrets hold.
func (m *manifest) keyNames() string {
	names := slices.Concat(m.Plan.Network.HeldVariables(), m.Plan.Export.Referenced)
	if len(m.Payload.Credentials.Logins) > 0 || m.Plan.Export.SecretSources || slices.ContainsFunc(m.Plan.Box.Files, func(f plan.File) bool { return f.Secret }) {
		names = append(names, "the registries' settings")
	}
	return strings.Join(names, ", ")
}
