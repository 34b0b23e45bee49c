package sandbox

import (
	"os"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// prepareMounts matters because the engine resolves each path again at every start.
// Another box that mounts the parent folder could have swapped one for a symlink.
func (s *Sandboxes) prepareMounts(box *Sandbox, p *plan.Plan) error {
	folders := p.Workspace.Folders
	for i, m := range folders {
		if _, err := os.Lstat(m.Source); err != nil {
			what := m.Target
			if i < len(box.Repos) {
				what = "the repository " + box.Repos[i].Name
			}
			return cannotMount(what, err)
		}
		if err := checkUnlinked(m.Source); err != nil {
			return err
		}
	}
	if err := s.guardStart(box, p.Workspace); err != nil {
		return err
	}
	// The same applies to what is mounted from inside those folders, such as the folder of a hidden file.
	for _, inner := range p.Box.Mounts {
		if inner.Volume {
			if err := workspace.MakeMountPoint(folders, inner.Target); err != nil {
				return err
			}
			continue
		}
		if !folders.Contain(inner.Source) {
			continue
		}
		if err := checkUnlinked(inner.Source); err != nil {
			return err
		}
		// Some engines would create a root-owned folder in its place.
		if _, err := os.Lstat(inner.Source); err != nil {
			return cannotMount(inner.Target, err)
		}
	}
	return nil
}

func checkUnlinked(path string) error {
	if now := files.RealPath(path); now != path {
		return fault.Invalid("%s has become a symlink since the sandbox was created, and leads to %s; put it back, or destroy the sandbox and create it again", path, now)
	}
	return nil
}

func cannotMount(what string, cause error) error {
	return fault.Of(fault.ErrNotFound, "cannot mount %s; put it back, or destroy the sandbox and create it again (%w)", what, cause)
}
