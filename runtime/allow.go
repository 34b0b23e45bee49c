package runtime

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/box/editor"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/sandbox"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

// AllowOptions choose the boxes of [Engine.Allow] and [Engine.Refusals]. The zero value is the running
// boxes of the current folder's project: its runs, also those on a clone, its editor's box, and the sandboxes that have
// its folder or were made from it. Outside a project it is those of the current workspace.
type AllowOptions struct {
	// Workspace is a folder that takes the place of the current one.
	Workspace string
	// Sandbox chooses only the sandbox with this workspace id, which need not be running.
	Sandbox string
}

// An AllowBox is one of the boxes that [AllowOptions] have chosen.
type AllowBox struct {
	// ID is a [RunningBox]'s, a sandbox's workspace id, or that of an editor's start.
	ID      string      `json:"id"`
	Sandbox bool        `json:"sandbox"`
	Editor  bool        `json:"editor,omitempty"`
	Clone   string      `json:"clone,omitempty"`
	Running bool        `json:"running"`
	Network NetworkMode `json:"network"`
	// Applied says that the entries are in effect. If they are not, a box in NetworkAllowlist gets them
	// as soon as its gateway runs again. Other modes have no allowlist.
	Applied bool `json:"applied"`
	// Error says why its gateway rejected one of them, as that of an earlier release's sandbox does a rule with a path.
	Error string `json:"error,omitempty"`
}

