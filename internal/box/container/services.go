package container

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/service"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// A service shares its box's network namespace and nothing else. So it has the
// box's localhost and no other way out, in every network mode.

//go:embed inbox/services.py
var servicesScript []byte

const (
	servicesScriptPath = "/mnt/boxbuild/services"
	keeperSuffix       = ".keeper"
	// keeperData is where a keeper sees the data of its service.
	keeperData = contract.Scratch + "/data"
	// servicePatience is how long the services may take to answer.
	servicePatience = 2 * time.Minute

	// servicesLabel holds a box's Services.
	servicesLabel = "boxbuild.services"
	// Version 2 is for the plans that an older boxbuild would start with the wrong runtime.
	servicesVersion = 2
	// The labels of a service's containers: the name of the box's, that of the service,
	// the owner of its data, and on a keeper, keeperSuffix.
	serviceBoxLabel    = "boxbuild.service.box"
	serviceNameLabel   = "boxbuild.service.name"
	serviceOwnerLabel  = "boxbuild.service.owner"
	serviceKeeperLabel = "boxbuild.service.keeper"
)

// Services is all that a later process needs to start a box's services.
type Services struct {
	Version int `json:"v"`
	// Owner is whose data they open: a workspace's path, or a sandbox's id.
	Owner  string                    `json:"owner"`
	Image  string                    `json:"image"`
	Limits Limits                    `json:"limits"`
	All    map[string]plannedService `json:"services"`
	// Runtime came with version 2.
	Runtime string `json:"runtime,omitempty"`
}

// plannedService has Data filled in.
type plannedService struct {
	service.Service
	// Stop is the number on Linux of the signal that ends it cleanly.
	Stop int `json:"stop"`
}

// linuxSignals are those that servers stop at. macOS numbers some differently.
var linuxSignals = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "KILL": 9, "USR1": 10, "USR2": 12, "TERM": 15, "WINCH": 28}

func signalNumber(name string) int {
	number, _ := strconv.Atoi(name)
	return cmp.Or(number, linuxSignals[strings.TrimPrefix(strings.ToUpper(name), "SIG")], linuxSignals["TERM"])
}

func validateServices(services map[string]service.Service) error {
	if err := service.Validate(services); err != nil {
		return fault.Invalid("%w", err)
	}
	return nil
}

