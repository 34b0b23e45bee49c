package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
)

// A container's mounts are fixed when it is made, so each start needs to know them.
const (
	// labelSandboxGuard lists the git guard's mounts. A sandbox with
	// Spec.WritableGit has labelSandboxWritableGit in its place.
	labelSandboxGuard       = "boxbuild.sandbox.guard"
	labelSandboxWritableGit = "boxbuild.sandbox.writable-git"
	// labelSandboxHidden lists the hidden files, by their paths in the box.
	labelSandboxHidden = "boxbuild.sandbox.hidden"
	// labelSandboxMounts lists the mounted folders, where there are more than the repositories.
	labelSandboxMounts = "boxbuild.sandbox.mounts"
)

// guardCreate adds the guard's mounts, whose sources exist until done is called.
func (s *Sandboxes) guardCreate(box *Sandbox, b *container.Blueprint) (done func(), err error) {
	// Strings and booleans always encode.
	if len(b.Spec.Mounts) > 0 {
		mounts, _ := json.Marshal(b.Mounts)
		b.Config.Labels[labelSandboxMounts] = string(mounts)
	}
	folders := container.Writable(b.Mounts)
	if len(folders) == 0 {
		return func() {}, nil
	}
	guard, err := s.engine.BeginGuard(gitguard.Options{ID: box.ID, Folders: folders, Hidden: b.Hidden, Writable: b.Spec.WritableGit})
	if err != nil {
		return nil, err
	}
	b.MountGuard(guard)
	label := labelSandboxGuard
	if b.Spec.WritableGit {
		label = labelSandboxWritableGit
	}
	mounts, _ := json.Marshal(append([]gitguard.Mount{}, guard.Mounts...))
	hidden, _ := json.Marshal(b.Hidden)
	b.Config.Labels[label], b.Config.Labels[labelSandboxHidden] = string(mounts), string(hidden)
	// Nothing has run, so no change is this sandbox's.
	return func() { _, _ = guard.End() }, nil
}

// mountsOf returns the host's folders that a sandbox was created with.
func mountsOf(box *Sandbox, labels map[string]string) (mounts []container.Mount, err error) {
	if label := labels[labelSandboxMounts]; label != "" {
		if err := json.Unmarshal([]byte(label), &mounts); err != nil {
			return nil, fmt.Errorf("read the label %s on container %s: %w", labelSandboxMounts, box.ContainerName, err)
		}
		return mounts, nil
	}
	for _, f := range box.folders() {
		mounts = append(mounts, container.Mount{Source: f.Host, Target: f.Box})
	}
	return mounts, nil
}

// guardStart notes what the repositories hold before the box can change it.
func (s *Sandboxes) guardStart(box *Sandbox, folders []container.Folder, labels map[string]string) error {
	mounts := cmp.Or(labels[labelSandboxGuard], labels[labelSandboxWritableGit])
	if mounts == "" {
		return nil
	}
	opts := gitguard.Options{ID: box.ID, Folders: folders, Detached: true, Writable: labels[labelSandboxGuard] == "", Mounted: []gitguard.Mount{}}
	if err := cmp.Or(
		json.Unmarshal([]byte(mounts), &opts.Mounted),
		json.Unmarshal([]byte(cmp.Or(labels[labelSandboxHidden], "[]")), &opts.Hidden),
	); err != nil {
		return fmt.Errorf("read the git guard's labels on container %s: %w", box.ContainerName, err)
	}
	_, err := s.engine.BeginGuard(opts)
	return err
}

// guardEnd names what changed since the first start after the last report. It
// does so once, so it is left to Stop and Destroy, whose caller expects it, even
// when the sandbox ended by itself long before.
func (s *Sandboxes) guardEnd(box *Sandbox) {
	s.engine.EndGuard(box.running().Name+": ", box.ID, func() ([]gitguard.Change, error) { return gitguard.End(s.engine.StateDir, box.ID) })
}
