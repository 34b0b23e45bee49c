package editor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
)

const (
	// firstWait is how long a keeper waits for its box, and rebuildWait how long if one runs already.
	firstWait   = 5 * time.Minute
	rebuildWait = time.Minute
)

// A Box is what an editor is to start.
type Box struct {
	// Project is the name of the Compose project.
	Project string
	// Workspace is the folder that the editor opens.
	Workspace string
	// File is the one that Write writes.
	File string
	// Settings changes with all that restricts the box, but for Allow, which may grow while it runs.
	Settings string
	Allow    []string
	Draft    *container.Draft
	// Proxies are by the names in [standalone.ProxyKeys].
	Proxies map[string]string
	// Write writes the Compose file. Each container gets the labels.
	Write func(p *plan.Plan, payload plan.Payload, labels map[string]string) error
}

func (b Box) start(e *container.Engine, id string) start {
	return start{State: e.State, Project: b.Project, ID: id, File: files.RealFolder(b.File)}
}

func (b Box) labels(s start) map[string]string {
	return map[string]string{labelProject: b.Project, labelStart: s.ID, labelSettings: b.Settings, labelAllow: b.allowLabel()}
}

// Describe writes a Compose file that an editor can read, and that nothing can start.
func Describe(e *container.Engine, b Box) error {
	s := b.start(e, "none")
	p, payload, err := b.Draft.Plan(container.Setup{Ticket: s.ticket()})
	if err != nil {
		return err
	}
	return b.Write(p, payload, b.labels(s))
}

// Prepare writes the Compose file for one start, and leaves a keeper waiting for that.
func Prepare(ctx context.Context, e *container.Engine, b Box) error {
	if err := b.checkName(ctx, e); err != nil {
		return err
	}
	s := b.start(e, state.EditorPrefix+strings.ToLower(rand.Text()[:12]))
	unlock, err := state.Lock{Path: s.projectDir() + ".lock"}.Wait(ctx)
	if err != nil {
		return state.Unwritable(err)
	}
	defer unlock()
	running, err := b.clearEarlier(ctx, e)
	if err != nil {
		return err
	}
	lease, err := e.State.TryLease(s.ID)
	if err != nil {
		return err
	}
	defer lease.Release()
	j, err := b.begin(ctx, e, s)
	if err == nil {
		j.Wait = firstWait
		if running {
			j.Wait = rebuildWait
		}
		err = j.launch(lease)
	}
	if err != nil {
		s.abandon()
	}
	return err
}

// begin guards the folders, and plans the box.
func (b Box) begin(ctx context.Context, e *container.Engine, s start) (*job, error) {
	// First, since the next start finds by this folder what a killed process has left.
	if err := state.WriteFile(s.ticket(), nil); err != nil {
		return nil, err
	}
	guard, err := e.GuardDetached(b.Draft, s.ID)
	if err != nil {
		return nil, err
	}
	setup := container.NewSetup("", guard)
	setup.Ticket = s.ticket()
	p, payload, err := detached.Plan(ctx, e, b.Draft, setup)
	if err != nil {
		return nil, err
	}
	for _, warning := range payload.Warnings {
		e.Warn("%s", warning)
	}
	e.History().TrimIfDue()
	// This may start a container, for which a keeper lacks the isolation flags.
	e.RecordPackages(ctx, p.ImageID, p.Box.Confinement.Runtime)
	j := &job{
		Start: s, Engine: e.Client.Host(), Plan: p, Keys: standalone.Keys(payload.Credentials, b.Proxies),
		Folders: detached.NewFolders(detached.Guard(e.State, s.ID, b.Draft.Main, p.Workspace), p.Workspace, time.Time{}),
	}
	for _, pair := range payload.Env {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(p.Export.Referenced, name) {
			j.Variables = append(j.Variables, pair)
		}
	}
	return j, b.Write(p, payload, b.labels(s))
}

// abandon is for a start whose box never ran, so that no change in the folders is its own.
func (s start) abandon() {
	_, _ = gitguard.End(s.State, s.ID)
	_ = errors.Join(trust.BoxEnded(s.ID), state.Remove(s.dir()))
}

// launch returns once the keeper waits for its box.
func (j *job) launch(lease *state.Lease) error {
	failed := func(cause error) error { return fmt.Errorf("cannot start the %s process: %w", keeperName, cause) }
	cmd, err := detached.Command(keeperName, j.Start.Project)
	if err != nil {
		return failed(err)
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err = cmp.Or(inErr, outErr); err == nil {
		err = lease.PassTo(cmd)
	}
	if err != nil {
		return failed(err)
	}
	// If this fails, the keeper has ended, and says why.
	_ = errors.Join(json.NewEncoder(in).Encode(j), in.Close())
	answer, _ := io.ReadAll(io.LimitReader(out, 64*units.KiB))
	go func() { _ = cmd.Wait() }()
	if string(answer) != waiting {
		return failed(errors.New(cmp.Or(string(answer), "it has ended")))
	}
	return nil
}
