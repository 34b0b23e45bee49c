package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/service"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

const (
	// KeeperSuffix ends the name of a keeper's container.
	KeeperSuffix = ".keeper"
	// KeeperData is where a keeper sees the data of its service.
	KeeperData = contract.Scratch + "/data"
)

// Services run beside the box. Each shares its network namespace and nothing else, and so has
// the box's localhost and no other way out, in every network mode.
type Services struct {
	// Owner is whose data they open: a workspace's owner, or a sandbox's id.
	Owner string `json:"owner,omitempty"`
	// Image is the box's, which has the presets' servers.
	Image string             `json:"image"`
	All   map[string]Service `json:"all"`
}

// Names returns the services' names, sorted.
func (s Services) Names() []string { return slices.Sorted(maps.Keys(s.All)) }

// A Service has its Data filled in.
type Service struct {
	service.Service
	// Stop is the number on Linux of the signal that ends it cleanly.
	Stop int `json:"stop"`
	// ImageID is set if the engine knows Image only by its ID, as after a load from the cache.
	ImageID string `json:"imageId,omitempty"`
}

// KeepsData is false for another image that has no folder which lasts.
func (s Service) KeepsData() bool { return s.Image == "" || s.Data != "" }

// NewService completes a service. image is the configuration of its own image, if it has one.
func NewService(name string, s service.Service, image ocispec.ImageConfig) (Service, error) {
	if s.Image == "" {
		return Service{Service: s, Stop: SignalNumber(service.Presets[s.Preset].StopSignal)}, nil
	}
	volumes := slices.Sorted(maps.Keys(image.Volumes))
	if s.Data == "" && len(volumes) > 1 {
		return Service{}, fault.Invalid("the image of the service %q has the volumes %q; name the one that is to last, as in data = %q", name, volumes, volumes[0])
	}
	if s.Data == "" && len(volumes) == 1 {
		s.Data = volumes[0]
	}
	return Service{Service: s, Stop: SignalNumber(image.StopSignal)}, nil
}

// linuxSignals are those that servers stop at. macOS numbers some differently.
var linuxSignals = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "KILL": 9, "USR1": 10, "USR2": 12, "TERM": 15, "WINCH": 28}

// SignalNumber returns a stop signal's number on Linux. The default is SIGTERM.
func SignalNumber(name string) int {
	number, _ := strconv.Atoi(name)
	return cmp.Or(number, linuxSignals[strings.TrimPrefix(strings.ToUpper(name), "SIG")], linuxSignals["TERM"])
}

// ServiceName names a service's container. It is the same for every box of an owner,
// so the engine itself refuses to open one data folder twice.
func ServiceName(owner, name string) string {
	return "boxbuild-service-" + text.ShortHash(owner) + "-" + name
}

// Server returns the container of a service's server.
func (p *Plan) Server(name string) Container {
	s := p.Services.All[name]
	if s.Image != "" {
		return p.imageServer(name)
	}
	preset := service.Presets[s.Preset]
	server := helper.Server{Command: s.Command, Stop: s.Stop, Package: preset.Package, ShowVersion: preset.ShowVersion, Setup: preset.Setup}
	if s.Preset != "" {
		server.Command = helper.Shell(s.Start(), s.Args...)
	}
	c := p.beside("")
	c.Entrypoint, c.Command = []string{contract.Entrypoint}, p.Helper.Serve(server)
	if p.Kind.Exported() {
		c.Command = helper.RunServer(server)
	}
	c.Env = append([]string{contract.EnvService + "=" + name, fmt.Sprint("PORT=", s.ListensOn())}, Environ(s.Env)...)
	c.Mounts = []mounts.Mount{{Volume: true, Source: p.ServiceVolume(name), Target: contract.State}}
	return c
}

func (p *Plan) imageServer(name string) Container {
	s := p.Services.All[name]
	c := p.beside(cmp.Or(s.ImageID, s.Image))
	c.Command, c.Env = s.Args, Environ(s.Env)
	// Servers keep sockets and pid files there. A volume would have the image's owner.
	c.Tmpfs = map[string]string{"/run": "rw,nosuid,nodev,size=16m,mode=1777"}
	if s.Data != "" {
		// The image's own files there would have an owner that the user cannot become.
		c.Mounts = []mounts.Mount{{Volume: true, Source: p.ServiceVolume(name), Target: path.Clean(s.Data), NoCopy: true}}
	}
	if !p.Kind.Exported() {
		c.ProcessesOf = ServiceName(p.Services.Owner, name) + KeeperSuffix
	}
	return c
}

// Keeper returns the container that starts before a [Plan.Server] that has ProcessesOf. Another
// image may have no shell, so a container of the box's image ends it when the box ends.
func (p *Plan) Keeper(name string) Container {
	s, c := p.Services.All[name], p.beside("")
	c.Entrypoint = p.Helper.Keep(s.Stop)
	if s.Data != "" {
		c.Mounts = []mounts.Mount{{Volume: true, Source: p.ServiceVolume(name), Target: KeeperData}}
	}
	return c
}

// Waiter returns a container of the box's image, whose entrypoint ends once every service answers.
// An exported box waits for that. Any other runs that entrypoint itself, which then opens its gate.
func (p *Plan) Waiter() Container {
	var probes []helper.Probe
	for _, name := range p.Services.Names() {
		s := p.Services.All[name]
		probes = append(probes, helper.Probe{Port: s.ListensOn(), Send: s.Probe().Send, Busy: s.Probe().Busy})
	}
	c := p.beside("")
	c.Entrypoint = p.Helper.OpenForServices(probes)
	if p.Kind.Exported() {
		c.Entrypoint = helper.AwaitServices(probes)
	}
	return c
}

// beside returns a container with the box's network and confinement. With no image it has the box's.
func (p *Plan) beside(image string) Container {
	// It sees no file of the host, so it need not be their owner. Databases refuse root.
	c := Container{Image: cmp.Or(image, p.Services.Image), User: ImageUser, NetworkOf: p.Name, Confinement: p.Box.Confinement, KeepLogs: true}
	if c.Confinement.UserNamespace == engine.KeepID && !p.Kind.Exported() {
		c.Confinement.UserNamespace = "container:" + p.Name
	}
	return c
}

// ServiceVolume names the volume with a service's data. Each kind of server has its own, so that none meets the files of another.
func (p *Plan) ServiceVolume(name string) string {
	origin := cmp.Or(p.Services.All[name].Preset, "command")
	if p.Services.All[name].Image != "" {
		origin = "image"
	}
	if p.Kind.Exported() {
		return "service-" + name + "-" + origin
	}
	return ServiceVolumePrefix(p.Services.Owner) + name + "." + origin
}
