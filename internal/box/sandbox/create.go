package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/warm"
	"boxbuild/internal/box/work"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// CreateOptions is documented as runtime.CreateOptions.
type CreateOptions struct {
	Repos   []Repo
	Clone   bool
	Disk    int64
	NATSURL string
	Origin  Origin
	// Draft checks the box, and opens its clones.
	Draft func(context.Context, Outline) (*container.Draft, error)
}

// An Outline is what a new sandbox adds to its spec.
type Outline struct {
	ID    string
	Repos mounts.Folders
	// NATSURL is the address as the box must use it, and NATSServers has each HOST:PORT in it.
	NATSURL     string
	NATSServers []string
	Clones      *work.Use
	// Volumes are for a copy that fills them before the container is made. Disk is its limit.
	Volumes warm.Volumes
	Disk    int64
}

const (
	defaultDisk = 5 * units.GiB
	minDisk     = units.MiB
	maxRepos    = 256
)

// Create makes a workspace's sandbox, and does not start it.
func (s *Sandboxes) Create(ctx context.Context, workspaceID string, opts CreateOptions) (Sandbox, error) {
	box, nats, err := opts.firstRecord(workspaceID)
	if err != nil {
		return Sandbox{}, err
	}
	box.ContainerName = s.containerName(workspaceID)
	unlock, err := s.lock(ctx, workspaceID, true)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	if old, err := s.reconcile(ctx, workspaceID); errors.Is(err, errOtherEngine) {
		return Sandbox{}, fault.Of(fault.ErrConflict, "%w", err)
	} else if err != nil {
		return Sandbox{}, err
	} else if old != nil {
		return Sandbox{}, alreadyExists(workspaceID)
	}

	use := s.clones.Use()
	var created *Sandbox
	draft, err := opts.Draft(ctx, Outline{
		ID: box.ID, Repos: box.repoFolders(), NATSURL: nats.url, NATSServers: nats.servers, Clones: use,
		Volumes: s.earlyVolumes(box), Disk: box.Limits.Disk,
	})
	if err == nil {
		created, err = s.create(ctx, *box, opts.Origin, draft, nats)
	}
	// The use must end before the cleanup, which discards the clones.
	use.End()
	if err == nil {
		_ = s.clearIntent(workspaceID) // So does the next reconciliation.
		return *created, nil
	}
	// A clone that was there before has a user's history and logins.
	box.Repos = slices.DeleteFunc(box.Repos, func(repo Repo) bool { return !use.Made(repo.Path) })
	cleanup, cancel := container.CleanupContext(ctx)
	defer cancel()
	_ = s.abandonCreate(cleanup, workspaceID) // The next reconciliation tries again.
	s.releaseClones(cleanup, box, false)
	return Sandbox{}, err
}

func alreadyExists(workspaceID string) error {
	return fault.Of(fault.ErrConflict, "workspace %q has a sandbox already; choose another id, or remove that one with 'boxbuild sandbox destroy %[1]s'", workspaceID)
}

// create plans the box, makes its container and records it. After an error, neither is left.
func (s *Sandboxes) create(ctx context.Context, box Sandbox, origin Origin, draft *container.Draft, nats natsAddress) (*Sandbox, error) {
	guard, err := s.engine.Guard(draft, box.ID, "")
	if err != nil {
		return nil, err
	}
	if guard != nil {
		// Its mounts' sources exist until then. Nothing has run, so no change is this sandbox's.
		defer func() { _, _ = guard.End() }()
	}
	p, payload, err := detached.Plan(ctx, s.engine, draft, container.NewSetup(box.ContainerName, guard))
	if err != nil {
		return nil, err
	}
	// A gateway reaches the host's loopback.
	if nats.moved && !p.Network.Closed() {
		payload.Warnings = append(payload.Warnings, fault.Messagef("in the box NATS_URL is %s; on Linux the server must listen on the bridge's address "+
			"('docker network inspect bridge' shows it as Gateway), not on loopback alone", nats.masked))
	}
	origin.noteCredentials(p.Network, payload.Credentials)
	id, err := s.engine.Create(ctx, s.request(box, origin, p, payload))
	if errors.Is(err, fault.ErrConflict) {
		err = alreadyExists(box.WorkspaceID)
	}
	var created *Sandbox
	if err == nil {
		if created, err = s.recordCreated(ctx, box.WorkspaceID); err == nil {
			given.Store(box.ID, payload.Credentials)
			return created, nil
		}
		err = errors.Join(err, s.engine.Remove(ctx, id), s.engine.RemoveNetwork(ctx, p.Name))
	}
	cleanup, cancel := container.CleanupContext(ctx)
	defer cancel()
	_ = s.removeFromEngine(cleanup, &Sandbox{WorkspaceID: box.WorkspaceID, Volumes: privateVolumes(p)})
	return nil, err
}