// A Refusal is something that a box's gateway has refused. Its text comes from the box, and is safe for a terminal.
type Refusal struct {
	// Target is HOST:PORT, or a name that was only looked up.
	Target string `json:"target"`
	Reason string `json:"reason"`
	// Allow has the entries that would admit it, or none if no entry would. One ends in
	// [UnknownPort] if only a lookup of its name was seen.
	Allow []string  `json:"allow"`
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// UnknownPort ends an entry that needs a port in its place.
const UnknownPort = allow.UnknownPort

// allowTimeout is for a gateway that has been suspended. One that runs takes a quarter of a second.
const allowTimeout = 5 * time.Second

// CheckAllow reports what is wrong with entries for [Engine.Allow]. Its error matches [ErrInvalid].
func CheckAllow(entries ...string) error {
	for _, entry := range entries {
		if host, unknown := strings.CutSuffix(entry, UnknownPort); unknown {
			return fault.Invalid("%.300q needs a number in place of PORT, which the box's lookup of the name did not tell; for 80 and 443, write %.300q", entry, host)
		}
		if err := gateway.CheckAllow(entry); err != nil {
			return fault.Invalid("%w", err)
		}
	}
	return nil
}

// Allow adds entries, written as in Network.Allow, to the allowlists of boxes that exist, and returns
// those boxes once the entries are in effect. An entry lasts until its run ends or its sandbox is destroyed.
// It is no error if no box is running, but a sandbox that was named must exist.
func (e *Engine) Allow(ctx context.Context, opts AllowOptions, entries ...string) ([]AllowBox, error) {
	if err := CheckAllow(entries...); err != nil {
		return nil, err
	}
	targets, err := e.allowTargets(ctx, opts)
	if err != nil {
		return nil, err
	}
	totals := make([]int, len(targets))
	for i, t := range targets {
		if t.Network == NetworkAllowlist {
			if totals[i], err = t.files.Add(ctx, entries); err != nil {
				return nil, err
			}
		}
	}
	waiting, cancel := context.WithTimeout(ctx, allowTimeout)
	defer cancel()
	for i, t := range targets {
		if t.Network != NetworkAllowlist || !t.served {
			continue
		}
		applied, rejected := t.files.AwaitApplied(waiting, totals[i])
		reason := cmp.Or(convertSlice(entries, func(entry string) string { return rejected[entry] })...)
		targets[i].Applied, targets[i].Error = applied && reason == "", reason
	}
	return convertSlice(targets, allowTarget.public), context.Cause(ctx)
}

// Refusals returns what the chosen boxes were refused and have not been allowed since, the latest first. If
// none is running, it is that of the last one that ran. Each box keeps its last 100.
func (e *Engine) Refusals(ctx context.Context, opts AllowOptions) ([]Refusal, []AllowBox, error) {
	targets, err := e.allowTargets(ctx, opts)
	if err == nil && len(targets) == 0 {
		targets, err = e.lastTarget(opts)
	}
	if err != nil {
		return nil, nil, err
	}
	all := []allow.Refusal{}
	for _, t := range targets {
		refusals, err := t.files.Refusals()
		if err != nil {
			return nil, nil, err
		}
		for _, r := range refusals {
			all = allow.Merge(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b allow.Refusal) int { return b.Last.Compare(a.Last) })
	return convertSlice(all, func(r allow.Refusal) Refusal { return Refusal(r) }), convertSlice(targets, allowTarget.public), nil
}

type allowTarget struct {
	AllowBox
	files  allow.Box
	served bool
}

func (t allowTarget) public() AllowBox { return t.AllowBox }

func (e *Engine) allowTargets(ctx context.Context, opts AllowOptions) ([]allowTarget, error) {
	sandboxes := e.Sandboxes().all
	ofSandbox := func(box sandbox.Sandbox) allowTarget {
		public := AllowBox{ID: box.WorkspaceID, Sandbox: true, Running: box.Running, Network: cmp.Or(NetworkMode(box.Network), NetworkOpen)}
		return allowTarget{public, allow.Of(e.boxes.State, box.ID), box.Running && sandboxes.Served(box)}
	}
	if opts.Sandbox != "" {
		box, err := sandboxes.Named(ctx, opts.Sandbox)
		return []allowTarget{ofSandbox(box)}, err
	}
	scope, err := allow.ScopeOf(opts.Workspace)
	if err != nil {
		return nil, err
	}
	runs, err := e.boxes.RunningBoxes(ctx, "")
	if err != nil {
		return nil, err
	}
	targets := []allowTarget{}
	for _, run := range runs {
		// Another user's run has no entry here, and one whose process was killed has no gateway.
		if entry, _ := e.boxes.History().Current(state.RunPrefix + run.ID); entry != nil && entry.Status == history.Running && scope.HasRun(run.Workspace) {
			targets = append(targets, e.targetOf(entry, true))
		}
	}
	editors, err := editor.Running(ctx, e.boxes)
	if err != nil {
		return nil, err
	}
	for _, name := range editors {
		if entry, _ := e.boxes.History().Current(name); entry != nil && entry.Status == history.Running && scope.HasRun(entry.Workspace()) {
			targets = append(targets, e.targetOf(entry, true))
		}
	}
	running, err := sandboxes.RunningIn(ctx, scope)
	return append(targets, convertSlice(running, ofSandbox)...), err
}

func (e *Engine) targetOf(entry *history.Entry, running bool) allowTarget {
	public := AllowBox{ID: entry.Sandbox, Sandbox: entry.Sandbox != "", Running: running, Network: NetworkMode(entry.Network)}
	if public.Editor = entry.Kind == history.KindEditor; public.Editor {
		public.ID = strings.TrimPrefix(entry.Box, state.EditorPrefix)
	} else if !public.Sandbox {
		public.ID, public.Clone = strings.TrimPrefix(entry.Box, state.RunPrefix), entry.Clone
	}
	return allowTarget{public, allow.Of(e.boxes.State, entry.Box), running}
}

func (e *Engine) lastTarget(opts AllowOptions) ([]allowTarget, error) {
	scope, err := allow.ScopeOf(opts.Workspace)
	if err != nil {
		return nil, err
	}
	entries, err := e.boxes.History().All(func(error) {})
	for _, entry := range slices.Backward(entries) {
		if entry.Box != "" && scope.HasRun(entry.Workspace()) {
			return []allowTarget{e.targetOf(entry, false)}, err
		}
	}
	return []allowTarget{}, err
}
