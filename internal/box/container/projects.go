package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/rules"
	"boxbuild/internal/project/trust"
)

// projects is what a spec knows of the projects in its box.
type projects struct {
	// obeyed is the real path of the file whose settings the spec has, if any.
	obeyed string
	// chosen has what the user asked for, which wins over a project. Nil stands for the spec itself.
	chosen *Spec
	// cloned are the folders of which the box gets a private clone.
	cloned []string

	// applied are the folders whose projects have restricted the spec.
	applied []string
	// walks found them.
	walks listing.Source
	// private are real folders of the host that projects keep from the box.
	private []string
	notes   []string
}

// ObeyProject says that spec has the settings of the project whose file is at path, and
// that of those, only the ones in chosen come from the user. An empty path stands for no project.
func ObeyProject(spec *Spec, path string, chosen Spec) {
	if path != "" {
		spec.projects.obeyed, spec.projects.chosen = files.RealFolder(path), &chosen
	}
}

// Restrict returns a valid spec with the restrictions of every project that its mounts or
// these real folders hold or are part of. [Engine.Blueprint] does so for each box; a caller
// that needs the result earlier spares it the work. state is the engine's StateDir.
func Restrict(state string, spec Spec, main []string, cloned bool) (Spec, error) {
	folders := slices.Clone(main)
	for _, m := range spec.Mounts {
		if cloned {
			break
		}
		source, err := ResolveFolder(m.Source)
		if err != nil {
			return spec, err
		}
		folders = append(folders, source)
	}
	if slices.Equal(folders, spec.projects.applied) {
		return spec, nil
	}
	spec.projects.walks = sharedWalks(state)
	all, err := rules.For(spec.projects.walks, folders, spec.projects.obeyed)
	if err != nil {
		return spec, fault.Invalid("%w", err)
	}
	r := restriction{Spec: spec, chosen: *cmp.Or(spec.projects.chosen, &spec), folders: folders, cloned: cloned}
	r.projects.applied, r.projects.chosen, r.HideUnder = folders, new(r.chosen), map[string][]string{}
	for dir, patterns := range spec.HideUnder {
		r.HideUnder[files.RealPath(dir)] = patterns
	}
	r.extendObeyed()
	// The strictest network comes first, since a box with none has no provider to disagree on.
	slices.SortStableFunc(all, func(a, b rules.Rules) int { return rules.CompareNetworks(a.Network, b.Network) })
	for _, project := range all {
		if err := r.apply(project); err != nil {
			return spec, fault.Invalid("the box would hold files of the project %s: %w", project.File, err)
		}
	}
	return r.Spec, nil
}

// A restriction is a spec on its way through the rules of its projects.
type restriction struct {
	Spec
	chosen  Spec
	folders []string
	cloned  bool
	// changes names what the current project has changed.
	changes []string
}

// extendObeyed makes the obeyed project's patterns hold in the folders outside its own too,
// and its private folders where the box has more or less than its root.
func (r *restriction) extendObeyed() {
	if r.projects.obeyed == "" {
		return
	}
	dir := filepath.Dir(r.projects.obeyed)
	for _, folder := range r.folders {
		if !files.Within(dir, folder) {
			r.hide(folder, r.HideUnder[dir])
		}
	}
	if !slices.Contains(r.folders, dir) {
		r.keepPrivate(dir, r.Private)
	}
}

func (r *restriction) apply(project rules.Rules) error {
	r.changes = nil
	dir := filepath.Dir(project.File)
	if err := validatePrivate(project.Private); err != nil {
		return err
	}
	r.hide(dir, project.Hide)
	r.keepPrivate(dir, project.Private)
	if r.cloned {
		// The review of a clone points out changes to these.
		r.ReadOnly = append(slices.Clip(r.ReadOnly), project.File, trust.LockPath(project.File))
	}
	r.closeNetwork(project)
	r.lowerLimits(project)
	if err := cmp.Or(r.takeProvider(project), r.takeRuntime(project)); err != nil {
		return err
	}
	if err := r.Validate(); err != nil || len(r.changes) == 0 {
		return err
	}
	note := fmt.Sprintf("%s restricts this box: %s. A flag, such as Network.Mode=open, wins over that", project.File, strings.Join(r.changes, ", "))
	if project.Outdated {
		note += "; the file has changed since, which counts after " + trustCommand(project)
	}
	r.projects.notes = append(slices.Clip(r.projects.notes), note)
	return nil
}

func trustCommand(project rules.Rules) string { return "'boxbuild trust --file " + project.File + "'" }

// hide lets no list's exceptions undo another list for the same folder.
func (r *restriction) hide(dir string, patterns []string) {
	if earlier := r.HideUnder[dir]; len(earlier) > 0 {
		r.HideUnder[dir] = slices.Concat(earlier, rules.WithoutExceptions(patterns))
	} else if len(patterns) > 0 {
		r.HideUnder[dir] = patterns
	}
}

