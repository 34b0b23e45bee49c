package container

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/history"
	"boxbuild/internal/files"
	"boxbuild/internal/provider"
)

// variablesLabel names the variables that a box was given. The others in its
// configuration are the image's and boxbuild's own.
const variablesLabel = "boxbuild.variables"

// A CloneWatcher finds the files that the box of an entry changes in its private clones.
type CloneWatcher interface {
	BeforeBox(ctx context.Context, entry *history.Entry)
	// Stopped says that a run's box has ended, so that Changes need not wait for its removal.
	Stopped(entry *history.Entry)
	// Changes returns nil if they are not known.
	Changes(ctx context.Context, entry *history.Entry) *history.Changes
	// Abandon follows each run, whether or not Changes was called.
	Abandon(entry *history.Entry)
}

func (e *Engine) watchesClones(entry *history.Entry) bool {
	return entry.Clone != "" && e.Clones != nil
}

// NameVariables lets later processes mask the values of a box's variables, but for those named.
func (b *Blueprint) NameVariables(except ...string) {
	names := slices.AppendSeq([]string{}, maps.Keys(b.Spec.Env))
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(except, name) })
	slices.Sort(names)
	label, _ := json.Marshal(names) // Strings always encode.
	b.Config.Labels[variablesLabel] = string(label)
}

// MaskOf returns the mask for a container's variables, and for the keys in this process's environment.
func MaskOf(config *api.Config) (mask history.Mask) {
	var names []string
	if config == nil {
		config = &api.Config{}
	}
	named := json.Unmarshal([]byte(config.Labels[variablesLabel]), &names) == nil
	for _, pair := range config.Env {
		name, value, _ := strings.Cut(pair, "=")
		if _, given := slices.BinarySearch(names, name); given || !named || IsKeyName(name) {
			mask.Add(name, value)
		}
	}
	for _, p := range provider.All {
		mask.Add(p.KeyVariable, os.Getenv(p.KeyVariable))
	}
	return mask
}

// mask also knows what stays outside the container.
func (b *Blueprint) mask() history.Mask {
	mask := MaskOf(b.Config)
	for name, value := range b.Spec.Env {
		mask.Add(name, value)
	}
	for _, s := range b.Spec.Services {
		for name, value := range s.Env {
			mask.Add(name, value)
		}
	}
	for _, p := range provider.All {
		mask.Add(p.KeyVariable, b.Spec.hostKeys.Key(p.KeyVariable))
	}
	mask.Add("API_KEY", b.egress.settings.APIKey)
	return mask
}

// DescribeNetwork says in an entry what can be known of the traffic of the container with these labels.
func DescribeNetwork(entry *history.Entry, labels map[string]string) {
	plan, _ := planOf(labels)
	entry.Network = string(cmp.Or(plan.Mode, NetworkOpen))
	closed := Network{Mode: plan.Mode}.Closed()
	if closed {
		entry.Hosts = []history.Host{}
	}
	if closed || plan.ProviderRelayed {
		entry.Tokens = &history.Tokens{}
	}
}

// runEntry describes a run. The owner is its workspace's, or its clone's.
func (b *Blueprint) runEntry(name, workspace, owner string, opts RunOptions) *history.Entry {
	entry := &history.Entry{
		Kind: history.KindRun, Box: name, Watched: true, Clone: opts.Clone, Command: b.mask().Command(opts.Command),
		Agent: b.Agent.Name, Image: b.Spec.Image, ImageDigest: b.imageDigest,
	}
	if len(opts.Command) == 0 {
		entry.Command = []string{b.Agent.Command}
	}
	for _, f := range Writable(b.Mounts) {
		entry.Folders = append(entry.Folders, history.Folder{Path: f.Source, Writable: true})
	}
	if opts.Clone == "" {
		entry.Folders[0].Owner = owner
	} else {
		entry.Kind, entry.Folders = history.KindClone, []history.Folder{{Path: workspace}}
	}
	DescribeNetwork(entry, b.Config.Labels)
	return entry
}

// noteContainer comes before a run's start, so that an entry without one is known to have run nothing.
func (e *Engine) noteContainer(b *Blueprint, id string) error {
	if b.entry == nil {
		return nil
	}
	return e.History().Update(b.entry.ID, func(entry *history.Entry) { entry.Container = id })
}

