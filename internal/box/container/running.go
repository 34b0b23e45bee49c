package container

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// RunningBox has the fields of runtime.RunningBox, which explains them.
type RunningBox struct {
	ID        string
	Workspace string
	Clone     string
	Command   string
	Created   time.Time
}

// RunningBoxes lists the boxes of a workspace's runs, or for "" of all, oldest first.
func (e *Engine) RunningBoxes(ctx context.Context, workspace string) ([]RunningBox, error) {
	label := runLabel
	if workspace != "" {
		label += "=" + files.RealPath(workspace)
	}
	list, err := e.Client.ContainerList(ctx, client.ContainerListOptions{Filters: client.Filters{}.Add("label", label)})
	if err != nil {
		return nil, fault.Engine("list the running boxes", err)
	}
	var boxes []RunningBox
	for _, c := range list.Items {
		for _, name := range c.Names {
			if id, ok := strings.CutPrefix(name, "/"+state.RunPrefix); ok && !strings.ContainsAny(id, "-/") {
				command := c.Command
				if p, _ := plan.Read(c.Labels); p != nil {
					command = strings.Join(p.Command, " ")
				}
				boxes = append(boxes, RunningBox{ID: id, Workspace: c.Labels[runLabel], Clone: c.Labels[cloneLabel], Command: command, Created: time.Unix(c.Created, 0)})
			}
		}
	}
	slices.SortFunc(boxes, func(a, b RunningBox) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID)) })
	return boxes, nil
}

// ExecInRun runs a further command in the [RunningBox] with this id.
func (e *Engine) ExecInRun(ctx context.Context, id string, opts ExecOptions) (Result, error) {
	return e.Exec(ctx, opts, func(ctx context.Context, try func(Running) error) error {
		found, err := e.Client.ContainerInspect(ctx, state.RunPrefix+id, client.ContainerInspectOptions{})
		if err != nil {
			return fault.Engine("find the box "+id, err)
		}
		return try(Running{ID: found.Container.ID, Name: "the box " + id, Memory: found.Container.HostConfig.Memory, Recorded: state.RunPrefix + id})
	})
}
