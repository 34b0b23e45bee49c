package container

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/service"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// A Layout is a box and its services, for another program to start. No boxbuild
// runs beside them, so they have neither the gateway nor the git guard.
type Layout struct {
	Box      *Blueprint
	Sidecars []Sidecar
	// Await is of the box's image. Its entrypoint ends once every service answers.
	// It is nil with no services.
	Await *Blueprint
	// Files has the contents of the bind mounts that no host holds, by their sources.
	Files map[string][]byte
}

// A Sidecar is a service of a Layout.
type Sidecar struct {
	*Blueprint
	Name string
	// Data is the volume that has to be the user's before the server starts, if any has.
	Data string
}

// StateVolume names a Layout's volume for history and caches, and starts the names
// of its private folders' volumes.
const StateVolume = "state"

// Idle is the command that keeps a box alive, or runs command. As the first process it
// also does an init's work: it reaps orphans, and passes a stop on to all that runs.
func Idle(command ...string) []string {
	if len(command) == 0 {
		command = []string{"sleep", "infinity"}
	}
	return append([]string{contract.SandboxMain}, command...)
}

// Layout lays out a box on a folder of this engine's host. Its spec needs no gateway,
// and the engine holds its images.
func (e *Engine) Layout(ctx context.Context, spec Spec, workspace string) (*Layout, error) {
	b, err := e.Blueprint(ctx, spec, []Folder{{Source: workspace, Target: contract.Workspace}}, Gateway{})
	if err != nil {
		return nil, err
	}
	b.pinHidden()
	planned := map[string]plannedService{}
	for name, s := range spec.Services {
		if planned[name], err = e.planService(ctx, name, s); err != nil {
			return nil, err
		}
	}
	script, err := e.share(servicesScript)
	if err != nil {
		return nil, err
	}
	return b.layOut(planned, script, func() *api.HostConfig {
		other := &Blueprint{Host: e.Isolation(spec.Limits)}
		b.facts.Adapt(other.Host)
		other.dropUnenforced(b.facts)
		return other.Host
	}), nil
}

// Agent returns the agent of an image that the engine holds.
func (e *Engine) Agent(ctx context.Context, ref string) (agent.Agent, error) {
	found, err := e.inspectImage(ctx, ref)
	return found.agent, err
}

// LayoutWithoutHost lays out a box whose workspace is a volume, and that has nothing of
// any host. Its spec needs no gateway. images has the configuration of each service's.
func LayoutWithoutHost(spec Spec, isolation func(Limits) *api.HostConfig, a agent.Agent, images map[string]ocispec.ImageConfig) (_ *Layout, err error) {
	b := newBlueprint(spec, isolation(spec.Limits), engine.Facts{})
	if b.Agent, b.user = a, boxUser; spec.User != "" {
		if b.user, err = parseUser(spec.User); err != nil {
			return nil, err
		}
	}
	b.Config.User = b.user.String()
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: "workspace", Target: contract.Workspace})
	// All of this workspace is the box's own, so only the home folder has private ones.
	if err := b.planPrivate(nil); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, f := range spec.files() {
		files[f.name] = f.content
		b.bind(f.name, f.target, true)
	}
	if _, err := b.applyNetwork(Gateway{}); err != nil {
		return nil, err
	}
	planned := map[string]plannedService{}
	for name, s := range spec.Services {
		files["services"] = servicesScript
		if planned[name] = (plannedService{s, signalNumber(service.Presets[s.Preset].StopSignal)}); s.Image != "" {
			if planned[name], err = planImageService(name, s, images[s.Image]); err != nil {
				return nil, fault.Invalid("%w", err)
			}
		}
	}
	l := b.layOut(planned, "services", func() *api.HostConfig { return isolation(spec.Limits) })
	l.Files = files
	return l, nil
}

// layOut adds the state, and the services, whose script has this source.
func (b *Blueprint) layOut(planned map[string]plannedService, script string, isolation func() *api.HostConfig) *Layout {
	b.MountState(StateVolume, nil)
	b.MountPrivate(StateVolume, nil)
	l := &Layout{Box: b}
	if len(planned) == 0 {
		return l
	}
	beside := func(image string) *Blueprint {
		other := &Blueprint{Host: isolation(), Config: &api.Config{Image: cmp.Or(image, b.Spec.Image), User: contract.User}}
		if other.Host.Runtime = b.Host.Runtime; image == "" {
			other.bind(script, servicesScriptPath, true)
		}
		return other
	}
	l.Await = beside("")
	l.Await.Config.Entrypoint = servicesCommand("wait", seconds(servicePatience))
	for _, name := range slices.Sorted(maps.Keys(planned)) {
		s := planned[name]
		l.Await.Config.Entrypoint = append(l.Await.Config.Entrypoint, s.probe())
		sidecar := Sidecar{Blueprint: beside(s.Image), Name: name}
		s.configure(sidecar.Blueprint, name, "run")
		data := mount.Mount{Type: mount.TypeVolume, Source: fmt.Sprint("service-", name, "-", s.origin()), Target: contract.State}
		if s.Data != "" {
			sidecar.Data, data.Target, data.VolumeOptions = data.Source, path.Clean(s.Data), &mount.VolumeOptions{NoCopy: true}
		}
		if s.Image == "" || s.Data != "" {
			sidecar.Host.Mounts = append(sidecar.Host.Mounts, data)
		}
		l.Sidecars = append(l.Sidecars, sidecar)
	}
	return l
}

// IsKeyName reports whether agents take a key or a login's token in a variable of this name.
func IsKeyName(variable string) bool { return keyName().MatchString(variable) }
