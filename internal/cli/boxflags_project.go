package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"boxbuild/internal/files"
	"boxbuild/internal/project"
	"boxbuild/runtime"
)

// takeRun fills in from the project's [run] what no flag or variable has said.
// Each key is checked by itself, so that an error can name its line.
func (f *boxFlags) takeRun(p *project.Project) error {
	if err := f.settings().Validate(); err != nil {
		return usageError{err}
	}
	run := p.Run
	if f.flags.Changed("provider") && f.given.Network.Provider != run.Provider {
		// The file's address is another provider's, and must not get this one's key.
		run.ProviderURL, run.ProviderHeader = "", ""
	}
	for _, s := range []struct{ key, flag, value string }{
		{"network", "network", run.Network},
		{"provider", "provider", run.Provider},
		{"provider-header", "provider-header", run.ProviderHeader},
		{"max-tokens", "max-tokens", optional(run.MaxTokens)},
		{"provider-url", "provider-url", run.ProviderURL},
		{"user", "user", run.User},
		{"runtime", "runtime", run.Runtime},
		{"memory", "memory", run.Memory},
		{"cpus", "cpus", optional(run.CPUs)},
		{"cpu-shares", "cpu-shares", optional(run.CPUShares)},
		{"pids", "pids-limit", optional(run.Pids)},
	} {
		if s.value == "" || f.flags.Changed(s.flag) {
			continue
		}
		err := f.flags.Lookup(s.flag).Value.Set(s.value)
		if err == nil && f.isZeroLimit(s.flag) {
			err = errors.New("a box always has this limit, so give a large one in place of 0")
		}
		if err == nil {
			err = f.settings().Validate()
		}
		if err != nil {
			return p.At(project.Key{"run", s.key}, fmt.Errorf("%s: %w", s.key, err))
		}
	}
	return nil
}

// takeLists adds the lists of [run] that the network mode has a use for.
func (f *boxFlags) takeLists(p *project.Project, spec *runtime.Spec) error {
	for _, host := range p.Run.Allow {
		alone := runtime.Spec{Network: runtime.Network{Mode: runtime.NetworkAllowlist, Allow: []string{host}}}
		if err := alone.Validate(); err != nil {
			return p.At(project.Key{"run", "allow", host}, err)
		}
		if spec.Network.Mode == runtime.NetworkAllowlist {
			spec.Network.Allow = append(spec.Network.Allow, host)
		}
	}
	if err := (runtime.Spec{Network: runtime.Network{Join: p.Run.Join}}).Validate(); err != nil {
		return p.At(project.Key{"run", "join"}, err)
	} else if !f.flags.Changed("join") && !spec.Network.Closed() {
		spec.Network.Join = p.Run.Join
	}
	if f.flags.Changed("publish") || spec.Network.Mode == runtime.NetworkNone {
		return nil
	}
	for _, arg := range p.Run.Ports {
		ports, err := parsePorts(arg)
		if spec.Ports = append(spec.Ports, ports...); err == nil {
			err = runtime.Spec{Ports: spec.Ports}.Validate()
		}
		if err != nil {
			return p.At(project.Key{"run", "ports", arg}, fmt.Errorf(`cannot publish %.80q: %w; write "8000", "8001:8000" or "0.0.0.0:8000:8000"`, arg, err))
		}
	}
	return nil
}

// takeFiles adds what the project hides, mounts and makes private.
func takeFiles(p *project.Project, spec *runtime.Spec) error {
	if err := (runtime.Spec{Hide: p.Run.Hide}).Validate(); err != nil {
		return p.At(project.Key{"run", "hide"}, err)
	}
	if len(p.Run.Hide) > 0 {
		spec.HideUnder = map[string][]string{files.RealPath(p.Dir()): p.Run.Hide}
	}
	if err := (runtime.Spec{Expendable: p.Run.Expendable}).Validate(); err != nil {
		return p.At(project.Key{"run", "expendable"}, err)
	}
	for _, folder := range p.Run.Private {
		spec.Private = append(spec.Private, folder)
		if err := (runtime.Spec{Private: spec.Private}).Validate(); err != nil {
			return p.At(project.Key{"run", "private", folder}, err)
		}
	}
	for i, m := range p.Mounts {
		spec.Mounts = append(spec.Mounts, runtime.Mount(m))
		if err := (runtime.Spec{Mounts: spec.Mounts}).Validate(); err != nil {
			return p.At(project.Key{"run", "mounts", p.Run.Mounts[i]}, err)
		}
	}
	return nil
}

// chosenRuntime is for the commands that take no other part of [run]. p may be nil.
func chosenRuntime(flag string, p *project.Project) string {
	name := cmp.Or(flag, os.Getenv(runtimeVariable))
	if name == "" && p != nil {
		return p.Run.Runtime
	}
	return name
}

// settings is the part of the spec that has one value for each flag.
func (f *boxFlags) settings() runtime.Spec {
	spec := f.given
	spec.Limits.Memory, spec.Network.Allow = int64(f.memory), nil
	return spec
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
