package export

import (
	"fmt"
	"slices"

	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
)

// A composer writes a Compose file. Compose is used even for a box alone, since
// devcontainer.json has no way to keep "${...}" in a value from being expanded.
type composer struct {
	Box
	network Network
	labels  map[string]string
	// sources has the host's path of each of the payload's files.
	sources map[string]string
	volumes object
}

func (c composer) project(name string) object {
	parts := c.Plan.Parts(c.Payload)
	gateway, has := c.gateway()
	if has {
		parts = append(parts, gateway)
	}
	services, networks := object{}, object{}
	for _, part := range parts {
		services[part.Name] = c.service(part)
		c.join(services[part.Name].(object), part, networks)
	}
	// An editor takes the project's name from the workspace's .env, which a box may have written. With
	// the usual names, that would choose whose volumes and networks the next box gets.
	for _, declared := range []object{c.volumes, networks} {
		for key, value := range declared {
			if settings := value.(object); settings["name"] == nil {
				settings["name"] = name + "_" + key
			}
		}
	}
	project := object{"name": name, "services": services, "volumes": c.volumes}
	project.set("networks", networks)
	return project
}

// join also declares the networks.
func (c composer) join(service object, of plan.Part, declared object) {
	switch {
	case of.NetworkOf != "":
		service["network_mode"] = "service:" + of.NetworkOf
	case len(of.Networks) == 0:
		service["network_mode"] = literal(of.Network)
	case of.Network == "":
		service["networks"] = of.Networks
	default:
		declared["joined"] = object{"name": literal(of.Network), "external": true}
		service["networks"] = append(slices.Clone(of.Networks), "joined")
	}
	for _, name := range of.Networks {
		options := object{}
		for option, value := range c.network.Options {
			options[option] = literal(value)
		}
		network := object{}
		if name == plan.Inside {
			// An engine may be set to give each network IPv6, and the host an address in that.
			network["internal"], network["enable_ipv6"] = true, false
		}
		if name == plan.Inside && !c.network.HostOnBridge {
			// With an address on the bridge, the host's own servers would be in reach.
			options["com.docker.network.bridge.inhibit_ipv4"] = quoted("true")
		}
		network.set("driver_opts", options)
		declared[name] = network
	}
}

func (c composer) service(of plan.Part) object {
	// A tag of boxbuild's is in no registry, and whoever has that name there must not be asked.
	s := object{"image": literal(of.Image), "pull_policy": "never"}
	s.set("labels", literals(plan.Environ(c.labels)))
	// The engine's default may have no bound, or be one that cannot be read back.
	s["logging"] = object{"driver": "json-file", "options": object{"max-size": "10m"}}
	s.set("user", quoted(of.User.String()))
	s.set("hostname", of.Hostname)
	s.set("working_dir", of.Dir)
	s.set("entrypoint", literals(of.Entrypoint))
	s.set("command", literals(of.Command))
	s.set("environment", composeEnv(of))
	s.set("extra_hosts", literals(of.Hosts))
	s.set("ports", composePorts(of.Ports))
	if of.Resolver != "" {
		s["dns"], s["dns_search"] = quoted(of.Resolver), quoted(".")
	}
	if of.LowPorts {
		s["sysctls"] = object{lowPorts: quoted("0")}
	}
	if of.Chowns {
		s["cap_add"] = []string{"CHOWN"}
	}
	if of.Role == plan.Beside {
		// Compose's own time limit is shorter than a server may need.
		s["stop_grace_period"] = helper.ServiceGrace.String()
	}
	after := object{}
	for _, step := range of.After {
		after[step] = object{"condition": "service_completed_successfully"}
	}
	s.set("depends_on", after)
	c.confine(s, of.Container)
	return s
}

// confine adds a container's isolation, and its file systems.
func (c composer) confine(s object, of plan.Container) {
	host := c.Isolation.Confine(of.Confinement)
	s.set("cap_drop", host.CapDrop)
	s.set("security_opt", host.SecurityOpt)
	s.set("read_only", host.ReadonlyRootfs)
	s.set("init", host.Init)
	s.set("ipc", string(host.IpcMode))
	s.set("userns_mode", string(host.UsernsMode))
	s.set("runtime", literal(host.Runtime))
	s.set("restart", quoted(host.RestartPolicy.Name))
	s.set("mem_limit", host.Memory)
	s.set("memswap_limit", host.MemorySwap)
	s.set("pids_limit", host.PidsLimit)
	s.set("cpu_shares", host.CPUShares)
	s.set("cpus", float64(host.NanoCPUs)/1e9)
	s.set("shm_size", host.ShmSize)

	var tmpfs []string
	for target, options := range allTmpfs(host, of) {
		tmpfs = append(tmpfs, target+":"+options)
	}
	slices.Sort(tmpfs)
	s.set("tmpfs", literals(tmpfs))
	all := allMounts(host, of)
	for _, f := range of.Files {
		all = append(all, mounts.Mount{Source: c.sources[f.Name], Target: f.Target, ReadOnly: true})
	}
	s.set("volumes", c.mounts(all))
}

// composeEnv leaves a variable with no value to the editor's environment.
func composeEnv(of plan.Part) (all []quoted) {
	for _, v := range variables(of) {
		if v.referenced {
			all = append(all, literal(v.name))
		} else {
			all = append(all, literal(v.name+"="+v.value))
		}
	}
	return all
}

func composePorts(ports []plan.Port) (all []object) {
	for _, p := range ports {
		all = append(all, object{
			"target": p.Box, "protocol": p.Protocol(), "host_ip": quoted(p.Host.Addr().String()), "published": quoted(fmt.Sprint(p.Host.Port())),
		})
	}
	return all
}

// mounts also declares the named volumes.
func (c composer) mounts(all []mounts.Mount) (written []object) {
	for _, m := range all {
		mounted := object{"type": "volume", "target": literal(m.Target)}
		mounted.set("source", literal(m.Source))
		mounted.set("read_only", m.ReadOnly)
		if !m.Volume {
			// A source that has gone would come back as a folder of root's.
			mounted["type"], mounted["bind"] = "bind", object{"create_host_path": false}
		} else if m.Source != "" {
			c.volumes[m.Source] = object{}
		}
		if m.NoCopy {
			mounted["volume"] = object{"nocopy": true}
		}
		written = append(written, mounted)
	}
	return written
}
