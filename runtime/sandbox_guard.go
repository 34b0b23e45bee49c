package runtime

import (
	"encoding/json"
	"fmt"
	"path"

	"boxbuild/internal/gitguard"
)

// labelSandboxGuard lists the git guard's mounts. A container's mounts are
// fixed when it is made, so each start needs to know them. A sandbox with
// Spec.WritableGit has no such label.
const labelSandboxGuard = "boxbuild.sandbox.guard"

func (s *Sandboxes) beginGuard(box *Sandbox, opts gitguard.Options) (*gitguard.Guard, error) {
	opts.ID, opts.State = box.ID, s.engine.stateDir
	for _, repo := range box.Repos {
		opts.Folders = append(opts.Folders, gitguard.Folder{Host: repo.Path, Box: path.Join(workspacePath, repo.Name)})
	}
	guard, err := gitguard.Begin(opts)
	if err != nil {
		return nil, fmt.Errorf("%w (a sandbox created with --writable-git has no guard)", err)
	}
	for _, note := range guard.Notes {
		s.engine.warn("%s", note)
	}
	return guard, nil
}

// guardCreate adds the guard's mounts, whose sources exist until done is called.
func (s *Sandboxes) guardCreate(box *Sandbox, b *blueprint) (done func(), err error) {
	if b.Spec.WritableGit || len(box.Repos) == 0 {
		return func() {}, nil
	}
	guard, err := s.beginGuard(box, gitguard.Options{})
	if err != nil {
		return nil, err
	}
	b.mountGuard(guard)
	mounts, _ := json.Marshal(append([]gitguard.Mount{}, guard.Mounts...)) // strings and booleans
	b.Config.Labels[labelSandboxGuard] = string(mounts)
	// Nothing has run, so no change is this sandbox's.
	return func() { _, _ = guard.End() }, nil
}

// guardStart notes what the repositories hold before the box can change it.
func (s *Sandboxes) guardStart(box *Sandbox, labels map[string]string) error {
	mounts, guarded := labels[labelSandboxGuard]
	if !guarded {
		return nil
	}
	opts := gitguard.Options{Detached: true, Mounted: []gitguard.Mount{}}
	if err := json.Unmarshal([]byte(mounts), &opts.Mounted); err != nil {
		return fmt.Errorf("read the label %s of container %s: %w", labelSandboxGuard, box.ContainerName, err)
	}
	_, err := s.beginGuard(box, opts)
	return err
}

// guardEnd names what changed since the first start after the last report. It
// does so once, so it is left to Stop and Destroy, whose caller expects it, even
// when the sandbox ended by itself long before.
func (s *Sandboxes) guardEnd(box *Sandbox) {
	changes, err := gitguard.End(s.engine.stateDir, box.ID)
	if report := gitguard.Report(changes); report != "" {
		s.engine.warn("sandbox %q: %s", box.WorkspaceID, report)
	}
	if err != nil {
		s.engine.warn("sandbox %q: %v", box.WorkspaceID, err)
	}
}
