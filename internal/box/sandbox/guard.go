package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// A container's mounts are fixed when it is made, so each start needs to know them.
const (
	// labelSandboxGuard lists the git guard's mounts. A sandbox with
	// Spec.WritableGit has labelSandboxWritableGit in its place.
	labelSandboxGuard       = "boxbuild.sandbox.guard"
	labelSandboxWritableGit = "boxbuild.sandbox.writable-git"
	// labelSandboxHidden lists the hidden files, by their paths in the box.
	labelSandboxHidden = "boxbuild.sandbox.hidden"
	// labelSandboxHide has the rules for those that appear later.
	labelSandboxHide = "boxbuild.sandbox.hide"
	// labelSandboxExpendable has the patterns for what needs no checkpoint.
	labelSandboxExpendable = "boxbuild.sandbox.expendable"
	// labelSandboxMounts lists the mounted folders, where there are more than the repositories.
	labelSandboxMounts = "boxbuild.sandbox.mounts"
)

const hideVersion = 1

type storedRules struct {
	Version int `json:"v"`
	hide.Rules
}

// guardCreate adds the guard's mounts, whose sources exist until done is called.
func (s *Sandboxes) guardCreate(ctx context.Context, box *Sandbox, b *container.Blueprint) (done func(), err error) {
	// Strings and booleans always encode.
	if len(b.Spec.Mounts) > 0 {
		mounts, _ := json.Marshal(b.Mounts)
		b.Config.Labels[labelSandboxMounts] = string(mounts)
	}
	if len(b.Mounts) == 0 {
		return func() {}, nil
	}
	guard, err := s.engine.Guard(b, box.ID, "")
	if err != nil {
		return nil, err
	}
	// Nothing has run, so no change is this sandbox's.
	done = func() { _, _ = guard.End() }
	if err := s.engine.ProtectUnkept(ctx, b, guard); err != nil {
		done()
		return nil, err
	}
	expendable, _ := json.Marshal(b.Spec.Expendable)
	b.Config.Labels[labelSandboxExpendable] = string(expendable)
	label := labelSandboxGuard
	if b.Spec.WritableGit {
		label = labelSandboxWritableGit
	}
	mounts, _ := json.Marshal(append([]boxmounts.Mount{}, guard.Mounts...))
	hidden, _ := json.Marshal(b.Hidden)
	b.Config.Labels[label], b.Config.Labels[labelSandboxHidden] = string(mounts), string(hidden)
	rules, _ := json.Marshal(storedRules{hideVersion, b.HideRules()})
	b.Config.Labels[labelSandboxHide] = string(rules)
	return done, nil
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
		mounts = append(mounts, container.Mount{Source: f.Source, Target: f.Target})
	}
	return mounts, nil
}

// guardsOf reads how a sandbox's folders are guarded, or returns nil if it has none.
func (s *Sandboxes) guardsOf(box *Sandbox, found *api.InspectResponse) (*gitguard.Options, hide.Rules, error) {
	labels := found.Config.Labels
	guarded := cmp.Or(labels[labelSandboxGuard], labels[labelSandboxWritableGit])
	mounts, err := mountsOf(box, labels)
	if guarded == "" || err != nil {
		return nil, hide.Rules{}, err
	}
	folders := container.Folders(mounts)
	opts := &gitguard.Options{
		ID: box.ID, State: s.engine.StateDir, Folders: folders, Detached: true, Writable: labels[labelSandboxGuard] == "", Mounted: []boxmounts.Mount{},
	}
	var stored storedRules
	if err := cmp.Or(
		json.Unmarshal([]byte(guarded), &opts.Mounted),
		json.Unmarshal([]byte(cmp.Or(labels[labelSandboxHidden], "[]")), &opts.Hidden),
		json.Unmarshal([]byte(cmp.Or(labels[labelSandboxHide], "{}")), &stored),
	); err != nil {
		return nil, hide.Rules{}, fmt.Errorf("read the guard's labels on container %s: %w", box.ContainerName, err)
	} else if stored.Version > hideVersion {
		return nil, hide.Rules{}, fault.Invalid("sandbox %q was made by a newer boxbuild; upgrade this one", box.WorkspaceID)
	}
	stored.Always = folders.AllOnHost(opts.Hidden)
	for _, m := range found.Mounts {
		if m.Type == mount.TypeVolume {
			opts.Private = append(opts.Private, m.Destination)
		} else if slices.Contains(opts.Hidden, m.Destination) {
			source, err := os.Stat(m.Source)
			opts.Covers = append(opts.Covers, boxmounts.Mount{Source: m.Source, Target: m.Destination, Dir: err == nil && source.IsDir()})
		}
	}
	stored.Unseen = folders.AllOnHost(opts.Private)
	return opts, stored.Rules, nil
}

// guardStart notes what the repositories hold before the box can change it.
func (s *Sandboxes) guardStart(box *Sandbox, found *api.InspectResponse) error {
	opts, rules, err := s.guardsOf(box, found)
	if opts == nil {
		return err
	}
	s.awaitKeeper(box)
	if err := s.engine.CheckHidden(opts.Folders.Sources(), rules); err != nil {
		return err
	}
	_, err = s.engine.BeginGuard(*opts)
	return err
}

// keeperJob returns nil for a sandbox that has no folder of the host.
func (s *Sandboxes) keeperJob(box *Sandbox, found *api.InspectResponse) (*keeperJob, error) {
	opts, rules, err := s.guardsOf(box, found)
	if opts == nil {
		return nil, err
	}
	job := &keeperJob{
		Engine: s.engine.Client.Host(), StateDir: s.engine.StateDir, ContainerID: box.ContainerID,
		Lock: s.keeperFile(box, "lock"), Reason: s.keeperFile(box, "reason"), Intent: s.intentPath(box.WorkspaceID), Guard: *opts, Hide: rules,
	}
	for _, m := range opts.Covers {
		for _, path := range opts.Folders.AllOnHost([]string{m.Target}) {
			info, err := os.Lstat(path)
			// In a sandbox that runs, a file that has changed since the start may have lost its cover.
			if err != nil || alive(found.State.Status) && files.ChangedSince(path, container.EngineTime(found.State.StartedAt)) {
				continue
			}
			job.Covers = append(job.Covers, hide.Cover{
				File: hide.File{Path: path, Origin: path, Dir: m.Dir, Identity: files.IdentityOf(path, info)}, Source: m.Source,
				Inside: slices.DeleteFunc(slices.Clone(rules.Always), func(inner string) bool { return !files.Below(path, inner) }),
			})
		}
	}
	return job, nil
}

// guardEnd names what changed since the first start after the last report. It
// does so once, so it is left to Stop and Destroy, whose caller expects it, even
// when the sandbox ended by itself long before.
func (s *Sandboxes) guardEnd(box *Sandbox) {
	s.awaitKeeper(box)
	s.engine.EndGuard(box.running().Name+": ", box.ID, func() ([]gitguard.Change, error) { return gitguard.End(s.engine.StateDir, box.ID) })
}
