package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
)

const (
	dockerRun  = "docker run"
	composeRun = "compose run"
	openRun    = "the open network"
)

func (l *lab) runs() {
	l.output(boxbuild, "image")
	run := []string{"run", "--workspace", l.workspace()}
	flags, compose := l.sameAsBoxbuild(run)
	open := l.entrant(ours, boxbuild, append(run, "true")...)
	l.race(l.row("run true", "s", times(1, dockerRun), times(0.85, composeRun)), open,
		l.entrant(dockerRun, l.docker, append(flags, "true")...),
		l.entrant(composeRun, "docker-compose", "--file", compose, "run", "--rm", "-T", "box", "true"))

	open.name = openRun
	allowlist := slices.Clip(append(run, "--network", "allowlist"))
	l.race(l.row("run true in allowlist mode", "s", &target{Peer: openRun, Plus: 0.25}), open,
		l.entrant(ours, boxbuild, append(allowlist, "true")...))

	const size = 500e6
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for chunk, sent := make([]byte, 1e6), 0; sent < size; sent += len(chunk) {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	throughput := l.row("a download through the gateway", "MB/s", &target{Plus: 50, AtLeast: true})
	for range l.rounds {
		speed := l.output(boxbuild, append(allowlist, "--allow", server.Listener.Addr().String(),
			"curl", "-fsS", "--noproxy", "", "-o", "/dev/null", "-w", "%{speed_download}", server.URL)...)
		throughput.add(ours, must(strconv.ParseFloat(speed, 64))/1e6)
	}
}

// sameAsBoxbuild looks at a container of boxbuild's, and returns the arguments
// of `docker run` and a Compose file that make the same one.
func (l *lab) sameAsBoxbuild(run []string) (flags []string, composeFile string) {
	waiting := l.command(boxbuild, append(run, "sh", "-c", "echo; cat")...)
	stdin, stdout := must(waiting.StdinPipe()), must(waiting.StdoutPipe())
	check(waiting.Start())
	must(bufio.NewReader(stdout).ReadString('\n'))
	var found []container.InspectResponse
	check(json.Unmarshal([]byte(l.output(l.docker, "inspect", l.output(l.docker, "ps", "--quiet"))), &found))
	check(stdin.Close())
	must(io.Copy(io.Discard, stdout))
	check(waiting.Wait())

	config, host := found[0].Config, found[0].HostConfig
	flags = []string{"run", "--rm", "--interactive", "--init", "--read-only"}
	service := map[string]any{"image": config.Image, "init": true, "read_only": true, "network_mode": "bridge", "stdin_open": true}
	one := func(flag, key string, value any) {
		flags, service[key] = append(flags, flag, fmt.Sprint(value)), value
	}
	many := func(flag, key string, values []string) {
		for _, value := range values {
			flags = append(flags, flag, value)
		}
		service[key] = append([]string{}, values...)
	}
	one("--user", "user", config.User)
	one("--memory", "mem_limit", host.Memory)
	one("--memory-swap", "memswap_limit", host.MemorySwap)
	one("--pids-limit", "pids_limit", *host.PidsLimit)
	one("--cpu-shares", "cpu_shares", host.CPUShares)
	one("--shm-size", "shm_size", host.ShmSize)
	many("--cap-drop", "cap_drop", host.CapDrop)
	many("--security-opt", "security_opt", host.SecurityOpt)
	many("--add-host", "extra_hosts", host.ExtraHosts)
	many("--env", "environment", config.Env)

	var tmpfs, mounts []string
	for _, path := range slices.Sorted(maps.Keys(host.Tmpfs)) {
		tmpfs = append(tmpfs, path+":"+host.Tmpfs[path])
	}
	volumes := map[string]any{}
	for _, m := range host.Mounts {
		spec := strings.TrimPrefix(m.Source+":"+m.Target, ":")
		if m.ReadOnly {
			spec += ":ro"
		}
		if mounts = append(mounts, spec); m.Type == "volume" && m.Source != "" {
			volumes[m.Source] = map[string]bool{"external": true}
		}
	}
	many("--tmpfs", "tmpfs", tmpfs)
	many("--volume", "volumes", append(mounts, host.Binds...))

	// JSON is YAML.
	project := map[string]any{"services": map[string]any{"box": service}, "volumes": volumes}
	return append(flags, config.Image), l.write(string(must(json.Marshal(project))), "compose", "compose.yaml")
}
