package runtime

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/export"
	"boxbuild/internal/fault"
)

// ExportReport is what the user should know of an export.
type ExportReport struct {
	// Gaps say what a run gives and the export does not, and name the losses that were accepted.
	Gaps []string
	// Steps are the commands that put it to use.
	Steps []string
}

// A Loss is a restriction that an export cannot keep. The export is refused, unless its options accept that loss.
type Loss string

// The losses.
const (
	// LossPids lets a Pod do without a Limits.Pids that was set, which only a kubelet's own configuration can enforce.
	LossPids Loss = export.LossPids
	// LossPolicy lets a Pod start in a cluster that does not enforce its NetworkPolicy. It then reaches all that other Pods do.
	LossPolicy Loss = export.LossPolicy
	// LossBridge lets an editor's box start on Podman, where it reaches the host's servers, and other containers reach it.
	LossBridge Loss = export.LossBridge
)

func newReport(namer fault.Namer, option fault.Setting, accept []Loss) *export.Report {
	return &export.Report{Namer: namer, Option: option, Accept: convertSlice(accept, func(l Loss) string { return string(l) })}
}

// terminalVariables are the host's settings that the terminal of an exported box sets by itself.
var terminalVariables = []string{"TERM", "COLORTERM"}

// forExport leaves out what only a process on this machine could give a box.
func forExport(spec Spec, r *export.Report) Spec {
	if spec.Network.SSHAgent {
		spec.Network.SSHAgent = false
		r.Gapf("%s is not carried, since the agent's socket is on this machine", fault.Field("Network.SSHAgent"))
	}
	spec.Env = maps.Clone(spec.Env)
	maps.DeleteFunc(spec.Env, func(name, _ string) bool {
		// In a closed box the gateway is the proxy.
		return slices.Contains(terminalVariables, name) && slices.Contains(spec.unasked, name) || isProxy(name) && spec.Network.Closed()
	})
	if !slices.Contains(spec.unasked, "TZ") {
		// The path of its data would spell the value.
		spec.TimeZone = nil
	}
	return spec
}

func isProxy(variable string) bool {
	return slices.Contains(standalone.ProxyKeys, strings.ToUpper(variable))
}

// standIn is the value of a variable that only the cluster or the editor has, while the box is planned.
const standIn = "boxbuild-stands-in-for-a-value"

// withStandIns gives a value to each secret and each of the named variables that this machine has none for.
func withStandIns(spec Spec, named []string) Spec {
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for _, name := range missingValues(spec, named) {
		env[name] = standIn + "-of-" + name
	}
	spec.Env = env
	return spec
}

// missingValues returns the secrets, and those of the named variables, that this machine has no value for.
func missingValues(spec Spec, named []string) (missing []string) {
	for _, name := range named {
		if _, has := spec.Env[name]; !has && (!isProxy(name) || !spec.Network.Closed()) {
			missing = append(missing, name)
		}
	}
	host := facts{Keys: keysInEnvironment(spec.Network)}
	for name := range spec.Network.Secrets {
		if host.secretValue(spec, name) == "" {
			missing = append(missing, name)
		}
	}
	return missing
}

// reportWarnings adds the planner's warnings to an export's gaps.
func reportWarnings(payload plan.Payload, r *export.Report) {
	for _, warning := range payload.Warnings {
		r.Gapf("%s", warning)
	}
}
