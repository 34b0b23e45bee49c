// Package check runs the box's ten acceptance criteria against a real image.
// `boxbuild check` and the end-to-end tests share it.
//
// Each criterion gets a scratch workspace and boxes of its own, so that they can
// run side by side and one failure causes no other. What they do inside the box
// is in probes/. None of them calls a model.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/cache/workspaces"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/provider"
	"boxbuild/internal/state"
	"boxbuild/pins"
	"boxbuild/runtime"
)

// Status is how a criterion came out.
type Status string

// The outcomes. Skipped means that it could not be checked in full.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is the outcome of one criterion.
type Result struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Status Status `json:"status"`
	// Detail is the evidence or the reason. It may quote the box.
	Detail  string  `json:"detail"`
	Seconds float64 `json:"seconds"`
}

// Report is the output of `boxbuild check --json`.
type Report struct {
	// Version changes when a field's meaning does.
	Version int              `json:"version"`
	Image   string           `json:"image"`
	Harness pins.HarnessKind `json:"harness"`
	// Runtime is the OCI runtime that was asked for, if any.
	Runtime string `json:"runtime,omitempty"`
	// OK says that no criterion failed.
	OK       bool     `json:"ok"`
	Criteria []Result `json:"criteria"`
}

// Runner launches boxes. [runtime.Engine] is one.
type Runner interface {
	Run(context.Context, runtime.RunOptions) (runtime.Result, error)
	RemoveState(ctx context.Context, workspace string) error
}

// Options says what to check.
type Options struct {
	Runner Runner
	Engine *engine.Client
	// Spec names the image, and holds the host's settings. An API key among them is given to no box.
	Spec runtime.Spec
	// Keys are searched for in the image.
	Keys hostenv.Keys
	// Box holds the versions to expect. The harness's kind comes from the image.
	Box pins.Box
	// Scratch is a folder that the engine can mount from.
	Scratch string
	// Only limits the run to these numbers.
	Only []int
	// Done, if set, gets each result in order, as soon as it can.
	Done func(Result)
}

// timeLimit is for one criterion. It allows for a slow download.
const timeLimit = 10 * time.Minute

const cleanupLimit = time.Minute

var errTimeLimit = fmt.Errorf("no result within %s", timeLimit)

// Run checks the image. An error means that there is no verdict.
func Run(ctx context.Context, opts Options) (Report, error) {
	image, err := opts.Engine.ImageInspect(ctx, opts.Spec.Image)
	if err != nil {
		return Report{}, fmt.Errorf("inspect the image %s: %w", opts.Spec.Image, err)
	}
	facts, err := opts.Engine.Facts(ctx)
	if err != nil {
		return Report{}, err
	} else if problem := facts.RuntimeProblem(opts.Spec.Runtime); problem != nil {
		return Report{}, fault.Invalid("%w", problem)
	}
	// An image without the label is checked as one with a custom harness.
	report := Report{Version: 1, Image: opts.Spec.Image, Runtime: opts.Spec.Runtime, Harness: pins.HarnessCustom, OK: true}
	if image.Config != nil && image.Config.Labels[contract.LabelHarness] != "" {
		report.Harness = pins.HarnessKind(image.Config.Labels[contract.LabelHarness])
	}
	var labels map[string]string
	if image.Config != nil {
		labels = image.Config.Labels
	}
	row, err := agent.FromLabels(labels)
	if err != nil {
		return Report{}, fmt.Errorf("the image %s: %w", opts.Spec.Image, err)
	}
	if err := os.MkdirAll(opts.Scratch, 0o755); err != nil {
		return Report{}, fmt.Errorf("make a scratch folder: %w", err)
	}

	opts.Spec.Env = maps.Clone(opts.Spec.Env)
	for _, p := range provider.All {
		delete(opts.Spec.Env, p.KeyVariable)
	}

	var chosen []criterion
	for _, c := range criteria {
		if len(opts.Only) == 0 || slices.Contains(opts.Only, c.number) {
			chosen = append(chosen, c)
		}
	}
	results := map[int]chan Result{}
	queue := make(chan criterion, len(chosen))
	for _, c := range slices.SortedStableFunc(slices.Values(chosen), slowFirst) {
		results[c.number] = make(chan Result, 1)
		queue <- c
	}
	close(queue)
	trials := map[int]*trial{}
	for _, c := range chosen {
		trials[c.number] = &trial{Options: opts, image: image, agent: row, harness: report.Harness}
	}
	// Each agent takes most of a gigabyte, which bounds this on a large host.
	for range min(goruntime.NumCPU()+1, 4) {
		go func() {
			for c := range queue {
				results[c.number] <- try(ctx, c, trials[c.number])
			}
		}()
	}
	var removed []string
	for _, c := range chosen {
		result := <-results[c.number]
		if t := trials[c.number]; t.removed {
			removed = append(removed, t.workspace)
		}
		report.Criteria = append(report.Criteria, result)
		report.OK = report.OK && result.Status != Failed
		if opts.Done != nil && ctx.Err() == nil {
			opts.Done(result)
		}
	}
	return report, cmp.Or(ctx.Err(), forget(ctx, opts.Engine, removed))
}

// A trial is one criterion being checked.
type trial struct {
	Options
	image     client.ImageInspectResult
	agent     agent.Agent
	harness   pins.HarnessKind
	workspace string
	// removed says that the workspace and its volumes have been cleaned up.
	removed bool
}

// skip is the error of a criterion that could not be checked.
type skip string

func (s skip) Error() string { return string(s) }

func try(ctx context.Context, c criterion, t *trial) Result {
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTimeLimit)
	defer cancel()

	detail, err := t.inScratch(ctx, c)
	result := Result{Number: c.number, Title: c.titleFor(t.agent.Name), Status: Passed, Detail: detail}
	if _, skipped := err.(skip); skipped { // not errors.As: a failed clean-up is a failure
		result.Status, result.Detail = Skipped, err.Error()
	} else if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		result.Status, result.Detail = Failed, fault.NamerOf(ctx).Error(err)
	}
	result.Seconds = float64(time.Since(start).Milliseconds()) / 1000
	return result
}

func (t *trial) inScratch(ctx context.Context, c criterion) (detail string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	above, remove, err := files.TempDir(t.Scratch, "boxbuild-check-")
	if err != nil {
		return "", err
	}
	t.workspace = filepath.Join(files.RealPath(above), "workspace")
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
		defer cancel()
		left := errors.Join(remove(), t.Runner.RemoveState(ctx, t.workspace))
		t.removed = left == nil
		if left != nil {
			err = errors.Join(err, fmt.Errorf("clean up: %w", left))
		}
	}()
	if err := os.Mkdir(t.workspace, 0o755); err != nil {
		return "", err
	}
	return c.check(t, ctx)
}

// forget removes the history and checkpoints of scratch workspaces whose volumes are gone.
// It takes them all at once, because finding their entries reads the whole history.
func forget(ctx context.Context, client *engine.Client, removed []string) error {
	if len(removed) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	store, err := state.Default()
	if err != nil {
		return err
	}
	kept := workspaces.Workspaces{
		State: store, Engine: client, RemoveVolumes: func(context.Context, string) error { return nil }, Notify: func(string) {},
	}
	if err := kept.Forget(ctx, removed...); err != nil {
		return fmt.Errorf("remove the records of the scratch folders: %w", err)
	}
	return nil
}
