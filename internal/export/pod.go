package export

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/plan"
)

const filesVolume, secretFilesVolume = "files", "secret-files"

// A pod is a Pod while its containers are translated.
type pod struct {
	*manifest
	// main is the name of its last part.
	main    string
	volumes []object
	files   map[string][]byte
}

// pod returns a Pod of some parts, after the ConfigMap of their files if they have any. The last part is its container,
// and the others come before that, as init containers.
func (m *manifest) pod(name string, parts ...plan.Part) ([]object, error) {
	p := &pod{manifest: m, main: name, files: map[string][]byte{}}
	var containers []object
	for _, part := range parts {
		c, err := p.container(part)
		if err != nil {
			return nil, err
		}
		containers = append(containers, c)
	}
	last := len(parts) - 1
	spec := p.spec(parts[last])
	spec.set("initContainers", containers[:last])
	spec["containers"], spec["volumes"] = containers[last:], p.volumes
	written := m.object(name, "v1", "Pod", m.nameOf(name), object{"spec": spec})
	written["metadata"].(object)["annotations"] = object{"kubectl.kubernetes.io/default-container": name}
	if len(p.files) == 0 {
		return []object{written}, nil
	}
	files, err := m.configMap(name, p.filesName(), p.files)
	return []object{files, written}, err
}

// spec has what all containers of a Pod share.
func (p *pod) spec(main plan.Part) object {
	security := object{
		"runAsNonRoot": true,
		// An engine applies its profile by default, and a kubelet does not.
		"seccompProfile": object{"type": "RuntimeDefault"},
		// Changing the modes at each start would make PostgreSQL refuse its data.
		"fsGroup": main.User.GID, "fsGroupChangePolicy": "OnRootMismatch",
	}
	if main.LowPorts {
		security["sysctls"] = []object{{"name": lowPorts, "value": quoted("0")}}
	}
	spec := object{
		"hostname":     main.Hostname,
		"nodeSelector": object{"kubernetes.io/os": "linux", "kubernetes.io/arch": quoted(p.Architecture)},
		// It gets nothing of the cluster: no token for its API, and no list of its services.
		"automountServiceAccountToken": false,
		"enableServiceLinks":           false,
		"securityContext":              security,
		// As in a run, the box starts only when asked.
		"restartPolicy": "Never",
	}
	if main.Role == plan.Beside {
		spec["restartPolicy"] = "Always"
	}
	if main.Resolver != "" {
		spec["dnsPolicy"], spec["dnsConfig"] = "None", object{"nameservers": []quoted{quoted(main.Resolver)}}
	}
	var aliases []object
	for _, line := range main.Hosts {
		name, address, _ := strings.Cut(line, ":")
		if i := slices.IndexFunc(aliases, func(a object) bool { return a["ip"] == quoted(address) }); i >= 0 {
			aliases[i]["hostnames"] = append(aliases[i]["hostnames"].([]quoted), quoted(name))
		} else {
			aliases = append(aliases, object{"ip": quoted(address), "hostnames": []quoted{quoted(name)}})
		}
	}
	spec.set("hostAliases", aliases)
	if p.PullSecret != "" {
		spec["imagePullSecrets"] = []object{{"name": quoted(p.PullSecret)}}
	}
	spec.set("runtimeClassName", quoted(main.Confinement.Runtime))
	return spec
}

// container translates a part. Some of the isolation needs no field: the box's command is its init,
// and a Pod has an IPC namespace of its own. The policy closes its network.
func (p *pod) container(of plan.Part) (object, error) {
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
	c := object{"name": label(of.Name), "image": quoted(of.Image), "securityContext": security, "resources": resources(host.Resources, of.Reserved)}
	c.set("command", literals(of.Entrypoint))
	c.set("args", literals(of.Command))
	c.set("workingDir", of.Dir)
	c.set("env", p.env(of))
	if len(of.Changing) > 0 {
		c["envFrom"] = []object{{"configMapRef": object{"name": quoted(p.changingName())}}}
	}
	switch {
	case of.Role == plan.Step:
		// Then 'kubectl describe' says why the box did not start.
		c["terminationMessagePolicy"] = "FallbackToLogsOnError"
	case of.Role == plan.Beside && of.Name != p.main:
		c["restartPolicy"] = "Always"
	}
	if of.Ready != nil {
		// It has no time limit, as the box may wait for days.
		c["startupProbe"] = object{"exec": object{"command": of.Ready}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 1 << 30}
	}
	all, err := p.mounts(host, of)
	c["volumeMounts"] = append(all, p.keys(of)...)
	return c, err
}

