package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

const (
	filesVolume = "files"
	// dataFolder, in its claim, is what an image's server gets. The claim's own root
	// is root's, and may hold lost+found: servers refuse both.
	dataFolder = "data"
	// An engine reserves nothing, and a scheduler must. Without these requests
	// each service would reserve all of its limits.
	leastMemory = 128 * units.MiB
	serviceCPU  = 100 // thousandths
)

// A pod is a Pod while its containers are translated.
type pod struct {
	PodOptions
	Report
	// optionalKey may be missing from the Secret, since a login can take its place.
	optionalKey string

	volumes []object
	// claims are the volumes that last.
	claims   []string
	forwards []string
	runtime  string
}

func (p *pod) podSpec(l *container.Layout) (object, error) {
	uid, gid := ids(l.Box.Config.User)
	if uid == 0 {
		return nil, fault.Invalid("the restricted Pod Security level admits no root; give Spec.User another uid, such as %d", contract.UID)
	}
	spec := object{
		"hostname":     take(&l.Box.Config.Hostname),
		"nodeSelector": object{"kubernetes.io/os": "linux", "kubernetes.io/arch": quoted(p.Architecture)},
		// The box gets nothing of the cluster: no token for its API, and no list of its services.
		"automountServiceAccountToken": false,
		"enableServiceLinks":           false,
		"securityContext": object{
			"runAsNonRoot": true,
			// An engine applies its profile unasked, and a kubelet does not.
			"seccompProfile": object{"type": "RuntimeDefault"},
			// Changing the modes at each start would make PostgreSQL refuse its data.
			"fsGroup": gid, "fsGroupChangePolicy": "OnRootMismatch",
		},
		// Each container's policy is checked to be this one.
		"restartPolicy": "Never",
	}
	if p.PullSecret != "" {
		spec["imagePullSecrets"] = []object{{"name": quoted(p.PullSecret)}}
	}

	l.Box.Config.Cmd = container.Idle(p.Command...)
	l.Box.Config.Env = append(l.Box.Config.Env, "WORKSPACE_ID="+p.Name)
	box, err := p.container("box", l.Box, "")
	if err != nil {
		return nil, err
	}
	spec["containers"] = []object{box}
	if l.Await != nil {
		if spec["initContainers"], err = p.sidecars(l); err != nil {
			return nil, err
		}
	}
	spec["volumes"] = p.volumes
	spec.set("runtimeClassName", quoted(p.runtime))
	return spec, nil
}

// sidecars start before the box and stop after it. The last container holds the box
// until they answer, which a kubelet's own probes cannot ask on loopback.
func (p *pod) sidecars(l *container.Layout) (all []object, err error) {
	p.gapf("the services share the box's System V IPC, have no init, and are started again if they end; each reserves %dm of a processor, whatever the box's weight", serviceCPU)
	var folders []string
	var mounts []object
	for _, s := range l.Sidecars {
		c, err := p.container(label("service-"+s.Name), s.Blueprint, s.Data)
		if err != nil {
			return nil, err
		}
		c["restartPolicy"], all = "Always", append(all, c)
		if s.Data != "" {
			root := "/mnt/data/" + s.Name
			folders, mounts = append(folders, root+"/"+dataFolder), append(mounts, object{"name": label(s.Data), "mountPath": root})
		}
	}
	await, err := p.container("await-services", l.Await, "")
	if err != nil {
		return nil, err
	}
	if folders != nil {
		prepare := maps.Clone(await)
		prepare["name"], prepare["volumeMounts"] = "prepare-data", mounts
		prepare["command"] = append([]string{"mkdir", "--parents", "--mode=700"}, folders...)
		all = slices.Insert(all, 0, prepare)
	}
	return append(all, await), nil
}

// container translates b. Of the volume data it gets only dataFolder.
func (p *pod) container(name string, b *container.Blueprint, data string) (object, error) {
	config, host := *b.Config, *b.Host
	uid, gid := ids(take(&config.User))
	security := object{"runAsUser": uid, "runAsGroup": gid, "readOnlyRootFilesystem": take(&host.ReadonlyRootfs)}
	security["capabilities"] = object{"drop": take(&host.CapDrop)}
	for _, option := range take(&host.SecurityOpt) {
		if option != "no-new-privileges" {
			return nil, untranslated(kubernetes, "SecurityOpt "+option)
		}
		security["allowPrivilegeEscalation"] = false
	}
	c := object{"name": name, "image": quoted(take(&config.Image)), "securityContext": security, "resources": p.resources(b, &host.Resources)}
	c.set("command", literals(take(&config.Entrypoint)))
	c.set("args", literals(take(&config.Cmd)))
	c.set("workingDir", take(&config.WorkingDir))
	c.set("env", p.env(take(&config.Env)))
	mounts, err := p.mounts(name, &host, data)
	if err != nil {
		return nil, err
	}
	c["volumeMounts"], p.runtime = mounts, take(&host.Runtime)

	// The labels are for a boxbuild beside the box, and the box's command is its init.
	config.Labels, host.Init = nil, nil
	// A Pod has an IPC namespace of its own, and its name in /etc/hosts. The policy closes its network.
	if host.IpcMode.IsPrivate() {
		host.IpcMode = ""
	}
	if host.NetworkMode.IsNone() {
		host.NetworkMode, host.ExtraHosts = "", nil
	}
	if host.RestartPolicy.IsNone() {
		host.RestartPolicy = api.RestartPolicy{}
	}
	return c, allTaken(kubernetes, config, host)
}

