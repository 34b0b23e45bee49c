package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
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
	Box
	PodOptions
	*Report

	volumes []object
	// claims are the volumes that last.
	claims   []string
	forwards []string
}

func (p *pod) podSpec() (object, error) {
	main := p.main()
	if main.User.UID == 0 {
		return nil, fault.Invalid("the restricted Pod Security level admits no root; give %s another uid, such as %d", fault.Field("Spec.User"), contract.UID)
	}
	spec := object{
		"hostname":     main.Hostname,
		"nodeSelector": object{"kubernetes.io/os": "linux", "kubernetes.io/arch": quoted(p.Architecture)},
		// The box gets nothing of the cluster: no token for its API, and no list of its services.
		"automountServiceAccountToken": false,
		"enableServiceLinks":           false,
		"securityContext": object{
			"runAsNonRoot": true,
			// An engine applies its profile by default, and a kubelet does not.
			"seccompProfile": object{"type": "RuntimeDefault"},
			// Changing the modes at each start would make PostgreSQL refuse its data.
			"fsGroup": main.User.GID, "fsGroupChangePolicy": "OnRootMismatch",
		},
		// As in a run, the box starts only when asked.
		"restartPolicy": "Never",
	}
	if p.PullSecret != "" {
		spec["imagePullSecrets"] = []object{{"name": quoted(p.PullSecret)}}
	}

	box, err := p.container("box", main, p.Agent, "")
	if err != nil {
		return nil, err
	}
	spec["containers"] = []object{box}
	if len(p.Plan.Services.All) > 0 {
		if spec["initContainers"], err = p.sidecars(); err != nil {
			return nil, err
		}
	}
	spec["volumes"] = p.volumes
	spec.set("runtimeClassName", quoted(main.Confinement.Runtime))
	return spec, nil
}

// sidecars start before the box and stop after it. The last container holds the box
// until they answer, which a kubelet's own probes cannot ask on loopback.
func (p *pod) sidecars() (all []object, err error) {
	p.Gapf("the services share the box's System V IPC, have no init, and are started again if they end; each reserves %dm of a processor, whatever the box's weight", serviceCPU)
	var folders []string
	var dataMounts []object
	for _, name := range p.Plan.Services.Names() {
		data := ""
		if p.Plan.Services.All[name].Data != "" {
			data = p.Plan.ServiceVolume(name)
			root := "/mnt/data/" + name
			folders, dataMounts = append(folders, root+"/"+dataFolder), append(dataMounts, object{"name": label(data), "mountPath": root})
		}
		c, err := p.container(label("service-"+name), p.Plan.Server(name), agent.Agent{}, data)
		if err != nil {
			return nil, err
		}
		c["restartPolicy"], all = "Always", append(all, c)
	}
	await, err := p.container("await-services", p.Plan.Waiter(), agent.Agent{}, "")
	if err != nil {
		return nil, err
	}
	if folders != nil {
		prepare := maps.Clone(await)
		prepare["name"], prepare["volumeMounts"] = "prepare-data", dataMounts
		prepare["command"] = append([]string{"mkdir", "--parents", "--mode=700"}, folders...)
		all = slices.Insert(all, 0, prepare)
	}
	return append(all, await), nil
}

// container translates a container that runs an agent, or for a service none. Of the volume data it gets only dataFolder.
//
// Some of the isolation needs no field: the box's command is its init, and a Pod has an IPC
// namespace of its own, and its name in /etc/hosts. The policy closes its network.
func (p *pod) container(name string, of plan.Container, runs agent.Agent, data string) (object, error) {
	host := p.Isolation.Confine(of.Confinement)
	security := object{
		"runAsUser": of.User.UID, "runAsGroup": of.User.GID,
		"readOnlyRootFilesystem": host.ReadonlyRootfs, "capabilities": object{"drop": host.CapDrop},
	}
	for _, option := range host.SecurityOpt {
		if option != "no-new-privileges" {
			return nil, untranslated(kubernetes, "SecurityOpt "+option)
		}
		security["allowPrivilegeEscalation"] = false
	}
	c := object{"name": name, "image": quoted(of.Image), "securityContext": security, "resources": p.resources(host.Resources, runs)}
	c.set("command", literals(of.Entrypoint))
	c.set("args", literals(of.Command))
	c.set("workingDir", of.Dir)
	c.set("env", p.env(of.Env))
	var err error
	c["volumeMounts"], err = p.mounts(name, host, of, data)
	return c, err
}

