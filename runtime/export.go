package runtime

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/export"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// ExportReport is what the user should know of an export.
type ExportReport struct {
	// Gaps say what a run enforces or gives, and the export does not.
	Gaps []string
	// Steps are the commands that put it to use.
	Steps []string
}

// withoutGateway returns a valid spec as it can run with no boxbuild beside it, with references
// in place of its secrets and of the variables that are named.
func withoutGateway(spec Spec, a agent.Agent, named []string, r *export.Report) (Spec, provider.Provider, error) {
	if spec.Network.Mode == "" && len(spec.Network.Allow) == 0 {
		spec.Network.Mode = NetworkOpen
		r.Gapf("the network is open, since an export has no gateway; export with %s to close it", fault.Field("Network.Mode").Is(NetworkNone))
	}
	spec.Network.Mode = spec.Network.mode()
	n := spec.Network
	row, err := n.provider().For(a)
	if err != nil {
		return spec, row, err
	}
	if n.Mode != NetworkNone && gateway.OnLoopback(row.URL) {
		return spec, row, fault.Invalid("the provider %s is on this machine's loopback, which only a run's gateway reaches; give %s an address that the exported box can reach",
			row.Name, fault.Field("Network.ProviderURL"))
	}
	if n.MaxTokens > 0 {
		r.Gapf("%s is not enforced, since the gateway counts the tokens; set a budget with the provider", fault.Field("Network.MaxTokens"))
	}
	if n.ProviderHeader != "" {
		r.Gapf("%s is not applied, since the gateway does that; the agent sends the key in its protocol's own header", fault.Field("Network.ProviderHeader"))
	}
	if n.SSHAgent {
		r.Gapf("%s is not carried, since the gateway forwards the ssh agent", fault.Field("Network.SSHAgent"))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Secrets)) {
		r.Gapf("the secret %s is left out, since no gateway would keep it from the box; to give the box its real value, pass %s", name, fault.Field("HostOptions.Env").Is(name))
	}
	spec.Network.Secrets = nil
	spec.Network.MaxTokens, spec.Network.ProviderHeader, spec.Network.SSHAgent = 0, "", false

	env, moved := spec.company.ForExport(!n.Closed())
	if len(moved) > 0 {
		r.Gapf("%s is on this host's loopback, so the box is pointed at host.docker.internal; on Linux it must also listen on the engine's bridge", strings.Join(moved, ", "))
	}
	maps.Copy(env, spec.Env)
	for name := range n.Secrets {
		delete(env, name)
	}
	for name, value := range env {
		if export.IsSecret(name, value) {
			env[name] = export.Reference(name)
		}
	}
	for _, name := range named {
		env[name] = export.Reference(name)
	}
	if !row.KeyOptional && n.Mode != NetworkNone {
		env[row.KeyVariable] = export.Reference(row.KeyVariable)
	}
	spec.Env, spec.hostKeys, spec.company = env, hostenv.Keys{}, nil
	return spec, row, spec.Validate()
}
