package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
)

const (
	compose = "Compose"
	// boxService is the one that the editor enters.
	boxService = "box"
	// giveData makes a new volume the user's, as servers demand.
	giveData = `[ ! -O /data ] || { chmod 700 /data && chown ` + contract.User + ` /data; }`
)

// composeFile translates a layout. Compose is used even for a box alone, since
// devcontainer.json has no way to keep "${...}" in a value from being expanded.
func composeFile(name string, l *container.Layout, r *Report) (object, error) {
	services, volumes := object{}, object{}
	box, err := composeService(l.Box, volumes)
	if err != nil {
		return nil, err
	}
	services[boxService] = box
	for _, s := range l.Sidecars {
		service, err := composeService(s.Blueprint, volumes)
		if err != nil {
			return nil, err
		}
		// Compose's own patience is shorter than a server may need.
		service["network_mode"], service["stop_grace_period"] = "service:"+boxService, "25s"
		if services["service-"+s.Name] = service; s.Data == "" {
			continue
		}
		prepare, err := composeService(l.Await, volumes)
		if err != nil {
			return nil, err
		}
		maps.Copy(prepare, object{
			"user": quoted("0:0"), "cap_add": []string{"CHOWN"}, "network_mode": "none", "entrypoint": literals(container.Shell(giveData)),
			"volumes": []object{{"type": "volume", "source": s.Data, "target": "/data"}},
		})
		services["prepare-"+s.Name] = prepare
		service["depends_on"] = object{"prepare-" + s.Name: object{"condition": "service_completed_successfully"}}
		r.gapf("before the service %s starts, one chown runs as root, with CAP_CHOWN, on its volume alone", s.Name)
	}
	return object{"name": name, "services": services, "volumes": volumes}, nil
}

// composeService translates b, and adds its named volumes.
func composeService(b *container.Blueprint, volumes object) (object, error) {
	config, host := *b.Config, *b.Host
	// A tag of boxbuild's is in no registry, and whoever has that name there must not be asked.
	s := object{"image": literal(take(&config.Image)), "pull_policy": "never"}
	s.set("user", quoted(take(&config.User)))
	s.set("hostname", take(&config.Hostname))
	s.set("working_dir", take(&config.WorkingDir))
	s.set("entrypoint", literals(take(&config.Entrypoint)))
	s.set("command", literals(take(&config.Cmd)))
	s.set("environment", composeEnv(take(&config.Env)))

	s.set("cap_drop", take(&host.CapDrop))
	s.set("security_opt", take(&host.SecurityOpt))
	s.set("read_only", take(&host.ReadonlyRootfs))
	s.set("init", take(&host.Init))
	s.set("ipc", string(take(&host.IpcMode)))
	s.set("userns_mode", string(take(&host.UsernsMode)))
	s.set("runtime", literal(take(&host.Runtime)))
	s.set("restart", quoted(take(&host.RestartPolicy.Name)))
	s.set("mem_limit", take(&host.Memory))
	s.set("memswap_limit", take(&host.MemorySwap))
	s.set("pids_limit", take(&host.PidsLimit))
	s.set("cpu_shares", take(&host.CPUShares))
	s.set("cpus", float64(take(&host.NanoCPUs))/1e9)
	s.set("shm_size", take(&host.ShmSize))
	s.set("extra_hosts", literals(take(&host.ExtraHosts)))
	s.set("ports", composePorts(take(&host.PortBindings)))
	// A network of Compose's own would use up one of the engine's few address ranges.
	if s["network_mode"] = "bridge"; host.NetworkMode != "" {
		s["network_mode"] = literal(string(take(&host.NetworkMode)))
	}

	var tmpfs []string
	for target, options := range take(&host.Tmpfs) {
		tmpfs = append(tmpfs, target+":"+options)
	}
	slices.Sort(tmpfs)
	s.set("tmpfs", literals(tmpfs))
	mounts, err := composeMounts(take(&host.Mounts), volumes)
	if err != nil {
		return nil, err
	}
	s.set("volumes", mounts)

	// The labels are for a boxbuild beside the box, and a published port is exposed.
	config.Labels, config.ExposedPorts = nil, nil
	return s, allTaken(compose, config, host)
}

func composeEnv(env []string) (all []quoted) {
	for _, v := range variables(env) {
		switch v.secret {
		case "":
			all = append(all, literal(v.name+"="+v.value))
		case v.name:
			all = append(all, literal(v.name))
		default:
			all = append(all, literal(v.name+"=")+quoted("${"+v.secret+":-}"))
		}
	}
	return all
}

func composePorts(bindings network.PortMap) (all []object) {
	for _, port := range slices.SortedFunc(maps.Keys(bindings), func(a, b network.Port) int { return strings.Compare(a.String(), b.String()) }) {
		for _, b := range bindings[port] {
			all = append(all, object{"target": port.Num(), "protocol": string(port.Proto()), "host_ip": quoted(b.HostIP.String()), "published": quoted(b.HostPort)})
		}
	}
	return all
}

func composeMounts(mounts []mount.Mount, volumes object) (all []object, err error) {
	for _, m := range mounts {
		kind, source := take(&m.Type), take(&m.Source)
		mounted := object{"type": string(kind), "target": literal(take(&m.Target))}
		mounted.set("source", literal(source))
		mounted.set("read_only", take(&m.ReadOnly))
		switch options := take(&m.VolumeOptions); {
		case kind == mount.TypeBind:
			// A source that has gone would come back as a folder of root's.
			mounted["bind"] = object{"create_host_path": false}
		case kind != mount.TypeVolume:
			return nil, untranslated(compose, fmt.Sprint("Mounts ", kind))
		case options != nil && options.NoCopy:
			mounted["volume"] = object{"nocopy": true}
		}
		if kind == mount.TypeVolume && source != "" {
			volumes[source] = object{}
		}
		if err := allTaken(compose, m); err != nil {
			return nil, err
		}
		all = append(all, mounted)
	}
	return all, nil
}
