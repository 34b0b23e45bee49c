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
	"path"
	"slices"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// CreateOptions describes a sandbox. Only Spec.Image is required.
type CreateOptions struct {
	Spec container.Spec
	// Repos are mounted under /workspace, which is itself one of the sandbox's
	// own volumes.
	Repos []Repo
	// Clone gives it a private clone of each repository, named by the workspace's id,
	// in place of the folder.
	Clone bool
	// Disk bounds, in bytes, what the sandbox keeps in its own volumes. A health
	// check stops a sandbox that is over it. The default is 5 GiB.
	Disk int64
	// NATSURL becomes NATS_URL in the box, with host.docker.internal in place of
	// a loopback host. It may list several servers, with commas between.
	NATSURL string
	// Command runs at each start. Its output is the sandbox's logs, and its end
	// is the sandbox's. With none, the sandbox waits for Exec and Attach.
	Command []string
}

const (
	defaultDisk = 5 * units.GiB
	minDisk     = units.MiB
	maxRepos    = 256

	afterGateway = `until ` + contract.AwaitRelay + ` 2>/dev/null; do sleep 1; done; exec "$@"`
)

// Create makes a workspace's sandbox, and does not start it.
func (s *Sandboxes) Create(ctx context.Context, workspaceID string, opts CreateOptions) (_ Sandbox, failure error) {
	box, nats, err := opts.plan(workspaceID)
	if err != nil {
		return Sandbox{}, err
	}
	unlock, err := s.lock(ctx, workspaceID, true)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	exists := fault.Of(fault.ErrConflict, "workspace %q has a sandbox already; choose another id, or remove that one with 'boxbuild sandbox destroy %[1]s'", workspaceID)
	if old, err := s.reconcile(ctx, workspaceID); errors.Is(err, errOtherEngine) {
		return Sandbox{}, fault.Of(fault.ErrConflict, "%w", err)
	} else if err != nil {
		return Sandbox{}, err
	} else if old != nil {
		return Sandbox{}, exists
	}

	spec := opts.Spec
	spec.Env = map[string]string{}
	maps.Copy(spec.Env, opts.Spec.Env)
	spec.Env["WORKSPACE_ID"] = workspaceID
	if nats.url != "" {
		spec.Env["NATS_URL"] = nats.url
	}
	b, err := s.blueprint(ctx, spec, box)
	if err != nil {
		return Sandbox{}, err
	}
	// The repositories' projects may have restricted these.
	box.Network, box.Runtime = cmp.Or(b.Spec.Network.Mode, container.NetworkOpen), b.Spec.Runtime
	if opts.NATSURL != "" && b.Spec.Network.Closed() {
		return Sandbox{}, natsNeedsARoute(box.Network)
	}
	box.ContainerName = s.containerName(workspaceID)
	private, err := s.complete(b, box, opts.Command)
	if err != nil {
		return Sandbox{}, err
	}
	planned := *box
	defer func() {
		if failure != nil {
			ctx, cancel := container.CleanupContext(ctx)
			defer cancel()
			_ = s.removeFromEngine(ctx, &Sandbox{WorkspaceID: workspaceID, Volumes: private})
			s.releaseClones(ctx, &planned, false)
		}
	}()
	// It ends before the cleanup above, which discards.
	use := s.clones.Use()
	defer use.End()
	if err := mountClones(ctx, use, b, box); err != nil {
		return Sandbox{}, err
	}
	if _, err := s.engine.PlanServices(ctx, b, box.ID); err != nil {
		return Sandbox{}, err
	}
	if nats.moved {
		b.Warnings = append(b.Warnings, "in the box NATS_URL is "+nats.masked+
			"; on Linux the server must listen on the bridge's address ('docker network inspect bridge' shows it as Gateway), not on loopback alone")
	}
	unguard, err := s.guardCreate(ctx, box, b)
	if err != nil {
		return Sandbox{}, err
	}
	defer unguard()

	id, err := s.engine.Create(ctx, box.ContainerName, b)
	if errors.Is(err, fault.ErrConflict) {
		return Sandbox{}, exists
	} else if err != nil {
		return Sandbox{}, err
	}
	if err = context.Cause(ctx); err == nil {
		finishing, cancel := container.WithGracePeriod(ctx, container.CleanupTimeout)
		defer cancel()
		if box, err = s.adopt(finishing, workspaceID); err == nil && box == nil {
			err = fault.Of(fault.ErrNotFound, "the sandbox's container was removed while it was being created")
		}
	}
	if full, ok := errors.AsType[*diskFullError](err); ok {
		err = fmt.Errorf("sandbox %q was not created: %w", workspaceID, fault.Records(full.cause))
	}
	if err != nil {
		return Sandbox{}, errors.Join(err, s.engine.Remove(ctx, id))
	}
	return *box, nil
}

