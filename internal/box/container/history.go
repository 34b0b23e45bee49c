package container

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/provider"
)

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

// MaskOf returns the mask for a container's variables, and for the keys in this process's environment.
func MaskOf(config *api.Config) (mask history.Mask) {
	config = cmp.Or(config, &api.Config{})
	// With no plan to name the user's variables, any may be a secret.
	p, _ := plan.Read(config.Labels)
	for _, pair := range config.Env {
		name, value, _ := strings.Cut(pair, "=")
		if p == nil || plan.IsKeyName(name) {
			mask.Add(name, value)
		} else if _, given := slices.BinarySearch(p.Variables, name); given {
			mask.Add(name, value)
		}
	}
	for _, p := range provider.All {
		mask.Add(p.KeyVariable, os.Getenv(p.KeyVariable))
	}
	return mask
}

// Describe fills in what an entry takes from a box's plan.
func Describe(entry *history.Entry, p *plan.Plan) {
	entry.Agent, entry.Image, entry.ImageDigest, entry.Network = p.Agent, p.Box.Image, p.ImageID, p.Network.Mode
	for _, name := range p.Services.Names() {
		if image := p.Services.All[name].Image; image != "" {
			entry.Services = append(entry.Services, history.Service{Name: name, Image: image})
		}
	}
	for _, f := range p.Workspace.Folders.Writable() {
		entry.Folders = append(entry.Folders, history.Folder{Path: f.Source, Writable: true})
	}
	// These are known only if the gateway sees all the traffic, or all the model calls.
	if p.Network.Closed() {
		entry.Hosts = []history.Host{}
	}
	if p.Network.Mode == plan.None || p.Network.RelaysProvider {
		entry.Tokens = &history.Tokens{}
	}
}

const killed = "boxbuild was killed during the run"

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
