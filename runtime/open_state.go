package runtime

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/venv"
	"boxbuild/internal/box/warm"
	"boxbuild/internal/box/work"
	"boxbuild/internal/box/workspace"
)

// openState finds out whose state the box has, makes the clones that are new, and fills a new state from the workspace's.
func (e *Engine) openState(ctx context.Context, spec Spec, req request, clones *work.Use, f *facts) (err error) {
	task := container.TaskBox{Image: spec.Image, User: f.User, Limits: plan.Limits(spec.Limits), Runtime: spec.Runtime}
	if req.Clone != "" {
		box := work.Box{TaskBox: task, Withheld: spec.withheld(), Trusted: spec.ReadOnly}
		if len(req.Folders) == 1 {
			box.Warm = func(owner string, folders warm.Folders) (*warm.Copy, error) {
				if req.Kind == plan.Sandbox {
					return e.findCopy(ctx, task, req, f, req.Volumes, &folders)
				}
				return e.findCopy(ctx, task, req, f, warm.VolumesOf(owner, f.User), &folders)
			}
		}
		for _, folder := range req.Folders {
			clone, err := clones.Open(ctx, box, folder.Source, req.Clone)
			if err != nil {
				return err
			}
			f.Owner = clone.Owner
			f.Clones = append(f.Clones, mounts.Mount{Volume: true, Source: clone.Volume, Target: folder.Target, NoCopy: true})
		}
	}
	switch req.Kind {
	case plan.Sandbox:
		f.Owner = req.SandboxID
		if len(req.Folders) == 1 && !clones.Made(req.Folders[0].Source) {
			return e.warmSandbox(ctx, task, req, f)
		}
	case plan.Run:
		if req.Clone == "" {
			if f.Owner, err = e.boxes.ClaimState(req.Folders[0].Source); err != nil {
				return err
			}
		}
		f.NewData, err = e.boxes.LacksServiceData(ctx, plan.Services{Owner: f.Owner, All: f.Services})
	}
	return err
}

func (e *Engine) findCopy(ctx context.Context, task container.TaskBox, req request, f *facts, to warm.Volumes, folders *warm.Folders) (*warm.Copy, error) {
	box := warm.Box{
		TaskBox: task, Image: f.Image, Workspace: req.Folders[0].Source, Root: req.Folders[0].Target,
		Private: f.Files.Volumes(), Services: f.Services, Disk: req.Disk,
		Early: req.Kind == plan.Run && !f.Engine.OwnKernel(task.Runtime),
	}
	found, err := warm.Find(ctx, e.boxes, box, to, folders)
	f.Warm = found != nil
	return found, err
}

// warmSandbox is for a sandbox with one repository, or with a clone that was there before.
func (e *Engine) warmSandbox(ctx context.Context, task container.TaskBox, req request, f *facts) (err error) {
	var folders *warm.Folders
	if req.Clone == "" {
		if folders, err = e.privateFolders(req.Folders[0], f.Files); err != nil {
			return err
		}
	}
	prepared, err := e.findCopy(ctx, task, req, f, req.Volumes, folders)
	if prepared == nil {
		return err
	}
	if err = prepared.Run(ctx, container.Task{}); warm.CanDoWithout(ctx, err) {
		prepared.WarnOfFailure(err)
		return nil
	}
	return err
}

// privateFolders returns what a run has at the places of a sandbox's private folders.
func (e *Engine) privateFolders(repo mounts.Mount, files workspace.Facts) (*warm.Folders, error) {
	folders := &warm.Folders{Venvs: files.MovedVenvs}
	// The sandbox's own search for hidden files has skipped the venvs.
	rules := files.Hide
	rules.Unseen = nil
	for _, target := range files.Private {
		name, inside := strings.CutPrefix(target, repo.Target+"/")
		if inside && !slices.ContainsFunc(folders.Venvs, func(v venv.OfBox) bool { return v.Name == name }) {
			folders.Private, rules.Unseen = append(folders.Private, name), append(rules.Unseen, filepath.Join(repo.Source, name))
		}
	}
	if len(folders.Venvs) == 0 {
		return folders, nil
	}
	hidden, err := workspace.FindHidden(e.boxes.State, listing.In(e.boxes.State), []string{repo.Source}, rules, e.boxes.Warn)
	for _, file := range hidden {
		folders.Hidden = append(folders.Hidden, strings.TrimPrefix(file, repo.Source+"/"))
	}
	return folders, err
}