func (p *pod) resources(b *container.Blueprint, r *api.Resources) object {
	// A kubelet turns a request back into shares, at 1024 for a processor.
	memory, cpus, weight := take(&r.Memory), take(&r.NanoCPUs)/1e6, max(1, take(&r.CPUShares)*1000/1024)
	if b.Agent.Name == "" {
		weight = serviceCPU
	}
	limits := object{"memory": quantity(memory)}
	if cpus > 0 {
		if limits["cpu"] = quoted(fmt.Sprint(cpus, "m")); weight > cpus {
			weight = cpus
		}
	}
	if pids := take(&r.PidsLimit); pids != nil {
		p.gapf("a Pod cannot ask for the limit of %d processes; set podPidsLimit in the kubelets' configuration", *pids)
	}
	if take(&r.MemorySwap) != 0 {
		p.gapf("a Pod cannot refuse swap; it has none unless the kubelet's swapBehavior is LimitedSwap")
	}
	reserved := min(memory, max(leastMemory, int64(b.Agent.IdleMemory)*units.MiB))
	return object{"limits": limits, "requests": object{"memory": quantity(reserved), "cpu": quoted(fmt.Sprint(weight, "m"))}}
}

func (p *pod) env(env []string) (all []object) {
	for _, v := range variables(env) {
		if v.secret == "" {
			all = append(all, object{"name": quoted(v.name), "value": literal(v.value)})
			continue
		}
		ref := object{"name": quoted(p.Secret), "key": quoted(v.secret)}
		ref.set("optional", v.secret == p.optionalKey)
		all = append(all, object{"name": quoted(v.name), "valueFrom": object{"secretKeyRef": ref}})
	}
	return all
}

// mounts takes all of a container's file systems.
func (p *pod) mounts(owner string, host *api.HostConfig, data string) (all []object, err error) {
	// No two containers share one of these.
	scratch := func(target string, emptyDir object) {
		name := label(owner + "-" + strings.Trim(notInName.ReplaceAllString(target, "-"), "-"))
		p.addVolume(name, "emptyDir", emptyDir)
		all = append(all, object{"name": name, "mountPath": quoted(target)})
	}
	inMemory := func(target string, size int64) {
		scratch(target, object{"medium": "Memory", "sizeLimit": quantity(size)})
	}
	if size := take(&host.ShmSize); size > 0 {
		inMemory("/dev/shm", size)
	}
	tmpfs := take(&host.Tmpfs)
	for _, target := range slices.Sorted(maps.Keys(tmpfs)) {
		size, err := p.tmpfsSize(tmpfs[target])
		if err != nil {
			return nil, err
		}
		inMemory(target, size)
	}
	for _, m := range take(&host.Mounts) {
		kind, source, target := take(&m.Type), take(&m.Source), take(&m.Target)
		mounted := object{"mountPath": quoted(target)}
		mounted.set("readOnly", take(&m.ReadOnly))
		// A claim never starts with the image's files.
		m.VolumeOptions = nil
		if err := allTaken(kubernetes, m); err != nil {
			return nil, err
		}
		switch private, isPrivate := strings.CutPrefix(source, container.StateVolume+"-"); {
		case kind == mount.TypeBind && !strings.Contains(source, "/"):
			mounted["name"], mounted["subPath"] = filesVolume, source
			p.addVolume(filesVolume, "configMap", object{"name": quoted(p.Name + "-" + filesVolume)})
		case kind != mount.TypeVolume:
			return nil, untranslated(kubernetes, "Mounts "+target)
		case source == "":
			scratch(target, object{})
			continue
		case isPrivate:
			mounted["name"], mounted["subPath"] = p.addClaim(container.StateVolume), private
		case source == data:
			mounted["name"], mounted["subPath"] = p.addClaim(source), dataFolder
		default:
			mounted["name"] = p.addClaim(source)
		}
		all = append(all, mounted)
	}
	return all, nil
}

func (p *pod) tmpfsSize(options string) (size int64, err error) {
	for option := range strings.SplitSeq(options, ",") {
		switch value, isSize := strings.CutPrefix(option, "size="); {
		case isSize:
			size, err = units.RAMInBytes(value)
		case option == "nosuid" || option == "nodev":
			p.gapf("a Pod's volumes cannot be nosuid or nodev; with no capability and no new privileges, the box can use neither")
		case option != "rw" && option != "exec" && option != "mode=1777":
			return 0, untranslated(kubernetes, "Tmpfs "+option)
		}
	}
	return size, err
}

func (p *pod) addVolume(name, kind string, source object) {
	if !slices.ContainsFunc(p.volumes, func(v object) bool { return v["name"] == name }) {
		p.volumes = append(p.volumes, object{"name": name, kind: source})
	}
}

func (p *pod) addClaim(volume string) string {
	name := label(volume)
	if !slices.Contains(p.claims, name) {
		p.claims = append(p.claims, name)
	}
	p.addVolume(name, "persistentVolumeClaim", object{"claimName": quoted(p.Name + "-" + name)})
	return name
}

// label makes a name one that Kubernetes takes. The hash keeps a_b apart from a-b.
func label(name string) string {
	if podName().MatchString(name) {
		return name
	}
	return notInName.ReplaceAllString(name[:min(len(name), 46)], "-") + "-" + container.ShortHash(name)
}

// ids reads the UID:GID of a Blueprint.
func ids(user string) (uid, gid int) {
	first, second, _ := strings.Cut(user, ":")
	uid, _ = strconv.Atoi(first)
	gid, _ = strconv.Atoi(cmp.Or(second, first))
	return uid, gid
}
