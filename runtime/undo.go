package runtime

import (
	"context"

	"boxbuild/internal/box/undo"
	"boxbuild/internal/state"
)

// UndoOptions choose what to undo.
type UndoOptions struct {
	// Dir is any folder of the workspace. The default is the current folder.
	Dir string
	// ID is a history entry's ID, or a prefix of it. The default is the last entry that changed
	// something in the workspace, or at Paths. That entry may itself be an undo.
	ID string
	// Paths limit the undo to these files and folders. They may be relative to Dir.
	Paths []string
}

// UndoPlan lists what an undo would change. Get one from [History.PlanUndo] or [Engine.PlanUndo].
// Its fields are for display: changing them does not change what Apply does.
type UndoPlan struct {
	// Entry is the entry to undo.
	Entry   HistoryEntry
	Changes []UndoChange

	plan *undo.Plan
}

// UndoChange is a line of an [UndoPlan]: a file, a folder with all its content, or a git folder.
type UndoChange struct {
	// Path is absolute. It may hold any characters that the box chose.
	Path   string     `json:"path"`
	Action UndoAction `json:"action"`
	Folder bool       `json:"folder,omitempty"`
	// Files counts the files in a folder.
	Files int `json:"files,omitempty"`
	// Obstacle is empty if nothing prevents the change.
	Obstacle UndoObstacle `json:"obstacle,omitempty"`
	// Detail names the refs that move in a repository, warns that a copy may mix two versions, or
	// says why the change failed.
	Detail string `json:"detail,omitempty"`
}

// UndoAction is what an undo does to a path.
type UndoAction string

// The actions.
const (
	// UndoRestore brings back what was deleted.
	UndoRestore UndoAction = "restore"
	// UndoRevert brings back an earlier content, mode or type.
	UndoRevert UndoAction = "revert"
	// UndoRemove deletes what was added.
	UndoRemove UndoAction = "remove"
	// UndoMoveBack reverses the move of a file that is not in the checkpoint, such as a hidden one.
	UndoMoveBack UndoAction = "move back"
)

// UndoObstacle is the reason why an undo skips a path.
type UndoObstacle string

// The obstacles.
const (
	// UndoLater means that the path has changed again since the box ended.
	UndoLater UndoObstacle = "changed since"
	// UndoNotKept means that the checkpoint does not have the path's content.
	UndoNotKept UndoObstacle = "not kept"
)

// UndoResult is the result of [UndoPlan.Apply].
type UndoResult struct {
	// ID identifies the undo's own entry in the history. It is "" if there was nothing to do.
	ID string `json:"id,omitempty"`
	// Left lists the changes that were not made. The Obstacle or the Detail of each says why.
	Left []UndoChange `json:"left"`
}

// PlanUndo compares a box's folders before it, after it and now, and changes nothing in them. If
// there is nothing to undo, the error matches [ErrNotFound].
//
// For an entry that is [HistoryInterrupted], every file that would be overwritten is marked
// [UndoLater]. [Engine.PlanUndo] can tell which of them really changed later.
func (h *History) PlanUndo(ctx context.Context, opts UndoOptions) (*UndoPlan, error) {
	return planUndo(ctx, h.state, opts, h.warn)
}

// PlanUndo is like [History.PlanUndo], but first removes the boxes of runs whose process was
// killed, and asks the engine when they and the sandboxes ended.
func (e *Engine) PlanUndo(ctx context.Context, opts UndoOptions) (*UndoPlan, error) {
	e.boxes.ReapOrphans(ctx)
	if _, err := e.Sandboxes().List(ctx); err != nil {
		return nil, err
	}
	return planUndo(ctx, e.boxes.State, opts, func(message string) { e.boxes.Warn("%s", message) })
}

func planUndo(ctx context.Context, store state.Store, opts UndoOptions, warn func(string)) (*UndoPlan, error) {
	plan, err := undo.NewPlan(ctx, store, undo.Options(opts), warn)
	if err != nil {
		return nil, err
	}
	return &UndoPlan{Entry: *publicEntry(&plan.Entry), Changes: convertSlice(plan.Changes, publicUndoChange), plan: plan}, nil
}

// Apply makes the changes. It takes a checkpoint first, so that the undo can itself be undone.
// It skips each change marked [UndoLater] unless overwrite is set, and always skips a path that
// has changed since the plan was made. Once it has made changes, the plan is empty.
func (p *UndoPlan) Apply(ctx context.Context, overwrite bool) (UndoResult, error) {
	result, err := p.plan.Apply(ctx, overwrite)
	p.Changes = convertSlice(p.plan.Changes, publicUndoChange)
	return publicUndoResult(result), err
}

func publicUndoChange(c undo.Change) UndoChange {
	return UndoChange{
		Path: c.Path, Action: UndoAction(c.Action), Folder: c.Folder, Files: c.Files,
		Obstacle: UndoObstacle(c.Obstacle), Detail: c.Detail,
	}
}

func publicUndoResult(r undo.Result) UndoResult {
	return UndoResult{ID: r.ID, Left: convertSlice(r.Left, publicUndoChange)}
}
