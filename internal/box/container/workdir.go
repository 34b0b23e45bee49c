package container

import (
	"path"
	"path/filepath"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// enterScript makes the folder as the box's user. The engine would make it root's.
const enterScript = `mkdir -p -- "$1" && cd -- "$1" && shift && exec "$@"; exit 125`

// CurrentFolderIn returns the current folder relative to a workspace, or "" if it is not below that.
func CurrentFolderIn(workspace string) string {
	if here := files.RealPath("."); files.Below(workspace, here) {
		return here[len(workspace)+1:]
	}
	return ""
}

// startIn makes the command of a run start in its folder.
func (b *Blueprint) startIn(workspace string, opts RunOptions) error {
	dir := opts.Dir
	if dir == "" && opts.Workspace == "" {
		dir = CurrentFolderIn(workspace)
	}
	target := path.Join(contract.Workspace, dir)
	switch {
	case dir != "" && !filepath.IsLocal(dir):
		return fault.Invalid("cannot start in %q: RunOptions.Dir takes a folder inside the workspace, relative to that", dir)
	case target == contract.Workspace:
	case opts.Clone != "" || b.isPrivate(target) || b.hides(target):
		// These need not have all of the host's folders.
		command := opts.Command
		if len(command) == 0 {
			command = []string{b.Agent.Command}
		}
		b.Config.Cmd = Shell(enterScript, append([]string{target, contract.Entrypoint}, command...)...)
	default:
		if _, err := ResolveFolder(filepath.Join(workspace, dir)); err != nil {
			return err
		}
		b.Config.WorkingDir = target
	}
	return nil
}
