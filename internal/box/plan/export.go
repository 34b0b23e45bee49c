package plan

import (
	"cmp"
	"path"
	"slices"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/text"
)

// Export is what only the plan of an exported box has.
type Export struct {
	// Referenced names the variables whose values are the user's. An export refers to them, and never writes one.
	Referenced []string `json:"referenced,omitempty"`
	// Changing names the variables that the next export may add, change or drop, though the box is the same.
	// A Pod's own cannot be changed, so it reads these from elsewhere when it starts.
	Changing []string `json:"changing,omitempty"`
	// SecretSources is as in [GatewaySettings].
	SecretSources bool `json:"secretSources,omitempty"`
	// IdleMemory is what the agent takes before it does any work.
	IdleMemory int64 `json:"idleMemory,omitempty"`
	// Ready is that of the box's [Part].
	Ready []string `json:"ready,omitempty"`
	// Gateway is nil for a box that needs none. Its settings are among its files. The export names its image.
	Gateway *Container `json:"gateway,omitempty"`
	// Probes are as in [GatewaySettings]. With none, nothing checks that the box is closed.
	Probes []uint16 `json:"probes,omitempty"`
}

// The names of the parts that others refer to.
const (
	BoxPart     = "box"
	GatewayPart = "gateway"
	TaskPart    = "task"
)

// The networks of an editor's box. Inside has no route.
const (
	Inside  = "inside"
	Outside = "outside"
)

// A Role says how long a part runs.
type Role int

// The roles of a part.
const (
	// Main runs until its command ends.
	Main Role = iota
	// Step ends before the parts that follow it start.
	Step
	// Beside runs for as long as the box does.
	Beside
)

// A Part is one container of an exported box.
type Part struct {
	Name string
	Role Role
	Container
	// Referenced and Changing are as in [Export].
	Referenced, Changing []string
	// After names the steps that it needs. A Pod, which starts its parts in order, can do without.
	After []string
	// Ready, if set, succeeds once it is.
	Ready []string
	// ScratchOf names the part whose /tmp and /var/tmp it shares.
	ScratchOf string
	// Networks are those of Compose's own that it is on.
	Networks []string
	// Chowns says that it runs as root, with that one capability.
	Chowns bool
	// Reserved is what a scheduler sets aside for it. An engine reserves nothing.
	Reserved Reserved
}

// Reserved is bytes of memory, and thousandths of a processor.
type Reserved struct{ Memory, CPU int64 }

const (
	// dataFolder, in its claim, is what an image's server gets. The claim's own root
	// is root's, and may hold lost+found: servers refuse both.
	dataFolder = "data"
	// chownData makes a new volume the user's, as servers demand.
	chownData = `[ ! -O /data ] || { chmod 700 /data && chown ` + contract.User + ` /data; }`
	// HelperMemory limits the relay and the gateway, whose buffers are bounded.
	HelperMemory = 512 * units.MiB
)

// Without these, each container would reserve all of its limits.
var (
	serviceReserve = Reserved{128 * units.MiB, 100}
	helperReserve  = Reserved{32 * units.MiB, 50}
)

// RelayService names what leads the gateway of a Pod to its relay.
func RelayService(pod string) string { return ServiceFor("relay", pod) }

// ServiceFor names a Service of a Pod, in the 63 characters that it may have.
func ServiceFor(purpose, pod string) string {
	name := purpose + "-" + pod
	if len(name) > 63 {
		return name[:46] + "-" + text.ShortHash(name)
	}
	return name
}

// Parts returns the containers that share the box's network, in the order in which they start.
func (p *Plan) Parts(payload Payload) []Part {
	box := Part{Name: BoxPart, Container: p.Box.With(payload), Referenced: p.Export.Referenced, Changing: p.Export.Changing, Ready: p.Export.Ready}
	// A kubelet turns a request back into shares, at 1024 for a processor.
	box.Reserved = Reserved{max(serviceReserve.Memory, p.Export.IdleMemory), max(1, p.Box.Confinement.Limits.CPUShares*1000/1024)}
	if p.Kind == Pod {
		return slices.Concat(p.podNetwork(box), p.podServices(), []Part{box})
	}
	return p.editorParts(box)
}

// Gateway returns the gateway's container, if the box has one.
func (p *Plan) Gateway() (Part, bool) {
	if p.Export.Gateway == nil {
		return Part{}, false
	}
	gateway := Part{Name: GatewayPart, Role: Beside, Container: *p.Export.Gateway, Reserved: helperReserve, Networks: []string{Outside}}
	if p.Network.Closed() {
		gateway.Networks = []string{Outside, Inside}
	}
	return gateway, true
}