// request completes the first record from the plan, and puts both in the container's labels.
func (s *Sandboxes) request(box Sandbox, origin Origin, p *plan.Plan, payload plan.Payload) container.Request {
	box.Image, box.Network, box.Services = p.Box.Image, p.Network.Mode, p.Services.Names()
	box.Runtime, box.Limits.Limits = p.Box.Confinement.Runtime, p.Box.Confinement.Limits
	record, _ := json.Marshal(box) // Plain data always encodes.
	origin.Version = originVersion
	made, _ := json.Marshal(origin)
	identity := s.identity(&box)
	labels := map[string]string{plan.Label: p.Encode(), labelSandboxRecord: string(record), labelSandboxOrigin: string(made)}
	maps.Copy(labels, oldReleasesRefuse)
	maps.Copy(labels, identity)
	return container.Request{Name: p.Name, Container: p.Box, Payload: payload, Labels: labels, VolumeLabels: identity, LabelUnnamed: true}
}

// identity returns the labels that a sandbox's container and volumes share.
func (s *Sandboxes) identity(box *Sandbox) map[string]string {
	return map[string]string{labelSandboxID: box.ID, labelSandboxWorkspace: box.WorkspaceID, labelSandboxStore: text.ShortHash(s.dir)}
}

func (s *Sandboxes) recordCreated(ctx context.Context, workspaceID string) (*Sandbox, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := container.WithGracePeriod(ctx, container.CleanupTimeout)
	defer cancel()
	box, err := s.adopt(ctx, workspaceID)
	if full, ok := errors.AsType[*diskFullError](err); ok {
		return nil, fmt.Errorf("sandbox %q was not created: %w", workspaceID, state.Unwritable(full.cause))
	} else if err == nil && box == nil {
		return nil, fault.Of(fault.ErrNotFound, "the sandbox's container was removed while it was being created")
	}
	return box, err
}

// privateVolumes are the volumes that have names, and so outlive the container.
func privateVolumes(p *plan.Plan) (names []string) {
	for _, m := range p.Box.Mounts {
		if m.Volume && strings.HasPrefix(m.Source, plan.SandboxPrefix) {
			names = append(names, m.Source)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// firstRecord checks everything that needs no engine, and begins the record.
func (o CreateOptions) firstRecord(workspaceID string) (box *Sandbox, nats natsAddress, err error) {
	if err := checkWorkspaceID(workspaceID); err != nil {
		return nil, nats, err
	}
	disk := cmp.Or(o.Disk, defaultDisk)
	if disk < minDisk {
		return nil, nats, fault.Invalid("a disk limit of %d bytes is below the minimum, 1 MiB; write it with a unit, as in %s", disk, fault.Field("CreateOptions.Disk").Is("5g"))
	}
	if nats, err = parseNATS(o.NATSURL); err != nil {
		return nil, nats, err
	}
	repos, err := resolveRepos(o.Repos)
	if err != nil {
		return nil, nats, err
	}
	if o.Clone && len(repos) == 0 {
		return nil, nats, fault.Invalid("there is no repository to clone; name one, as in %s", fault.Field("CreateOptions.Repos").Is("api=./api"))
	}
	now := time.Now().UTC()
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return &Sandbox{
		ID: hex.EncodeToString(id[:]), WorkspaceID: workspaceID, Status: StatusCreating,
		Repos: repos, Clone: o.Clone, Limits: SandboxLimits{Disk: disk}, NATSURL: nats.masked, CreatedAt: now, UpdatedAt: now,
	}, nats, nil
}
