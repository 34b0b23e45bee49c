package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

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

	r := l.row("run true", "s", times(0.85, dockerRun))
	r.try(func() { l.race(r, plain, l.candidate(dockerRun, l.docker, append(l.sameAsBoxbuild(run), "true")...)) })

	plain.name = "no file"
	r = l.row("run true with a boxbuild.toml", "s", target{Peer: plain.name, Plus: 0.02})
	r.try(func() { l.race(r, plain, l.candidate(ours, boxbuild, "run", "--workspace", l.project(""), "true")) })

	plain.name = "the default network"
	l.race(l.row("run true on the open network", "s"), plain, l.candidate(ours, boxbuild, append(run, "--network", "open", "true")...))
}

// sameAsBoxbuild looks at a container of boxbuild's, and returns the arguments
// of `docker run` that make the same one, on the engine's usual network and with no gateway to wait for.
func (l *lab) sameAsBoxbuild(run []string) []string {
	waiting := l.command(boxbuild, append(run, "sh", "-c", "echo; cat")...)
	stdin, stdout := must(waiting.StdinPipe()), must(waiting.StdoutPipe())
	check(waiting.Start())
	must(bufio.NewReader(stdout).ReadString('\n'))
	var found []container.InspectResponse
	check(json.Unmarshal([]byte(l.output(l.docker, "inspect", l.output(l.docker, "ps", "--quiet", "--latest"))), &found))
	check(stdin.Close())
	must(io.Copy(io.Discard, stdout))
	check(waiting.Wait())

	config, host := found[0].Config, found[0].HostConfig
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
	for _, m := range host.Mounts {
		if m.Target == contract.RelayFolder {
			continue
		}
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
