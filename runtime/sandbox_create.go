package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

// sandboxMain is the image's program that keeps a sandbox alive.
const sandboxMain = "/usr/local/libexec/boxbuild/sandbox-main"

// CreateOptions describes a sandbox. Only Spec.Image is required.
type CreateOptions struct {
	Spec Spec
	// Repos are mounted under /workspace, which is itself one of the sandbox's
	// own volumes.
	Repos []Repo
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
)

// Create makes a workspace's sandbox, and does not start it. A failed Create
// leaves nothing behind.
func (s *Sandboxes) Create(ctx context.Context, workspaceID string, opts CreateOptions) (Sandbox, error) {
	box, folders, nats, err := opts.plan(workspaceID)
	if err != nil {
		return Sandbox{}, err
	}
	unlock, err := s.lock(ctx, workspaceID, true)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	exists := errorOf(ErrConflict, "workspace %q has a sandbox already; choose another id, or remove that one with 'boxbuild sandbox destroy %[1]s'", workspaceID)
	if old, err := s.settle(ctx, workspaceID); errors.Is(err, errOtherEngine) {
		return Sandbox{}, errorOf(ErrConflict, "%w", err)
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
	b, err := s.engine.blueprint(ctx, spec, folders)
	if err != nil {
		return Sandbox{}, err
	}
	box.ContainerName = s.containerName(workspaceID)
	if err := b.forSandbox(box, shortHash(s.dir), opts.Command); err != nil {
		return Sandbox{}, err
	}
	if nats.moved {
		b.warnings = append(b.warnings, "in the box NATS_URL is "+nats.masked+
			"; on Linux the server must listen on the bridge's address ('docker network inspect bridge' shows it as Gateway), not on loopback alone")
	}
	unguard, err := s.guardCreate(box, b)
	if err != nil {
		return Sandbox{}, err
	}
	defer unguard()
	if _, err := applyNetwork(spec.Network, Gateway{}, b.Config, b.Host); err != nil {
		return Sandbox{}, err
	}

	id, err := s.engine.create(ctx, box.ContainerName, b)
	if errors.Is(err, ErrConflict) {
		return Sandbox{}, exists
	} else if err != nil {
		return Sandbox{}, err
	}
	if err = context.Cause(ctx); err == nil {
		finishing, cancel := cleanupContext(ctx)
		defer cancel()
		if box, err = s.adopt(finishing, workspaceID); err == nil && box == nil {
			err = errorOf(ErrNotFound, "the sandbox's container was removed while it was being created")
		}
	}
	if err != nil {
		return Sandbox{}, errors.Join(err, s.engine.removeRun(ctx, id))
	}
	return *box, nil
}

// plan checks everything that needs no engine, and drafts the record.
func (o CreateOptions) plan(workspaceID string) (box *Sandbox, folders []folder, nats natsAddress, err error) {
	fail := func(err error) (*Sandbox, []folder, natsAddress, error) { return nil, nil, natsAddress{}, err }
	if err := cmp.Or(checkWorkspaceID(workspaceID), o.Spec.Validate()); err != nil {
		return fail(err)
	}
	disk := cmp.Or(o.Disk, defaultDisk)
	if disk < minDisk {
		return fail(invalidf("a disk limit of %d bytes is below the least, 1 MiB; write it with a unit, as in --disk 5g", disk))
	}
	if o.NATSURL != "" && o.Spec.Network.closed() {
		return fail(invalidf("--nats-url cannot work with --network %s, where the box has no route and NATS clients cannot use an HTTP proxy; drop it, or use --network open", o.Spec.Network.Mode))
	}
	if nats, err = parseNATS(o.NATSURL); err != nil {
		return fail(err)
	}
	repos, err := resolveRepos(o.Repos)
	if err != nil {
		return fail(err)
	}
	for _, repo := range repos {
		folders = append(folders, folder{source: repo.Path, target: path.Join(workspacePath, repo.Name)})
	}
	now := time.Now().UTC()
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return &Sandbox{
		ID: hex.EncodeToString(id[:]), WorkspaceID: workspaceID, Status: StatusCreating,
		Image: o.Spec.Image, Repos: repos, Limits: SandboxLimits{Disk: disk},
		Network: cmp.Or(o.Spec.Network.Mode, NetworkOpen), NATSURL: nats.masked, CreatedAt: now, UpdatedAt: now,
	}, folders, nats, nil
}

func resolveRepos(given []Repo) ([]Repo, error) {
	if len(given) > maxRepos {
		return nil, invalidf("%d repositories are over the limit of %d; mount the folder that holds them", len(given), maxRepos)
	}
	repos := []Repo{}
	for _, repo := range given {
		switch {
		case !plainName.MatchString(repo.Name):
			return nil, invalidf("%.140q cannot name a repository's folder under /workspace: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", repo.Name)
		case slices.ContainsFunc(repos, func(r Repo) bool { return r.Name == repo.Name }):
			return nil, invalidf("two repositories are named %s; give each its own name", repo.Name)
		case repo.Path == "":
			return nil, invalidf("the repository %s has no path; write --repo %[1]s=PATH", repo.Name)
		}
		source, err := resolveFolder(repo.Path)
		if err != nil {
			return nil, invalidf("repository %s: %w", repo.Name, err)
		}
		// The guards of the inner one would not cover it where the outer one shows it.
		for _, other := range repos {
			if within(other.Path, source) || within(source, other.Path) {
				return nil, invalidf("the repositories %s (%s) and %s (%s) overlap; mount only the outer one", other.Name, other.Path, repo.Name, source)
			}
		}
		repos = append(repos, Repo{Name: repo.Name, Path: source})
	}
	return repos, nil
}

// forSandbox completes the blueprint, and box's limits with those that the
// engine will enforce.
func (b *blueprint) forSandbox(box *Sandbox, store string, command []string) error {
	labels := map[string]string{labelSandboxID: box.ID, labelSandboxWorkspace: box.WorkspaceID, labelSandboxStore: store}
	// Volumes with no name are made and, on a failure, removed with the container,
	// so that creating is a single step that cannot be left half done.
	b.mountState("", labels)
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeVolume, Target: workspacePath})
	for i, m := range b.Host.Mounts {
		if m.Type == mount.TypeVolume {
			b.Host.Mounts[i].VolumeOptions = &mount.VolumeOptions{Labels: labels}
		}
	}
	if len(command) > 0 && box.Network == NetworkAllowlist {
		// Begun before its gateway, the command would find no network.
		command = shell(`until `+awaitRelay+` 2>/dev/null; do sleep 1; done; exec "$@"`, command...)
	}
	b.Config.Cmd = append([]string{sandboxMain}, command...)
	// The engine's default may have no bound, or be a driver that cannot be read back.
	b.Host.LogConfig = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m"}}
	if !b.podman {
		b.Host.LogConfig.Config["max-file"] = "2"
	}

	r := b.Host.Resources
	box.Limits.Limits = Limits{Memory: r.Memory, CPUs: float64(r.NanoCPUs) / 1e9, CPUShares: r.CPUShares}
	if r.PidsLimit != nil {
		box.Limits.Pids = *r.PidsLimit
	}
	record, err := json.Marshal(box)
	maps.Copy(b.Config.Labels, labels)
	b.Config.Labels[labelSandboxRecord] = string(record)
	return err
}