func servicesCommand(args ...string) []string {
	return append([]string{"/bin/sh", servicesScriptPath}, args...)
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

// PlanServices makes a blueprint, whose command is set, wait for the spec's
// services. With none it returns nil, and asks the engine nothing.
func (e *Engine) PlanServices(ctx context.Context, b *Blueprint, owner string) (*Services, error) {
	// Always set, or the container would inherit an image's label of this name.
	if b.Config.Labels[servicesLabel] = ""; len(b.Spec.Services) == 0 {
		return nil, nil
	}
	box, err := e.Client.ImageInspect(ctx, b.Spec.Image)
	if errdefs.IsNotFound(err) {
		return nil, noImage(b.Spec.Image, err)
	} else if err != nil {
		return nil, fault.Engine("inspect the image", err)
	} else if box.Config == nil {
		return nil, fault.Invalid("the image %s is not a box; 'boxbuild image' builds one", b.Spec.Image)
	}
	plan := &Services{Version: 1, Owner: owner, Image: box.ID, Limits: b.Spec.Limits, All: map[string]plannedService{}}
	if b.Spec.Runtime != "" {
		plan.Version, plan.Runtime = servicesVersion, b.Spec.Runtime
	}
	for name, s := range b.Spec.Services {
		if plan.All[name], err = e.planService(ctx, name, s); err != nil {
			return nil, err
		}
	}
	if err := e.give(b, servicesScript, servicesScriptPath); err != nil {
		return nil, err
	}
	b.Config.Entrypoint = append(servicesCommand("gate", seconds(2*servicePatience)), box.Config.Entrypoint...)
	if len(b.Config.Cmd) == 0 {
		b.Config.Cmd = box.Config.Cmd
	}
	label, err := json.Marshal(plan)
	b.Config.Labels[servicesLabel] = string(label)
	return plan, err
}

func (e *Engine) planService(ctx context.Context, name string, s service.Service) (plannedService, error) {
	planned := plannedService{s, signalNumber(service.Presets[s.Preset].StopSignal)}
	if s.Image == "" {
		return planned, nil
	}
	image, err := e.Client.ImageInspect(ctx, s.Image)
	if errdefs.IsNotFound(err) {
		return planned, fault.Of(fault.ErrImageNotFound, "the engine has no image %s for the service %q; pull it (%w)", s.Image, name, err)
	} else if err != nil || image.Config == nil {
		return planned, fault.Engine("inspect the image of the service "+name, err)
	}
	return planImageService(name, s, image.Config.ImageConfig)
}

func planImageService(name string, s service.Service, image ocispec.ImageConfig) (plannedService, error) {
	planned := plannedService{s, signalNumber(image.StopSignal)}
	volumes := slices.Sorted(maps.Keys(image.Volumes))
	if s.Data == "" && len(volumes) > 1 {
		return planned, fault.Invalid("the image of the service %q has the volumes %q; name the one that is to last, as in data = %q", name, volumes, volumes[0])
	} else if s.Data == "" && len(volumes) == 1 {
		planned.Data = volumes[0]
	}
	return planned, nil
}

// ServicesOf reads a box's labels. It returns nil for a box with no services.
func ServicesOf(labels map[string]string) (*Services, error) {
	if labels[servicesLabel] == "" {
		return nil, nil
	}
	var plan Services
	if json.Unmarshal([]byte(labels[servicesLabel]), &plan) != nil || plan.Version < 1 || plan.Version > servicesVersion {
		return nil, fmt.Errorf("the box's label %s is not in version 1 to %d of its format: use the boxbuild that made the box", servicesLabel, servicesVersion)
	}
	return &plan, nil
}

func (plan *Services) names() []string { return slices.Sorted(maps.Keys(plan.All)) }

// serviceContainer is the same for every box of an owner, so the engine itself
// refuses to open one data folder twice.
func serviceContainer(owner, name string) string {
	return "boxbuild-service-" + ShortHash(owner) + "-" + name
}

// serviceVolumePrefix makes a workspace's service volumes part of its state.
func serviceVolumePrefix(owner string) string {
	return volumePrefix(owner) + "service-"
}

func (s plannedService) origin() string {
	if s.Image != "" {
		return "image"
	}
	return cmp.Or(s.Preset, "command")
}

// volume is another one for each origin, so that no server meets the files of another.
func (plan *Services) volume(name, target string) mount.Mount {
	return mount.Mount{
		Type: mount.TypeVolume, Source: serviceVolumePrefix(plan.Owner) + name + "." + plan.All[name].origin(), Target: target,
		VolumeOptions: &mount.VolumeOptions{Labels: map[string]string{stateLabel: plan.Owner}},
	}
}

// serviceBlueprints returns a service's containers in the order of their start. Another
// image may have no shell, so it runs in the process namespace of a keeper from the
// box's image, which watches the box for it.
func (e *Engine) serviceBlueprints(ctx context.Context, plan *Services, box, name string) ([]*Blueprint, error) {
	facts, err := e.Client.Facts(ctx)
	if err != nil {
		return nil, fault.Engine("prepare the service "+name, err)
	}
	blueprint := func(image string) *Blueprint {
		b := &Blueprint{facts: facts, podman: e.Client.Podman(), remote: e.Client.Remote(), Spec: Spec{Image: image}, Host: e.Isolation(plan.Limits), Config: &api.Config{
			// It sees no file of the host, so it need not be their owner. Databases refuse root.
			Image: image, User: contract.User,
			Labels: map[string]string{serviceBoxLabel: box, serviceNameLabel: name, serviceOwnerLabel: plan.Owner, serviceKeeperLabel: ""},
		}}
		b.Host.Runtime = plan.Runtime
		facts.Adapt(b.Host)
		b.dropUnenforced(facts)
		if b.Host.UsernsMode == engine.KeepID {
			b.Host.UsernsMode = api.UsernsMode("container:" + box)
		}
		b.Host.NetworkMode = api.NetworkMode("container:" + box)
		b.Host.LogConfig = e.BoundedLog()
		return b
	}
	s, own := plan.All[name], blueprint(plan.Image)
	if err := e.give(own, servicesScript, servicesScriptPath); err != nil {
		return nil, err
	}
	stop := strconv.Itoa(s.Stop)
	if s.Image == "" {
		s.configure(own, name, "serve")
		own.Host.Mounts = append(own.Host.Mounts, plan.volume(name, contract.State))
		return []*Blueprint{own}, nil
	}

	other := blueprint(s.Image)
	s.configure(other, name, "")
	own.Config.Entrypoint, own.Config.Labels[serviceKeeperLabel] = servicesCommand("keep", stop), keeperSuffix
	other.Host.PidMode, other.Host.Init = api.PidMode("container:"+serviceContainer(plan.Owner, name)+keeperSuffix), new(false)
	if s.Data != "" {
		// The image's own files there would have an owner that the user cannot become.
		data := plan.volume(name, path.Clean(s.Data))
		data.VolumeOptions.NoCopy = true
		other.Host.Mounts = append(other.Host.Mounts, data)
		own.Host.Mounts = append(own.Host.Mounts, plan.volume(name, keeperData))
	}
	return []*Blueprint{own, other}, nil
}

// configure makes b the server. One from the box's image runs under this verb of the script.
func (s plannedService) configure(b *Blueprint, name, verb string) {
	if s.Image != "" {
		b.Config.Cmd, b.Config.Env = s.Args, environ(s.Env)
		// Servers keep sockets and pid files there. A volume would have the image's owner.
		b.Host.Tmpfs["/run"] = "rw,nosuid,nodev,size=16m,mode=1777"
		return
	}
	preset, command := service.Presets[s.Preset], s.Command
	if s.Preset != "" {
		command = Shell(preset.Start, s.Args...)
	}
	b.Config.Entrypoint = []string{contract.Entrypoint}
	b.Config.Cmd = append(servicesCommand(verb, strconv.Itoa(s.Stop), preset.Package, preset.ShowVersion, preset.Setup), command...)
	b.Config.Env = append([]string{"BOXBUILD_SERVICE=" + name, fmt.Sprint("PORT=", s.ListensOn())}, environ(s.Env)...)
}

// probe is how the script is told to wait for the service.
func (s plannedService) probe() string {
	return fmt.Sprintf("%d:%x:%x", s.ListensOn(), s.Probe().Send, s.Probe().Busy)
}

// BoundedLog is for a container whose output is read later. The engine's default
// may have no bound, or be a driver that cannot be read back.
func (e *Engine) BoundedLog() api.LogConfig {
	log := api.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m"}}
	if !e.Client.Podman() {
		log.Config["max-file"] = "2"
	}
	return log
}
