package runtime

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
)

func (p *planner) workspace() plan.Workspace {
	files := p.facts.Files
	return plan.Workspace{
		Folders: files.Folders, Private: files.Private, Hidden: files.Hidden, Covers: p.covers(), Hide: files.Hide,
		Git: p.facts.Git, WritableGit: p.spec.WritableGit, Expendable: p.spec.Expendable,
	}
}

func (p *planner) covers() (covers []mounts.Mount) {
	for _, c := range p.facts.Files.Covers {
		covers = append(covers, mounts.Mount{Source: c.Source, Target: p.facts.Files.Folders.InBox(c.Path), ReadOnly: true, Dir: c.Dir})
	}
	return covers
}

// binds returns the host's folders, and on top of them all that protects their files.
func (p *planner) binds() ([]mounts.Mount, error) {
	if p.req.Clone != "" || p.req.Kind == plan.Pod {
		for _, m := range p.spec.Mounts {
			p.warnf("%s is not mounted at %s, since a box with a private clone gets no folder of the host", m.Source, m.Target)
		}
	}
	files := p.facts.Files
	wanted := slices.Clone(files.Folders)
	for _, path := range files.ReadOnly {
		wanted = append(wanted, files.Folders.Protect(path)...)
	}
	for _, cover := range files.Covers {
		// The next run reads an env file at this path, which must not be one of the box's.
		// The price is that nothing can be renamed into those folders.
		if slices.Contains(files.Hide.Files, cover.Origin) {
			wanted = append(wanted, files.Folders.Pins(cover.Path)...)
		}
	}
	wanted = slices.Concat(wanted, p.facts.Git)
	// The guard may add the git folder of a linked worktree.
	reachable := slices.Concat(files.Folders, gitguard.Shared(p.facts.Git))
	for _, path := range p.facts.Unkept {
		if err := hide.CheckMountable(path); err != nil {
			return nil, err
		}
		if reachable.Contain(path) && !reachable.IsRoot(path) {
			wanted = append(wanted, reachable.Protect(path)...)
		}
	}
	// A mount inside a hidden or private folder would show the host's file there again.
	wanted = slices.DeleteFunc(wanted, func(m mounts.Mount) bool { return files.Replaces(m.Target) })
	covers := slices.DeleteFunc(p.covers(), func(m mounts.Mount) bool { return mounts.Under(files.Private, m.Target) })
	// The view is not merged, or a submodule's git folder inside it would become read-only.
	return slices.Concat(p.facts.GitView, mounts.Merge(append(wanted, covers...))), nil
}

// volumes returns the box's own storage, and the variables that describe it.
func (p *planner) volumes() (volumes []mounts.Mount, env []string) {
	volume := func(name, target string) {
		volumes = append(volumes, mounts.Mount{Volume: true, Source: name, Target: target})
	}
	var prefix, state string
	switch p.req.Kind {
	case plan.Run:
		prefix = plan.StateVolume(p.facts.Owner, p.facts.User.UID)
		state = prefix
		volume(state, contract.State)
	case plan.Sandbox:
		// Volumes with no name are made and, on a failure, removed with the container, so that creating
		// is a single step that cannot be left half done. Those that are mounted twice, or filled before, need names.
		prefix = plan.SandboxPrefix + p.req.SandboxID
		if p.facts.Home.Kept || p.facts.Warm {
			state = plan.SandboxState(p.req.SandboxID)
		}
		volume(state, contract.State)
		volume("", contract.Workspace)
	case plan.Pod:
		prefix, state = plan.ExportedState, plan.ExportedState
		volume(plan.ExportedWorkspace, contract.Workspace)
		volume(state, contract.State)
	case plan.Editor:
		prefix, state = plan.ExportedState, plan.ExportedState
		volume(state, contract.State)
	}
	home, env := p.home(state)
	volumes = append(volumes, home...)
	private := p.facts.Files.Volumes()
	for slot, target := range private {
		// A new volume takes the mode of the image's folder under it, and nothing in the box
		// can change that. So each is also mounted on a slot, which any uid may write to.
		onSlot := mounts.Mount{Volume: true, Source: prefix + plan.PrivateSuffix(target), Target: fmt.Sprint(contract.PrivateSlots, "/", slot)}
		if p.req.Kind == plan.Pod {
			// A claim for each would cost a disk for each.
			onSlot.Source, onSlot.Folder = state, strings.TrimPrefix(plan.PrivateSuffix(target), "-")
		}
		inPlace := onSlot
		inPlace.Target, inPlace.NoCopy = p.facts.Home.MountPoint(target), true
		volumes = append(volumes, onSlot, inPlace)
	}
	if len(private) > 0 {
		env = append(env, contract.EnvPrivate+"="+strings.Join(private, ":"))
	}
	if len(p.facts.Venvs) > 0 {
		env = append(env, contract.EnvVenvs+"="+strings.Join(p.facts.Venvs, ":"))
	}
	login, loginEnv := p.sharedLogin()
	return slices.Concat(volumes, login, p.facts.Clones), append(env, loginEnv...)
}

// tmp gives a box with Java the /tmp that systemd gives a host: up to half of its memory. Java
// ignores TMPDIR, and each variable that would tell it makes every start print a line.
func (p *planner) tmp() map[string]string {
	if !slices.Contains(p.facts.Image.Toolchains, contract.JavaToolchain) {
		return nil
	}
	return tmpOf(max(smallTmp, p.spec.Limits.WithDefaults().Memory/2))
}

// files returns those of the box, and the content of each.
func (p *planner) files() (files []plan.File, contents map[string][]byte) {
	contents = map[string][]byte{}
	add := func(file plan.File, content []byte) {
		if len(content) > 0 {
			files, contents[file.Name] = append(files, file), content
		}
	}
	add(plan.File{Name: "certificates", Target: contract.HostCertificates}, p.spec.Certificates)
	zone := plan.File{Name: "time-zone", Target: path.Join(contract.TimeZones, p.spec.Env["TZ"])}
	if p.req.Kind == plan.Pod {
		// A Pod's mounts cannot be changed, so this one is the same for every zone, and for none.
		zone.Target = path.Join(contract.TimeZones, contract.HostZone)
		files, contents[zone.Name] = append(files, zone), p.spec.TimeZone
	} else {
		add(zone, p.spec.TimeZone)
	}
	p.registryFiles(add)
	return p.personalFiles(files, contents), contents
}
