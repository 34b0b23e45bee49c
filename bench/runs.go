package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/contract"
)

const (
	dockerRun  = "docker run"
	composeRun = "compose run"
)

func (l *lab) runs() {
	l.needStockImage()
	run := []string{"run", "--workspace", l.workspace()}
	plain := l.candidate(ours, boxbuild, append(run, "true")...)

	r := l.row("run true", "s", times(0.8, dockerRun))
	r.try(func() { l.race(r, plain, l.candidate(dockerRun, l.docker, append(l.sameAsBoxbuild(run), "true")...)) })

	plain.name = "no file"
	r = l.row("run true with a boxbuild.toml", "s", target{Peer: plain.name, Plus: 0.02})
	r.try(func() { l.race(r, plain, l.candidate(ours, boxbuild, "run", "--workspace", l.project(""), "true")) })

	plain.name = "the default network"
	l.race(l.row("run true on the open network", "s"), plain, l.candidate(ours, boxbuild, append(run, "--network", "open", "true")...))
}

// sameAsBoxbuild looks at a container of boxbuild's, and returns the arguments
// of `docker run` that make the same one, on the engine's usual network and with no gateway to wait for.
// It mounts copies of the host's files, since some of those exist only while the box does.
func (l *lab) sameAsBoxbuild(run []string) []string {
	waiting := l.command(boxbuild, append(run, "sh", "-c", "echo; cat")...)
	stdin, stdout := must(waiting.StdinPipe()), must(waiting.StdoutPipe())
	check(waiting.Start())
	must(bufio.NewReader(stdout).ReadString('\n'))
	var found []container.InspectResponse
	check(json.Unmarshal([]byte(l.output(l.docker, "inspect", l.output(l.docker, "ps", "--quiet", "--latest"))), &found))
	config, host := found[0].Config, found[0].HostConfig
	// These serve the gateway, or are Docker's own on its usual network.
	mounts := slices.DeleteFunc(host.Mounts, func(m mount.Mount) bool {
		return slices.Contains([]string{contract.RelayFolder, "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}, m.Target)
	})
	copies := l.workspace()
	for i, m := range mounts {
		if m.Type == mount.TypeBind {
			mounts[i].Source = copies + m.Source
			check(os.MkdirAll(filepath.Dir(mounts[i].Source), 0o755))
			l.output("cp", "--archive", "--no-target-directory", m.Source, mounts[i].Source)
		}
	}
	check(stdin.Close())
	must(io.Copy(io.Discard, stdout))
	check(waiting.Wait())

	env := slices.DeleteFunc(config.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == contract.EnvGate || name == contract.EnvGateway
	})
	args := []string{
		"run", "--rm", "--pull=never", "--interactive", "--init", "--read-only", "--user", config.User,
		fmt.Sprint("--memory=", host.Memory), fmt.Sprint("--memory-swap=", host.MemorySwap), fmt.Sprint("--pids-limit=", *host.PidsLimit),
		fmt.Sprint("--cpu-shares=", host.CPUShares), fmt.Sprint("--shm-size=", host.ShmSize),
	}
	args = slices.Concat(args, each("--cap-drop", host.CapDrop), each("--security-opt", host.SecurityOpt),
		each("--add-host", host.ExtraHosts), each("--env", env), each("--volume", host.Binds))
	for path, options := range host.Tmpfs {
		args = append(args, "--tmpfs", path+":"+options)
	}
	for _, m := range mounts {
		spec := strings.TrimPrefix(m.Source+":"+m.Target, ":")
		if m.ReadOnly {
			spec += ":ro"
		}
		args = append(args, "--volume", spec)
	}
	return append(args, config.Image)
}

func each(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}
