package runtime

import (
	"context"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/sandbox"
	"boxbuild/internal/fault"
)

// Sandboxes manages boxes that outlive their commands. Each belongs to one
// workspace, and is named by that workspace's id, which the caller chooses.
//
// Any number of goroutines and processes may manage the same sandboxes, and
// any of them may be killed at any time.
type Sandboxes struct {
	engine *Engine
	all    *sandbox.Sandboxes
}

// Sandboxes returns the sandboxes that are recorded in the engine's state folder.
func (e *Engine) Sandboxes() *Sandboxes {
	return &Sandboxes{e, sandbox.New(e.boxes, gatewaySettings()...)}
}

// gatewaySettings are those that a gateway's messages may name.
func gatewaySettings() []string {
	names := []string{"Choice.Overrides"}
	for _, t := range []reflect.Type{reflect.TypeFor[Spec](), reflect.TypeFor[Network](), reflect.TypeFor[Gateway]()} {
		for field := range t.Fields() {
			names = append(names, t.Name()+"."+field.Name)
		}
	}
	return names
}

// Create makes a workspace's sandbox, and does not start it. A failed Create
// leaves nothing behind.
func (s *Sandboxes) Create(ctx context.Context, workspaceID string, opts CreateOptions) (Sandbox, error) {
	if err := opts.Spec.Validate(); err != nil {
		return Sandbox{}, err
	}
	draft := func(ctx context.Context, box sandbox.Outline) (*container.Draft, error) {
		spec := opts.Spec
		spec.Env = map[string]string{}
		maps.Copy(spec.Env, opts.Spec.Env)
		delete(spec.Env, contract.EnvWorkspaceID)
		if box.NATSURL != "" {
			spec.Env["NATS_URL"] = box.NATSURL
		}
		req := request{Kind: plan.Sandbox, Folders: box.Repos, Command: opts.Command, WorkspaceID: workspaceID, SandboxID: box.ID, Volumes: box.Volumes, Disk: box.Disk}
		if opts.Clone {
			req.Clone = workspaceID
		}
		// The repositories' projects may close the network.
		spec, err := s.engine.restrict(spec, req)
		if err != nil {
			return nil, err
		}
		if mode := fault.Field("Network.Mode"); box.NATSURL != "" && spec.Network.Mode == NetworkNone {
			return nil, fault.Invalid("%s cannot work with %s, where the box reaches no server; drop it, or use %s",
				fault.Field("CreateOptions.NATSURL"), mode.Is(NetworkNone), mode.Is(NetworkAllowlist))
		} else if spec.Network.Closed() {
			spec.Network.Allow = slices.Concat(spec.Network.Allow, box.NATSServers)
		}
		return s.engine.draft(ctx, spec, req, box.Clones)
	}
	repos := convertSlice(opts.Repos, func(r Repo) sandbox.Repo { return sandbox.Repo(r) })
	box, err := s.all.Create(ctx, workspaceID, sandbox.CreateOptions{
		Repos: repos, Clone: opts.Clone, Disk: opts.Disk, NATSURL: opts.NATSURL, Origin: opts.Spec.origin(), Draft: draft,
	})
	return publicSandbox(box), err
}

func (s Spec) origin() sandbox.Origin {
	origin := sandbox.Origin{EnvFiles: s.hostKeys.Files()}
	if file := s.Project.realFile(); file != "" {
		origin.Project = filepath.Dir(file)
	}
	// A caller who asks for a gateway by name may bring one, as the last release required.
	n := s.Network
	origin.AwaitsMonitor = n.Mode == NetworkAllowlist || n.MaxTokens > 0 || n.ProviderHeader != "" || n.SSHAgent
	return origin
}

// Start starts a sandbox, with what its volumes held when it stopped, and returns once it
// accepts commands, its network works and its setup is done. It does nothing to one that is running.
//
// Start runs this program again, as the sandbox's keeper. That process is its gateway, and keeps the
// secret files in its folders covered, until the sandbox ends. It does its work while packages are
// initialised, and never reaches main. If it is killed, the next Start, Exec or Attach brings it back.
//
// The sandbox's key and secrets are never stored. They are those that this process gave to Create,
// or else come from its environment, the env files that Create had used, or ./.env. A secret that Create
// did not take from the environment is looked for only in those files. If one is missing and no
// running [Sandboxes.Monitor] has it, the error matches [ErrInvalid]. But a sandbox whose Network names
// NetworkAllowlist, or has MaxTokens, ProviderHeader or SSHAgent, starts without its key or ssh agent. Start
// then warns, and its command waits for a monitor or a Start that has them.
func (s *Sandboxes) Start(ctx context.Context, workspaceID string) (Sandbox, error) {
	return s.StartWith(ctx, workspaceID, StartOptions{})
}

// StartWith is [Sandboxes.Start] with options.
func (s *Sandboxes) StartWith(ctx context.Context, workspaceID string, opts StartOptions) (Sandbox, error) {
	box, err := s.all.Start(ctx, workspaceID, sandbox.StartOptions(opts))
	return publicSandbox(box), err
}