// keepPrivate takes only the folders that exist, so that it makes none in another project.
func (r *restriction) keepPrivate(dir string, names []string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || !info.IsDir() || files.RealPath(path) != path || strings.HasPrefix(name, "~/") {
			continue
		}
		for _, folder := range r.folders {
			switch inside, ok := strings.CutPrefix(path, folder+"/"); {
			case !ok || !plainPath(inside):
			case r.cloned:
				r.Private = append(slices.Clip(r.Private), inside)
			default:
				r.projects.private = append(slices.Clip(r.projects.private), path)
			}
		}
	}
}

func (r *restriction) closeNetwork(project rules.Rules) {
	n := &r.Network
	switch order := rules.CompareNetworks(project.Network, string(n.Mode)); {
	case r.chosen.Network.Mode != "":
	case order < 0:
		n.Mode, n.Allow, n.Join = NetworkMode(project.Network), nil, r.chosen.Network.Join
		r.changes = append(r.changes, "network "+project.Network)
		if n.Mode == NetworkNone {
			r.Ports = r.chosen.Ports
		} else if project.Approved {
			n.Allow = project.Allow
		} else if len(project.Allow) > 0 {
			// The gateway can reach what an open box cannot, such as the host's loopback.
			r.changes = append(r.changes, "none of its allowed hosts before "+trustCommand(project))
		}
	case order == 0 && n.Mode == NetworkAllowlist:
		if allow := rules.Common(n.Allow, slices.Concat(project.Allow, r.chosen.Network.Allow)); len(allow) < len(n.Allow) {
			n.Allow, r.changes = allow, append(r.changes, "only the hosts that it allows too")
		}
	}
}

func (r *restriction) lowerLimits(project rules.Rules) {
	now, chosen := r.Limits.WithDefaults(), r.chosen.Limits
	if lower(&r.Limits.Memory, now.Memory, chosen.Memory, int64(project.Memory)) {
		r.changes = append(r.changes, "memory "+units.BytesSize(float64(project.Memory)))
	}
	if lower(&r.Limits.CPUs, now.CPUs, chosen.CPUs, project.CPUs) {
		r.changes = append(r.changes, fmt.Sprint("cpus ", project.CPUs))
	}
	if lower(&r.Limits.Pids, now.Pids, chosen.Pids, project.Pids) {
		r.changes = append(r.changes, fmt.Sprint("pids ", project.Pids))
	}
	if lower(&r.Network.MaxTokens, r.Network.MaxTokens, r.chosen.Network.MaxTokens, project.MaxTokens) {
		r.changes = append(r.changes, fmt.Sprint("max-tokens ", project.MaxTokens))
	}
}

func lower[T int64 | float64](field *T, now, chosen, limit T) bool {
	if chosen != 0 || rules.Lower(now, limit) == now {
		return false
	}
	*field = limit
	return true
}

// takeProvider keeps a project's code from any provider but its own.
func (r *restriction) takeProvider(project rules.Rules) error {
	n, chosen, want := &r.Network, r.chosen.Network, project.Model
	switch {
	case want.Provider+want.ProviderURL == "", n.Mode == NetworkNone, n.Provider == want.Provider && n.ProviderURL == want.ProviderURL:
		return nil
	case chosen.ProviderURL != "", chosen.Provider != "" && chosen.Provider != want.Provider:
		return nil
	case n.ProviderURL != "" || n.Provider != "" && n.Provider != want.Provider:
		return errors.New("it names another model provider than this box's; choose with Network.Provider and Network.ProviderURL, or mount the projects apart")
	case !project.Approved:
		return fmt.Errorf("it names a model provider, and is not approved; check it and run %s, or choose with Network.Provider", trustCommand(project))
	}
	n.Provider, n.ProviderURL, n.ProviderHeader = want.Provider, want.ProviderURL, cmp.Or(chosen.ProviderHeader, want.ProviderHeader)
	r.changes = append(r.changes, "its model provider")
	return nil
}

func (r *restriction) takeRuntime(project rules.Rules) error {
	switch {
	case project.Runtime == "" || project.Runtime == r.Runtime || r.chosen.Runtime != "":
		return nil
	case r.Runtime != "":
		return fmt.Errorf("it names the runtime %.40q, and this box has %s; choose with Spec.Runtime, or mount the projects apart", project.Runtime, r.Runtime)
	case !project.Approved:
		return fmt.Errorf("it names the runtime %.40q, and is not approved; check it and run %s, or choose with Spec.Runtime", project.Runtime, trustCommand(project))
	}
	r.Runtime, r.changes = project.Runtime, append(r.changes, "runtime "+project.Runtime)
	return nil
}
