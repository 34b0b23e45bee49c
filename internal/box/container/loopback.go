package container

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
)

// localHosts are the lines with which Docker begins /etc/hosts.
const localHosts = `127.0.0.1	localhost
::1	localhost ip6-localhost ip6-loopback
fe00::0	ip6-localnet
ff00::0	ip6-mcastprefix
ff02::1	ip6-allnodes
ff02::2	ip6-allrouters
`

// skipNetworkSetup keeps Docker's network code away from a container that has only a loopback. That code takes
// half of a start, even for the network "none". runc still makes the namespace and brings its loopback up.
// Docker then writes no files for name lookups, so they are mounted. A container that joins this one gets them too.
func (e *Engine) skipNetworkSetup(c plan.Container, facts engine.Facts, config *api.Config, host *api.HostConfig) error {
	if c.Network != plan.NoNetwork || !facts.Runc(c.Confinement.Runtime) || !e.sharesHost(facts, c) {
		return nil
	}
	config.NetworkDisabled = true
	contents := nameFiles(c)
	for _, target := range slices.Sorted(maps.Keys(contents)) {
		if slices.ContainsFunc(host.Mounts, func(m mount.Mount) bool { return m.Target == target }) {
			continue
		}
		source, err := e.Share([]byte(contents[target]))
		if err != nil {
			return err
		}
		host.Mounts = append(host.Mounts, readOnlyBind(source, target))
	}
	return nil
}

// nameFiles returns what Docker would have written, by path.
func nameFiles(c plan.Container) map[string]string {
	hosts := localHosts
	for _, line := range c.Hosts {
		name, address, _ := strings.Cut(line, ":")
		hosts += fmt.Sprintf("%s\t%s\n", address, name)
	}
	contents := map[string]string{"/etc/hosts": hosts}
	if c.Hostname != "" {
		contents["/etc/hostname"] = c.Hostname + "\n"
	}
	if c.Resolver != "" {
		contents[resolvConf] = "nameserver " + c.Resolver + "\n"
	}
	return contents
}