// Stop stops a sandbox and keeps its volumes. It does nothing to one that is
// not running. Either way it reports, through [Options.Warn], what changed in
// the repositories that a host tool would run, and its gateway's refusals and tokens.
func (s *Sandboxes) Stop(ctx context.Context, workspaceID string, opts StopOptions) (Sandbox, error) {
	box, err := s.all.Stop(ctx, workspaceID, sandbox.StopOptions(opts))
	return publicSandbox(box), err
}

// Destroy removes a sandbox and its own volumes, even while it runs, and never a repository. A
// private clone with work that was never applied stays, with a warning. It reports changes as Stop
// does. A workspace with no sandbox is not an error: existed is then false.
func (s *Sandboxes) Destroy(ctx context.Context, workspaceID string, opts DestroyOptions) (existed bool, err error) {
	return s.all.Destroy(ctx, workspaceID, sandbox.DestroyOptions(opts))
}

// Exec runs a command in a running sandbox, and streams its output. A command
// that fails is a Result, not an error.
//
// Cancelling ctx ends the command and every process that it started: SIGTERM, and after two seconds
// SIGKILL. Only a process that detached with setsid survives. If the engine does not answer, Exec
// returns [ErrUnavailable], and the next Exec or [Connect] ends the command.
func (s *Sandboxes) Exec(ctx context.Context, workspaceID string, opts ExecOptions) (Result, error) {
	result, err := s.all.Exec(ctx, workspaceID, opts.internal())
	return Result(result), err
}

// Output is like Exec, but captures the output instead of using opts.Streams' writers. A
// command that writes more than [MaxOutput] to a stream is ended, and what was
// kept comes with an error that matches [ErrOutputLimit].
func (s *Sandboxes) Output(ctx context.Context, workspaceID string, opts ExecOptions) (Output, error) {
	out, err := s.all.Output(ctx, workspaceID, opts.internal())
	return Output{Result(out.Result), out.Stdout, out.Stderr}, err
}

// Attach shows the agent's TUI until the user leaves it or ctx ends. The agent itself is
// a server in the sandbox, started by the first Attach, which keeps working with no
// terminal. A later Attach takes over from an earlier one.
func (s *Sandboxes) Attach(ctx context.Context, workspaceID string, opts AttachOptions) (Result, error) {
	result, err := s.all.Attach(ctx, workspaceID, sandbox.AttachOptions(opts))
	return Result(result), err
}

// Logs copies the output of a sandbox's command and of its agent's server. The
// output of Exec is not included. It works on a stopped sandbox too.
func (s *Sandboxes) Logs(ctx context.Context, workspaceID string, opts LogsOptions) error {
	return s.all.Logs(ctx, workspaceID, sandbox.LogsOptions(opts))
}

// List returns the sandboxes on this engine, ordered by workspace id. Unless
// something happened outside boxbuild, it is one call to the engine.
func (s *Sandboxes) List(ctx context.Context) ([]Sandbox, error) {
	boxes, err := s.all.List(ctx)
	return convertSlice(boxes, publicSandbox), err
}

// Inspect returns a workspace's snapshot. If its sandbox is running, that takes
// a health check, which can last two seconds and stops a sandbox that is over
// its disk limit. A workspace with no sandbox is not an error.
func (s *Sandboxes) Inspect(ctx context.Context, workspaceID string) (Snapshot, error) {
	snapshot, err := s.all.Inspect(ctx, workspaceID)
	return publicSnapshot(snapshot), err
}

// Events yields the recorded events in order. An error is the last thing
// yielded. What happens outside boxbuild is recorded when Monitor or any
// other method notices it; Events itself does not ask the engine.
func (s *Sandboxes) Events(ctx context.Context, opts EventsOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range s.all.Events(ctx, sandbox.EventsOptions(opts)) {
			if !yield(publicEvent(event), err) {
				return
			}
		}
	}
}

// LastSeq returns the Seq of the last event, or 0. With it as
// [EventsOptions.After], a reader gets only what happens from now on.
func (s *Sandboxes) LastSeq(ctx context.Context) (uint64, error) {
	return s.all.LastSeq(ctx)
}

// Monitor watches all sandboxes until ctx ends, and then returns its cause. It
// records what happens to them, checks their health and enforces their disk limits.
//
// It is also the gateway of each sandbox that starts meanwhile, if it has that one's key and secrets.
// It takes over one that a keeper serves only if it has another key, or a Gateway.Log. When
// the monitor ends, the keepers that have the values take over.
//
// A problem, such as an engine that restarts, is reported to [Options.Warn], and the monitor
// keeps running. A second monitor waits, and takes over when the first ends.
func (s *Sandboxes) Monitor(ctx context.Context, opts MonitorOptions) error {
	if opts.Gateway.APIKey != "" {
		return fault.Invalid("a monitor serves the boxes of many providers, and none may get another's key; give %s instead of %s",
			fault.Field("Gateway.Keys"), fault.Field("Gateway.APIKey"))
	}
	gateway := container.Gateway{Key: os.Getenv, SSHAuthSock: opts.Gateway.SSHAuthSock, Log: opts.Gateway.Log}
	if opts.Gateway.Keys != nil {
		gateway.Key = opts.Gateway.Keys.Key
	}
	return s.all.Monitor(ctx, sandbox.MonitorOptions{Interval: opts.Interval, Gateway: gateway})
}
