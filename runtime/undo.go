package runtime

import (
	"context"

	"boxbuild/internal/box/undo"
)

// UndoOptions choose what to take back: by default the last entry of the history that changed
// something in the workspace around Dir. ID names another, and Paths limit it to some files.
type UndoOptions = undo.Options

// UndoPlan is an undo that has yet to be done: the history's Entry, and the Changes that take it back.
//
// Its method Apply(ctx, overwrite) makes them, after a checkpoint of its own, so that it can be undone
// in turn. It leaves each change with the Obstacle [UndoLater] unless overwrite is set, and always
// one whose path has changed since the plan was made.
type UndoPlan = undo.Plan

// UndoChange is a line of an [UndoPlan]: its Path, Action, Folder, Files, Obstacle and Detail.
type UndoChange = undo.Change

// UndoResult has the ID of an undo's own entry, and the changes that it Left.
type UndoResult = undo.Result

// The obstacles of a change.
const (
	// UndoLater is for a path that has changed again since the box ended.
	UndoLater = undo.Later
	// UndoNotKept is for one whose content the checkpoint does not have.
	UndoNotKept = undo.NotKept
)

// PlanUndo compares a box's folders before it, after it and now, and changes nothing in them. If
// there is nothing that it could take back, the error matches [ErrNotFound].
//
// In an entry that is [HistoryInterrupted], every file that would be overwritten counts as
// changed since. [Engine.PlanUndo] can tell which are.
func (h *History) PlanUndo(ctx context.Context, opts UndoOptions) (*UndoPlan, error) {
	return undo.NewPlan(ctx, h.state, opts, h.warn)
}

// PlanUndo is [History.PlanUndo] that first removes the boxes of runs whose process was
// killed, and asks the engine when they and the sandboxes ended.
func (e *Engine) PlanUndo(ctx context.Context, opts UndoOptions) (*UndoPlan, error) {
	e.boxes.ReapOrphans(ctx)
	if _, err := e.Sandboxes().List(ctx); err != nil {
		return nil, err
	}
	return undo.NewPlan(ctx, e.boxes.StateDir, opts, func(message string) { e.boxes.Warn("%s", message) })
}
