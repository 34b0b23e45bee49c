package project

import (
	"cmp"
	"context"
	"slices"

	"boxbuild/internal/box/workspace"
	"boxbuild/internal/files"
	"boxbuild/internal/personal"
	"boxbuild/internal/settings"
	"boxbuild/runtime"
)

// Overrides are to the file what the command's flags are. The zero value changes nothing.
type Overrides struct {
	// Spec has the fields that win over the file, and over the restrictions of other projects in
	// the box: those that are not zero. Lists add to the file's, but Ports, Services and Setup replace them.
	Spec runtime.Spec
	// Host has variables and env files for the box. [Project.Spec] fills in its folders.
	Host runtime.HostOptions
	// Ignore names fields that take nothing from the file or a variable even though they are zero
	// above, such as "Spec.Ports", "Spec.Setup" or "Limits.CPUs".
	Ignore []string
	// Variables also takes the command's variables for [run], such as BOXBUILD_MEMORY. They win
	// over the file, and Spec wins over them.
	Variables bool
	// Personal also takes the user's own $XDG_CONFIG_HOME/boxbuild/config.toml, as the command does. The project's
	// file wins over it. It can admit hosts, run commands on this machine and copy files into the box,
	// so no program gets it without asking.
	Personal bool
}

// SpecOptions describe the box that a spec is for. The zero value is a run on the project's workspace.
type SpecOptions struct {
	// Overrides win over the file.
	Overrides Overrides
	// Folders are what the box gets in place of [Project.Workspace], such as a sandbox's
	// repositories. The box has the git identity that applies in the first.
	Folders []string
	// NoFolders says that the box gets none, as a sandbox with no repository.
	NoFolders bool
	// Clone must be set if the box gets private clones of its folders.
	Clone bool
}

// Spec returns all that the project's box is given but its image, which [Project.Build] adds: the
// [Project.Settings], the restrictions of other projects in its folders, and what
// [runtime.AddHostSettings] takes from this machine.
func (p *Project) Spec(ctx context.Context, opts SpecOptions) (runtime.Spec, error) {
	folders, err := p.realFolders(opts)
	if err != nil {
		return runtime.Spec{}, err
	}
	merged, chosen, err := p.merge(opts.Overrides, folders)
	if err != nil {
		return runtime.Spec{}, err
	}
	spec, host := merged.Spec, merged.Host
	if opts.NoFolders {
		spec.Setup = chosen.Setup
	}
	if p.file != nil && opts.Clone {
		// The review of a clone points out changes to these.
		spec.ReadOnly = slices.Concat(spec.ReadOnly, p.file.Paths())
	}
	if path := personal.Path(); opts.Clone && personal.CheckUnwritable(path, folders) != nil {
		// A change to it in a dotfiles repository must stand out as well.
		spec.ReadOnly = append(slices.Clip(spec.ReadOnly), files.RealPath(path))
	}
	if p.obeyed != "" || spec.Personal {
		spec.Project = &runtime.Project{File: p.obeyed, Overrides: chosen, Personal: merged.FromPersonal()}
	}
	// The engine would do this too, but the host's settings depend on the resulting network and
	// provider. A caller can also connect to the engine during this walk of the folders.
	if spec, err = spec.Restrict(runtime.RestrictOptions{Folders: folders, Cloned: opts.Clone}); err != nil {
		return runtime.Spec{}, err
	}
	host.Workspace = cmp.Or(host.Workspace, cmp.Or(folders...))
	host.TrustEnvFiles = host.TrustEnvFiles || p.opts.Trust
	warnings, err := runtime.AddHostSettings(ctx, &spec, host)
	for _, warning := range warnings {
		p.opts.warn(warning)
	}
	return spec, err
}

func (p *Project) realFolders(opts SpecOptions) (folders []string, err error) {
	if opts.NoFolders {
		return nil, nil
	} else if len(opts.Folders) == 0 {
		dir, err := p.Workspace()
		return []string{dir}, err
	}
	for _, folder := range opts.Folders {
		// The engine reports one that cannot be mounted, and restricts the box for the list that it is given.
		if dir, err := workspace.Resolve(folder); err == nil {
			folders = append(folders, dir)
		}
	}
	return folders, nil
}

// Settings returns the file's [run], [secrets], [services] and [[setup]] with the overrides, checked. It looks at no
// folder and takes nothing from this machine, which suits an export to a cluster. To start a box
// here, use [Project.Spec].
func (p *Project) Settings(overrides Overrides) (runtime.Spec, error) {
	merged, _, err := p.merge(overrides, nil)
	return merged.Spec, err
}

func (p *Project) merge(o Overrides, folders []string) (merged settings.Values, chosen runtime.Spec, err error) {
	from := settings.Sources{
		Overrides: settings.Overrides{Values: settings.Values{Spec: o.Spec, Host: o.Host}, Ignore: o.Ignore},
		Variables: o.Variables, Services: p.services, Folders: folders,
	}
	if o.Personal {
		from.Overrides.Personal = true
		if from.Personal, err = p.personal(); err != nil {
			return merged, chosen, err
		}
	}
	if p.file == nil {
		return settings.Merge(from)
	}
	from.File, from.Secrets = p.file.Run, p.file.DeclaredSecrets()
	from.Setup = p.file.SetupSteps()
	merged, chosen, err = settings.Merge(from)
	merged.WritableHome = true
	return merged, chosen, p.file.AtRunKey(err)
}

// Setting returns what the file has for a key of [run] that is no list, unchecked, or else "".
func (p *Project) Setting(key string) string {
	if p.file == nil {
		return ""
	}
	return p.file.Run.Text(key)
}
