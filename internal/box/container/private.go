package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/venv"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

const maxPrivatePath = 1024

// plainPath can stand in a list with colons, and in the engine's JSON.
func plainPath(name string) bool {
	return len(name) <= maxPrivatePath && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == ':' || unicode.IsControl(r) })
}

func validatePrivate(paths []string) error {
	if len(paths) > contract.MaxPrivate {
		return tooManyPrivate()
	}
	for _, given := range paths {
		name, inHome := strings.CutPrefix(given, "~/")
		parts := strings.Split(name, "/")
		switch {
		case !plainPath(name) || path.IsAbs(name) || path.Clean(name) == "." || slices.Contains(parts, "..") || strings.HasPrefix(name, "~"):
			return fault.Invalid(`%.200q cannot be private: name a folder inside the workspace or the home folder, such as "node_modules" or "~/.cargo", with no ".." or ":"`, given)
		case strings.ContainsAny(name, "*?"):
			return fault.Invalid("%.200q cannot be private: name each folder, with no pattern", given)
		case slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, ".git") }):
			return fault.Invalid("%.200q cannot be private: the box shares git's folder with the host", given)
		case inHome && slices.ContainsFunc([]string{agent.Default.Config, contract.UserBin}, func(used string) bool {
			target := path.Join(contract.Home, name)
			return files.Nested(target, used) && !inState(target)
		}):
			return fault.Invalid("%.200q cannot be private, since the box uses it; name one tool's folder, such as ~/.config/gh", given)
		}
	}
	return nil
}

func tooManyPrivate() error {
	return fault.Invalid("more than %d folders would be private, the host's venvs included; name fewer, or the folders that hold them", contract.MaxPrivate)
}

func inState(target string) bool {
	return slices.ContainsFunc(contract.HomeInState, func(dir string) bool { return files.Within(dir, target) })
}

// planPrivate chooses the folders that the box has its own of: the spec's, the agent's, and
// the venvs that the host made. It comes before the other mounts, which keep out of them.
func (b *Blueprint) planPrivate(main []Folder) error {
	var targets []string
	for _, given := range slices.Concat(b.Spec.Private, b.Agent.State) {
		if name, inHome := strings.CutPrefix(given, "~/"); inHome {
			target := path.Join(contract.Home, name)
			if i := slices.IndexFunc(b.Mounts, func(m Mount) bool { return files.Nested(m.Target, target) }); i >= 0 {
				return fault.Invalid("%s cannot be private, since %s is mounted at %s; keep one of the two", given, b.Mounts[i].Source, b.Mounts[i].Target)
			} else if !inState(target) {
				targets = append(targets, target)
			}
			continue
		}
		for _, f := range main {
			targets = append(targets, path.Join(f.Target, given))
		}
	}
	for _, dir := range b.Spec.projects.private {
		for _, m := range b.Mounts {
			if files.Below(m.Source, dir) {
				targets = append(targets, m.inBox(dir))
			}
		}
	}
	for _, f := range main {
		root, err := os.OpenRoot(f.Source)
		if err != nil {
			continue // The box's user may be able to read what this one cannot.
		}
		for _, name := range slices.DeleteFunc(venv.FindOfHost(root), func(name string) bool { return !plainPath(name) }) {
			if !venv.NamedAsOne(name) {
				// A box can plant that file in any folder.
				b.warnf("%s has a pyvenv.cfg, so it counts as the host's venv and the box gets a folder of its own there; if it is none, delete that file", name)
			}
			targets = append(targets, path.Join(f.Target, name))
		}
		_ = root.Close()
	}
	slices.Sort(targets) // A folder comes before what is in it.
	for _, target := range targets {
		if !b.isPrivate(target) {
			b.private = append(b.private, target)
		}
	}
	if len(b.private) > contract.MaxPrivate {
		return tooManyPrivate()
	}
	for _, target := range b.private {
		if err := MakeMountPoint(b.Mounts, target); err != nil {
			return err
		}
	}
	return nil
}

func (b *Blueprint) isPrivate(target string) bool {
	return slices.ContainsFunc(b.private, func(private string) bool { return files.Within(private, target) })
}

// MakeMountPoint makes the folder under target, if that is in one of the host's,
// for the owner of the folder above. The engine would make it root's.
func MakeMountPoint(mounts []Mount, target string) error {
	for _, m := range mounts {
		if name, inside := strings.CutPrefix(target, m.Target+"/"); inside {
			if err := makeFolders(m.Source, name); err != nil {
				return fault.Invalid("%s cannot be private: %w", path.Join(m.Source, name), err)
			}
		}
	}
	return nil
}

func makeFolders(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	above := "."
	for part := range strings.SplitSeq(name, "/") {
		here := path.Join(above, part)
		if err := root.Mkdir(here, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		} else if parent, statErr := root.Stat(above); err == nil && statErr == nil && os.Geteuid() == 0 {
			owner := parent.Sys().(*syscall.Stat_t)
			if err := root.Lchown(here, int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
		if info, err := root.Lstat(here); err != nil {
			return err
		} else if !info.IsDir() {
			return fmt.Errorf("%s is a symlink or a file; remove it, or name the real folder", here)
		}
		above = here
	}
	return nil
}

// MountPrivate gives each private folder a volume whose name starts with prefix,
// and returns the names.
//
// A new volume takes the mode of the image's folder under it, and nothing in the
// box can change that. So each is also mounted on a slot, which any uid may write to.
func (b *Blueprint) MountPrivate(prefix string, labels map[string]string) (volumes []string) {
	shown := slices.DeleteFunc(slices.Clone(b.private), b.hides)
	for slot, target := range shown {
		name := prefix + privateSuffix(target)
		b.Host.Mounts = append(b.Host.Mounts,
			mount.Mount{Type: mount.TypeVolume, Source: name, Target: fmt.Sprint(contract.PrivateSlots, "/", slot), VolumeOptions: &mount.VolumeOptions{Labels: maps.Clone(labels)}},
			mount.Mount{Type: mount.TypeVolume, Source: name, Target: target, VolumeOptions: &mount.VolumeOptions{Labels: maps.Clone(labels), NoCopy: true}})
		volumes = append(volumes, name)
	}
	if len(shown) > 0 {
		b.Config.Env = append(b.Config.Env, contract.EnvPrivate+"="+strings.Join(shown, ":"))
	}
	return volumes
}

func privateSuffix(target string) string { return "-private-" + ShortHash(target) }

// PrivateVolumes names the [Engine.StateVolumes] of one private folder of the workspace.
func (e *Engine) PrivateVolumes(ctx context.Context, workspace, name string) ([]string, error) {
	owner, err := e.OwnerOf(workspace)
	if err != nil {
		return nil, err
	}
	volumes, err := e.StateVolumes(ctx, workspace)
	suffix := privateSuffix(path.Join(contract.Workspace, name))
	return slices.DeleteFunc(volumes, func(volume string) bool {
		return !strings.HasPrefix(volume, volumePrefix(owner)) || !strings.HasSuffix(volume, suffix)
	}), err
}

// RemovePrivate removes a folder's [Engine.PrivateVolumes].
func (e *Engine) RemovePrivate(ctx context.Context, workspace, name string) error {
	e.ReapOrphans(ctx)
	volumes, err := e.PrivateVolumes(ctx, workspace, name)
	if err != nil {
		return err
	}
	return e.removeVolumes(ctx, workspace, volumes)
}