func resources(r api.Resources, reserved plan.Reserved) object {
	limits := object{"memory": quantity(r.Memory)}
	if cpus := r.NanoCPUs / 1e6; cpus > 0 {
		limits["cpu"], reserved.CPU = quoted(fmt.Sprint(cpus, "m")), min(reserved.CPU, cpus)
	}
	return object{"limits": limits, "requests": object{"memory": quantity(min(r.Memory, reserved.Memory)), "cpu": quoted(fmt.Sprint(reserved.CPU, "m"))}}
}

func (p *pod) env(of plan.Part) (all []object) {
	for _, v := range variables(of) {
		if v.referenced {
			all = append(all, object{"name": quoted(v.name), "valueFrom": object{"secretKeyRef": object{"name": quoted(p.envSecret()), "key": quoted(v.name)}}})
		} else if slices.Contains(of.Changing, v.name) {
			p.changing[v.name] = []byte(v.value)
		} else {
			all = append(all, object{"name": quoted(v.name), "value": literal(v.value)})
		}
	}
	return all
}

// mounts translates all of a part's file systems.
func (p *pod) mounts(host *api.HostConfig, of plan.Part) (all []object, err error) {
	scratch := func(target string, emptyDir object) {
		name := label(cmp.Or(of.ScratchOf, label(of.Name)) + "-" + strings.Trim(notInName().ReplaceAllString(target, "-"), "-"))
		p.addVolume(name, "emptyDir", emptyDir)
		all = append(all, object{"name": name, "mountPath": quoted(target)})
	}
	inMemory := func(target string, size int64) {
		scratch(target, object{"medium": "Memory", "sizeLimit": quantity(size)})
	}
	if size := host.ShmSize; size > 0 {
		inMemory("/dev/shm", size)
	}
	tmpfs := allTmpfs(host, of.Container)
	for _, target := range slices.Sorted(maps.Keys(tmpfs)) {
		size, err := tmpfsSize(tmpfs[target])
		if err != nil {
			return nil, err
		}
		inMemory(target, size)
	}
	all = append(all, p.fileMounts(of.Files)...)
	for _, m := range allMounts(host, of.Container) {
		switch {
		case !m.Volume:
			return nil, untranslated(kubernetes, "Mounts "+m.Target)
		case m.Source == "":
			scratch(m.Target, object{})
		default:
			mounted := object{"name": p.addClaim(m.Source), "mountPath": quoted(m.Target)}
			mounted.set("readOnly", m.ReadOnly)
			mounted.set("subPath", m.Folder)
			all = append(all, mounted)
		}
	}
	return all, nil
}

// filesName is no other box's, since a box's name has no dot.
func (p *pod) filesName() string { return p.Name + "." + p.main }

// fileMounts mounts the folder of files that change, since a kubelet updates no single file.
func (p *pod) fileMounts(files []plan.File) (all []object) {
	for _, f := range files {
		if f.Secret {
			p.addVolume(secretFilesVolume, "secret", object{"secretName": quoted(p.envSecret())})
			all = append(all, object{"name": secretFilesVolume, "subPath": secretKey(f), "mountPath": quoted(f.Target), "readOnly": true})
			continue
		}
		p.files[f.Name] = p.Payload.Files[f.Name]
		p.addVolume(filesVolume, "configMap", object{"name": quoted(p.filesName())})
		mounted := object{"name": filesVolume, "mountPath": quoted(path.Dir(f.Target)), "readOnly": true}
		if !f.Changes {
			mounted["subPath"], mounted["mountPath"] = f.Name, quoted(f.Target)
		}
		if !slices.ContainsFunc(all, func(other object) bool { return other["mountPath"] == mounted["mountPath"] }) {
			all = append(all, mounted)
		}
	}
	return all
}

// tmpfsSize ignores nosuid and nodev: with no capability and no new privileges, a box can use neither kind of file.
func tmpfsSize(options string) (size int64, err error) {
	for option := range strings.SplitSeq(options, ",") {
		if value, isSize := strings.CutPrefix(option, "size="); isSize {
			size, err = units.RAMInBytes(value)
		} else if !slices.Contains([]string{"rw", "exec", "mode=1777", "nosuid", "nodev"}, option) {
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