// Task returns a container in which the commands on a clone work on a Pod's workspace.
func (p *Plan) Task() Part {
	task := p.helperPart(TaskPart, Main, helper.Shell("trap exit TERM; sleep infinity & wait"))
	task.Confinement, task.Hostname, task.Dir, task.Network = p.Box.Confinement, Hostname, contract.Workspace, NoNetwork
	task.Env, task.Reserved = []string{"PATH=/usr/bin:/bin"}, serviceReserve
	task.Mounts = []mounts.Mount{{Volume: true, Source: ExportedWorkspace, Target: contract.Workspace}}
	return task
}

// helperPart runs a command of boxbuild's own as the box's user.
func (p *Plan) helperPart(name string, role Role, command []string) Part {
	c := Container{Image: p.Box.Image, User: p.Box.User, Confinement: p.Box.Confinement, Entrypoint: command}
	c.Confinement.Limits.Memory = min(c.Confinement.Limits.Memory, HelperMemory)
	return Part{Name: name, Role: role, Container: c, Reserved: helperReserve}
}

// podNetwork comes first, so that nothing of the project's runs in a Pod that is not closed.
func (p *Plan) podNetwork(box Part) (parts []Part) {
	if len(p.Export.Probes) > 0 {
		parts = append(parts, p.helperPart("check-policy", Step, helper.CheckClosed()))
	}
	if p.Network.NeedsGateway() {
		relay := p.helperPart("relay", Beside, helper.AcceptGateway())
		// It writes the box's bundle of certificates, from those that the box's variables and files name.
		relay.Env, relay.Referenced, relay.Changing, relay.Files = box.Env, box.Referenced, box.Changing, box.Files
		relay.ScratchOf, relay.Tmpfs, relay.Ready = BoxPart, box.Tmpfs, helper.RelayListens()
		parts = append(parts, relay)
	}
	return parts
}

// podServices ends with a step that waits until they answer, which a kubelet's own probes cannot ask on loopback.
func (p *Plan) podServices() (parts []Part) {
	if len(p.Services.All) == 0 {
		return nil
	}
	await := Part{Name: "await-services", Role: Step, Container: p.Waiter(), Reserved: serviceReserve}
	prepare := await
	prepare.Name, prepare.Entrypoint = "prepare-data", []string{"mkdir", "--parents", "--mode=700"}
	for _, name := range p.Services.Names() {
		server := p.serverPart(name)
		if p.Services.All[name].Data != "" {
			root := path.Join("/mnt/data", name)
			prepare.Mounts = append(prepare.Mounts, mounts.Mount{Volume: true, Source: p.ServiceVolume(name), Target: root})
			prepare.Entrypoint = append(prepare.Entrypoint, path.Join(root, dataFolder))
			server.Mounts[0].Folder = dataFolder
		}
		parts = append(parts, server)
	}
	if prepare.Mounts != nil {
		parts = slices.Insert(parts, 0, prepare)
	}
	return append(parts, await)
}

// ServicePart names the part that is a service's server.
func ServicePart(name string) string { return "service-" + name }

func (p *Plan) serverPart(name string) Part {
	return Part{Name: ServicePart(name), Role: Beside, Container: p.Server(name), Reserved: serviceReserve}
}

func (p *Plan) editorParts(box Part) (parts []Part) {
	switch {
	case p.Network.Closed() && p.Export.Gateway != nil:
		box.Network, box.Networks = "", []string{Inside}
	case box.Network == "" || p.Export.Gateway != nil:
		box.Networks = []string{Outside}
	}
	if slices.ContainsFunc(p.Box.Mounts, func(m mounts.Mount) bool { return m.Target == contract.Homes }) {
		// Podman ignores Compose's nocopy, and would fill an empty volume with the image's home, which is root's.
		// Its name cannot be that of a step for a service.
		home := p.helperPart("make-home", Step, []string{"/bin/mkdir", "-p", contract.KeptHome})
		home.Network, home.Mounts = NoNetwork, []mounts.Mount{{Volume: true, Source: ExportedState, Target: contract.State}}
		parts, box.After = append(parts, home), []string{home.Name}
	}
	parts = append(parts, box)
	for _, name := range p.Services.Names() {
		server := p.serverPart(name)
		server.NetworkOf = cmp.Or(server.NetworkOf, BoxPart)
		if p.Services.All[name].Data != "" {
			prepare := p.helperPart("prepare-"+name, Step, helper.Shell(chownData))
			prepare.User, prepare.Chowns, prepare.Network = User{}, true, NoNetwork
			prepare.Mounts = []mounts.Mount{{Volume: true, Source: p.ServiceVolume(name), Target: "/data"}}
			parts, server.After = append(parts, prepare), []string{prepare.Name}
		}
		parts = append(parts, server)
	}
	return parts
}
