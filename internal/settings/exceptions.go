package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"boxbuild/internal/files"
	"boxbuild/runtime"
)

// This file has the rules of the rows that [merger.take] does not suit.

// takeForSameProvider keeps the key of a provider that the user chose from the address
// and the header of the file's provider.
func (m *merger) takeForSameProvider(s Setting) error {
	provider := m.Overrides.Network.Provider
	chosen := provider != "" || slices.Contains(m.Overrides.Ignore, "Network.Provider")
	if chosen && provider != m.File.Text("provider") {
		return nil
	}
	return m.take(s)
}

// takeAllow adds up the variable, the flag and the file. In another mode than allowlist
// it takes only the flag, which is then an error.
func (m *merger) takeAllow(s Setting) error {
	hosts := m.File.list(s.Key)
	for _, host := range hosts {
		alone := runtime.Spec{Network: runtime.Network{Allow: []string{host}}}
		if err := alone.Validate(); err != nil {
			return errorAt(err, s.Key, host)
		}
	}
	if cmp.Or(m.merged.Network.Mode, runtime.NetworkAllowlist) == runtime.NetworkAllowlist && !m.overridden(s) {
		chosen := &m.Overrides.Network
		chosen.Allow = slices.Concat(m.variable(s), chosen.Allow)
		m.merged.Network.Allow = slices.Concat(chosen.Allow, hosts)
	}
	return nil
}

// takeSecrets lets a flag replace the file's secret of the same name.
func (m *merger) takeSecrets(s Setting) error {
	if len(m.Secrets) > 0 && !m.overridden(s) {
		all := maps.Clone(m.Secrets)
		maps.Copy(all, m.merged.Network.Secrets)
		m.merged.Network.Secrets = all
	}
	return nil
}

// takeJoin joins only in open mode. A box that is closed only by default must not lose its servers in silence.
func (m *merger) takeJoin(s Setting) error {
	name := m.File.Text(s.Key)
	switch {
	case name == "" || m.overridden(s):
	case m.merged.Network.Mode == "":
		return errorAt(errors.New(`join needs an open network, and the default is the allowlist; add network = "open" under [run]`), s.Key)
	case !m.merged.Network.Closed():
		m.merged.Network.Join = name
	}
	return errorAt(runtime.Spec{Network: runtime.Network{Mode: runtime.NetworkOpen, Join: name}}.Validate(), s.Key)
}

// takePorts publishes nothing for a box with no network.
func (m *merger) takePorts(s Setting) error {
	if m.overridden(s) || m.merged.Network.Mode == runtime.NetworkNone {
		return nil
	}
	for _, entry := range m.File.list(s.Key) {
		ports, err := parsePorts(entry)
		if err == nil {
			m.merged.Ports = append(m.merged.Ports, ports...)
			err = m.validateAlone(s)
		}
		if err != nil {
			return errorAt(fmt.Errorf(`cannot publish %.80q: %w; write "8000", "8001:8000" or "0.0.0.0:8000:8000"`, entry, err), s.Key, entry)
		}
	}
	return nil
}

// takeHide starts the patterns at the project's root.
func (m *merger) takeHide(s Setting) error {
	patterns := m.File.list(s.Key)
	if len(patterns) == 0 || m.overridden(s) {
		return nil
	}
	root := files.RealPath(m.File.dir)
	under := map[string][]string{}
	maps.Copy(under, m.merged.HideUnder)
	under[root] = slices.Concat(patterns, under[root])
	m.merged.HideUnder = under
	return errorAt(runtime.Spec{Hide: patterns}.Validate(), s.Key)
}

func (m *merger) takeEnvFile(s Setting) error {
	if !m.overridden(s) {
		m.merged.Host.ProjectDir, m.merged.Host.ProjectEnvFile = m.File.dir, m.File.Text(s.Key)
	}
	return nil
}

// takeExpendable puts the flag's patterns last, where they win. The file's start at the
// project's root, and would match other files in any other folder.
func (m *merger) takeExpendable(s Setting) error {
	patterns := m.File.list(s.Key)
	if len(patterns) > 0 && !m.overridden(s) && slices.Equal(m.Folders, []string{files.RealPath(m.File.dir)}) {
		m.merged.Expendable = slices.Concat(patterns, m.merged.Expendable)
	}
	return errorAt(runtime.Spec{Expendable: patterns}.Validate(), s.Key)
}

// takeMounts takes the real paths that were approved.
func (m *merger) takeMounts(s Setting) error {
	if m.overridden(s) {
		return nil
	}
	for i, mount := range m.File.mounts {
		m.merged.Mounts = append(slices.Clip(m.merged.Mounts), mount)
		if err := m.validateAlone(s); err != nil {
			return errorAt(err, s.Key, m.File.list(s.Key)[i])
		}
	}
	return nil
}

func (m *merger) takeServices(s Setting) error {
	if m.Services == nil || m.overridden(s) {
		return nil
	}
	services, err := m.Services()
	m.merged.Services = maps.Clone(services)
	return err
}

// takeSetup takes the steps that lie in the box's folders, which need not be the project's root.
func (m *merger) takeSetup(s Setting) error {
	if m.overridden(s) || len(m.Setup) == 0 {
		return nil
	}
	root := files.RealPath(m.File.dir)
	for _, step := range m.Setup {
		at := filepath.Join(root, step.Dir)
		if len(m.Folders) > 1 {
			// Clones may lie in one another, and the innermost has the files.
			for _, folder := range m.Folders {
				if files.Within(folder, at) && len(folder) > len(step.Repo) {
					step.Repo = folder
				}
			}
		}
		if dir, err := filepath.Rel(cmp.Or(step.Repo, cmp.Or(m.Folders...), root), at); err == nil && filepath.IsLocal(dir) {
			step.Dir = dir
			m.merged.Setup = append(m.merged.Setup, step)
		}
	}
	return nil
}