func (p *pod) resources(r api.Resources, runs agent.Agent) object {
	// A kubelet turns a request back into shares, at 1024 for a processor.
	memory, cpus, weight := r.Memory, r.NanoCPUs/1e6, max(1, r.CPUShares*1000/1024)
	if runs.Name == "" {
		weight = serviceCPU
	}
	limits := object{"memory": quantity(memory)}
	if cpus > 0 {
		limits["cpu"] = quoted(fmt.Sprint(cpus, "m"))
		weight = min(weight, cpus)
	}
	if pids := r.PidsLimit; pids != nil {
		p.Gapf("a Pod cannot ask for the limit of %d processes; set podPidsLimit in the kubelets' configuration", *pids)
	}
	if r.MemorySwap != 0 {
		p.Gapf("a Pod cannot refuse swap; it has none unless the kubelet's swapBehavior is LimitedSwap")
	}
	reserved := min(memory, max(leastMemory, int64(runs.IdleMemory)*units.MiB))
	return object{"limits": limits, "requests": object{"memory": quantity(reserved), "cpu": quoted(fmt.Sprint(weight, "m"))}}
}

func (p *pod) env(env []string) (all []object) {
	for _, v := range variables(env) {
		if v.secret == "" {
			all = append(all, object{"name": quoted(v.name), "value": literal(v.value)})
			continue
		}
		ref := object{"name": quoted(p.Secret), "key": quoted(v.secret)}
		ref.set("optional", v.secret == p.OptionalKey)
		all = append(all, object{"name": quoted(v.name), "valueFrom": object{"secretKeyRef": ref}})
	}
	return all
}

// mounts translates all of a container's file systems.
func (p *pod) mounts(owner string, host *api.HostConfig, of plan.Container, data string) (all []object, err error) {
	// No two containers share one of these.
	scratch := func(target string, emptyDir object) {
		name := label(owner + "-" + strings.Trim(notInName.ReplaceAllString(target, "-"), "-"))
		p.addVolume(name, "emptyDir", emptyDir)
		all = append(all, object{"name": name, "mountPath": quoted(target)})
	}
	inMemory := func(target string, size int64) {
		scratch(target, object{"medium": "Memory", "sizeLimit": quantity(size)})
	}
	if size := host.ShmSize; size > 0 {
		inMemory("/dev/shm", size)
	}
	tmpfs := allTmpfs(host, of)
	for _, target := range slices.Sorted(maps.Keys(tmpfs)) {
		size, err := p.tmpfsSize(tmpfs[target])
		if err != nil {
			return nil, err
		}
		inMemory(target, size)
	}
	for _, f := range of.Files {
		p.addVolume(filesVolume, "configMap", object{"name": quoted(p.Name + "-" + filesVolume)})
		all = append(all, object{"name": filesVolume, "subPath": f.Name, "mountPath": quoted(f.Target), "readOnly": true})
	}
	for _, m := range allMounts(host, of) {
		source := m.Source
		mounted := object{"mountPath": quoted(m.Target)}
		mounted.set("readOnly", m.ReadOnly)
		switch private, isPrivate := strings.CutPrefix(source, plan.ExportedState+"-"); {
		case !m.Volume:
			return nil, untranslated(kubernetes, "Mounts "+m.Target)
		case source == "":
			scratch(m.Target, object{})
			continue
		case isPrivate:
			mounted["name"], mounted["subPath"] = p.addClaim(plan.ExportedState), private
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
			p.Gapf("a Pod's volumes cannot be nosuid or nodev; with no capability and no new privileges, the box can use neither")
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
	return notInName.ReplaceAllString(name[:min(len(name), 46)], "-") + "-" + text.ShortHash(name)
}