// endRun ends the recording of a run. That of a box which may still run is left to ReapOrphans.
func (e *Engine) endRun(ctx context.Context, b *Blueprint, l *lease, result Result, failure error) {
	if e.watchesClones(b.entry) {
		defer e.Clones.Abandon(b.entry)
	}
	end := Ending{At: cmp.Or(b.ended, time.Now()), Seen: true, NeverStarted: !b.started, ownRun: true, unchanged: b.unchanged != nil && b.unchanged()}
	if failure == nil {
		end.ExitCode = &result.ExitCode
	} else if end.Error = b.mask().Text(failure.Error()); frozen(ctx) {
		end.Error = context.Cause(watchdogOf(ctx).alive).Error()
	}
	if l.gone || !b.ended.IsZero() {
		e.EndRecording(ctx, l.name, end)
		return
	}
	e.warnOfHistory(e.History().Update(b.entry.ID, func(entry *history.Entry) { entry.Error = end.Error }))
}

const killed = "boxbuild was killed during the run"

// orphanEnding is how the run with this name ends if its container is removed now.
func (e *Engine) orphanEnding(ctx context.Context, name string) (Ending, error) {
	entry, _ := e.History().Current(name)
	if entry == nil || entry.Container == "" {
		return Ending{NeverStarted: true}, nil
	}
	found, err := e.Client.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if err != nil && !errdefs.IsNotFound(err) {
		return Ending{}, err
	}
	end := EndingOf(found.Container.State)
	// Another project may have come to a folder since the kill.
	end.Seen, end.Error = false, killed
	return end, nil
}

// endUnleased ends the entries of runs that were killed after their box had been removed.
func (e *Engine) endUnleased(ctx context.Context) {
	for _, name := range e.History().Unwatched(runPrefix) {
		engines, _ := os.ReadDir(filepath.Join(e.StateDir, leases))
		if !slices.ContainsFunc(engines, func(engine os.DirEntry) bool {
			_, err := os.Stat(filepath.Join(e.StateDir, leases, engine.Name(), name))
			return !files.Absent(err)
		}) {
			// Ending it may run a task, which reaps too.
			release, err := e.History().Hold(name)
			if err != nil {
				continue
			}
			entry, _ := e.History().Current(name)
			e.EndRecording(ctx, name, Ending{NeverStarted: entry != nil && entry.Container == "", Error: killed})
			release()
		}
	}
}

// EndingOf describes a container that has ended, is about to be removed, or for nil is gone.
func EndingOf(state *api.State) Ending {
	switch {
	case state == nil:
		return Ending{}
	case state.Running || state.Paused:
		return Ending{At: time.Now(), Seen: true}
	case EngineTime(state.StartedAt).IsZero():
		return Ending{NeverStarted: true}
	}
	return Ending{At: EngineTime(state.FinishedAt), ExitCode: &state.ExitCode}
}

// EngineTime reads a container's time, which is zero for what has not happened.
func EngineTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || t.Unix() <= 0 {
		return time.Time{}
	}
	return t.UTC()
}

// recordExec adds a command to the current entry of its box, and returns what notes its end.
func (e *Engine) recordExec(ctx context.Context, box Running, opts ExecOptions) (ended func(Result, error)) {
	store := e.History()
	var id string
	if box.Recorded != "" {
		id = store.CurrentID(box.Recorded)
	}
	if id == "" {
		return func(Result, error) {}
	}
	var number int
	found, err := e.Client.ContainerInspect(ctx, box.ID, client.ContainerInspectOptions{})
	if err == nil {
		mask := MaskOf(found.Container.Config)
		for name, value := range opts.Env {
			mask.Add(name, value)
		}
		err = store.Update(id, func(entry *history.Entry) { number = entry.AddExec(mask.Command(opts.Command)) })
	}
	if err != nil {
		e.warnOfHistory(err)
		return func(Result, error) {}
	}
	return func(result Result, failure error) {
		code := &result.ExitCode
		if failure != nil {
			code = nil
		}
		e.warnOfHistory(store.Update(id, func(entry *history.Entry) { entry.EndExec(number, code) }))
	}
}