// plan checks everything that needs no engine, and drafts the record.
func (o CreateOptions) plan(workspaceID string) (box *Sandbox, nats natsAddress, err error) {
	fail := func(err error) (*Sandbox, natsAddress, error) { return nil, natsAddress{}, err }
	if err := cmp.Or(checkWorkspaceID(workspaceID), o.Spec.Validate()); err != nil {
		return fail(err)
	}
	disk := cmp.Or(o.Disk, defaultDisk)
	if disk < minDisk {
		return fail(fault.Invalid("a disk limit of %d bytes is below the least, 1 MiB; write it with a unit, as in CreateOptions.Disk=5g", disk))
	}
	if o.NATSURL != "" && o.Spec.Network.Closed() {
		return fail(natsNeedsARoute(o.Spec.Network.Mode))
	}
	if nats, err = parseNATS(o.NATSURL); err != nil {
		return fail(err)
	}
	repos, err := resolveRepos(o.Repos)
	if err != nil {
		return fail(err)
	}
	now := time.Now().UTC()
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return &Sandbox{
		ID: hex.EncodeToString(id[:]), WorkspaceID: workspaceID, Status: StatusCreating,
		Image: o.Spec.Image, Runtime: o.Spec.Runtime, Repos: repos, Clone: o.Clone, Limits: SandboxLimits{Disk: disk},
		Network: cmp.Or(o.Spec.Network.Mode, container.NetworkOpen), NATSURL: nats.masked, CreatedAt: now, UpdatedAt: now,
	}, nats, nil
}

func natsNeedsARoute(mode container.NetworkMode) error {
	return fault.Invalid("CreateOptions.NATSURL cannot work with Network.Mode=%s, where the box has no route and NATS clients cannot use an HTTP proxy; drop it, or use Network.Mode=open", mode)
}

func resolveRepos(given []Repo) ([]Repo, error) {
	if len(given) > maxRepos {
		return nil, fault.Invalid("%d repositories are over the limit of %d; mount the folder that holds them", len(given), maxRepos)
	}
	repos := []Repo{}
	for _, repo := range given {
		switch {
		case !container.PlainName.MatchString(repo.Name):
			return nil, fault.Invalid("%.140q cannot name a repository's folder under /workspace: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", repo.Name)
		case slices.ContainsFunc(repos, func(r Repo) bool { return r.Name == repo.Name }):
			return nil, fault.Invalid("two repositories are named %s; give each its own name", repo.Name)
		case repo.Path == "":
			return nil, fault.Invalid("the repository %s has no path; write CreateOptions.Repos=%[1]s=PATH", repo.Name)
		}
		source, err := container.ResolveFolder(repo.Path)
		if err != nil {
			return nil, fault.Invalid("repository %s: %w", repo.Name, err)
		}
		// The guards of the inner one would not cover it where the outer one shows it.
		for _, other := range repos {
			if files.Within(other.Path, source) || files.Within(source, other.Path) {
				return nil, fault.Invalid("the repositories %s (%s) and %s (%s) overlap; mount only the outer one", other.Name, other.Path, repo.Name, source)
			}
		}
		repos = append(repos, Repo{Name: repo.Name, Path: source})
	}
	return repos, nil
}

// complete makes a blueprint a sandbox's, and fills in box's limits as those that the
// engine will enforce. It returns the volumes of its private folders.
func (s *Sandboxes) complete(b *container.Blueprint, box *Sandbox, command []string) (private []string, err error) {
	labels := map[string]string{labelSandboxID: box.ID, labelSandboxWorkspace: box.WorkspaceID, labelSandboxStore: container.ShortHash(s.dir)}
	// Volumes with no name are made and, on a failure, removed with the container,
	// so that creating is a single step that cannot be left half done.
	b.MountState("", labels)
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeVolume, Target: contract.Workspace})
	for i, m := range b.Host.Mounts {
		if m.Type == mount.TypeVolume {
			b.Host.Mounts[i].VolumeOptions = &mount.VolumeOptions{Labels: labels}
		}
	}
	// These are mounted twice, and so need names.
	private = b.MountPrivate("boxbuild-sandbox-v1-"+box.ID, labels)
	if len(command) > 0 && box.Network == container.NetworkAllowlist {
		// Begun before its gateway, the command would find no network.
		command = container.Shell(afterGateway, command...)
	}
	b.Config.Cmd = append([]string{contract.SandboxMain}, command...)
	b.Host.LogConfig = s.engine.BoundedLog()
	b.NameVariables("WORKSPACE_ID")
	box.Services = slices.Sorted(maps.Keys(b.Spec.Services))

	r := b.Host.Resources
	box.Limits.Limits = container.Limits{Memory: r.Memory, CPUs: float64(r.NanoCPUs) / 1e9, CPUShares: r.CPUShares}
	if r.PidsLimit != nil {
		box.Limits.Pids = *r.PidsLimit
	}
	record, err := json.Marshal(box)
	maps.Copy(b.Config.Labels, labels)
	b.Config.Labels[labelSandboxRecord] = string(record)
	return private, err
}

// folders are the repositories that are mounted from the host.
func (box *Sandbox) folders() (folders []container.Folder) {
	for _, repo := range box.Repos {
		if !box.Clone {
			folders = append(folders, repo.folder())
		}
	}
	return folders
}

func (r Repo) folder() container.Folder {
	return container.Folder{Source: r.Path, Target: path.Join(contract.Workspace, r.Name)}
}
