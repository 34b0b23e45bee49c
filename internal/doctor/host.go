package doctor

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/sys/cpu"

	"boxbuild/internal/agent"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/pins"
)

// enoughMemory is enough for the agent and a test run.
const enoughMemory = 2 * units.GiB

// host is what is known of this machine and its engine.
type host struct {
	// client is nil if err says why there is no engine.
	client  *engine.Client
	err     error
	facts   engine.Facts
	address string
	remote  bool

	arch string
	avx2 bool

	namer fault.Namer
}

func thisHost(ctx context.Context, connect func(context.Context) (*engine.Client, error)) host {
	h := host{arch: runtime.GOARCH, avx2: cpu.X86.HasAVX2, namer: fault.NamerOf(ctx)}
	client, err := connect(ctx)
	if err == nil {
		h.facts, err = client.Facts(ctx)
	}
	h.err = err
	if err == nil {
		h.client, h.address, h.remote = client, client.Host(), client.Remote()
	}
	return h
}

func noEngine(name string) Finding { return Finding{name, Skipped, "needs an engine", ""} }

func (h host) engine() Finding {
	if h.err != nil {
		return Finding{"engine", Failed, h.err.Error(), "install and start Docker 20.10 or later, or Podman; in a checkout, 'make setup' does it"}
	}
	detail := h.facts.Name + " " + h.facts.Version
	if h.facts.Rootless {
		detail += ", rootless,"
	}
	detail += " at " + h.address
	if h.remote {
		return Finding{"engine", Warning, detail + " is on another machine, and cannot mount a workspace",
			"work on a private clone, with 'boxbuild run --clone NAME', or choose a local engine with DOCKER_HOST or 'docker context use'"}
	}
	if problem := h.facts.Problem(); problem != nil {
		return Finding{"engine", Failed, detail + ": " + problem.Cause, problem.Fix}
	}
	return Finding{"engine", OK, detail, ""}
}

func (h host) limits() Finding {
	if h.err != nil {
		return noEngine("limits")
	}
	var enforced, dropped []string
	l := h.facts.Limits
	for _, limit := range []struct {
		name string
		held bool
	}{{"memory", l.Memory}, {"swap", l.Swap}, {"pids", l.Pids}, {"CPUs", l.CPUs}, {"CPU shares", l.CPUShares}} {
		if limit.held {
			enforced = append(enforced, limit.name)
		} else {
			dropped = append(dropped, limit.name)
		}
	}
	cgroup := " (cgroup v" + h.facts.CgroupVersion + ")"
	if len(dropped) == 0 {
		return Finding{"limits", OK, "enforced: " + strings.Join(enforced, ", ") + cgroup, ""}
	}
	fix := "boot with cgroup_enable=memory swapaccount=1 systemd.unified_cgroup_hierarchy=1"
	switch {
	case h.facts.Rootless && h.facts.CgroupVersion != "2":
		fix = "a rootless engine needs cgroup v2: boot with systemd.unified_cgroup_hierarchy=1, or use an engine that runs as root"
	case h.facts.Rootless:
		fix = "run 'sudo systemctl edit user@.service', add 'Delegate=cpu cpuset io memory pids' under [Service], and log in again"
	}
	return Finding{"limits", Warning, "not enforced: " + strings.Join(dropped, ", ") + cgroup, fix}
}

func (h host) seccomp() Finding {
	switch {
	case h.err != nil:
		return noEngine("seccomp")
	case !h.facts.Seccomp:
		return Finding{"seccomp", Warning, "the engine does not filter system calls",
			"use an engine built with seccomp, and take any 'unconfined' profile out of its configuration"}
	}
	return Finding{"seccomp", OK, "the engine filters system calls", ""}
}

func (h host) runtimes(chosen string) Finding {
	if h.err != nil {
		return noEngine("runtimes")
	}
	if problem := h.facts.RuntimeProblem(chosen); problem != nil {
		return Finding{"runtimes", Failed, problem.Cause, problem.Fix}
	}
	detail := "a box gets " + cmp.Or(chosen, h.facts.DefaultRuntime)
	others := slices.DeleteFunc(slices.Clone(h.facts.Runtimes), func(name string) bool { return name == cmp.Or(chosen, h.facts.DefaultRuntime) })
	if len(others) > 0 {
		detail += h.namer.Sprintf("; %s also takes %s", fault.Field("Spec.Runtime"), strings.Join(others, ", "))
	}
	return Finding{"runtimes", OK, detail, ""}
}

func (h host) memory() Finding {
	if h.err != nil {
		return noEngine("memory")
	}
	detail := fmt.Sprintf("the engine has %s and %d CPUs", units.BytesSize(float64(h.facts.Memory)), h.facts.CPUs)
	if h.facts.Memory < enoughMemory {
		return Finding{"memory", Warning, fmt.Sprintf("%s, and %s alone takes %d MiB", detail, agent.Default.Name, agent.Default.IdleMemory),
			"give its machine 4 GiB or more (Docker Desktop: Settings, Resources; Podman: 'podman machine set --memory 4096')"}
	}
	return Finding{"memory", OK, detail, ""}
}

func (h host) processor(platform pins.Platform) Finding {
	const name = "avx2"
	switch {
	case platform != pins.AMD64:
		return Finding{name, OK, "not needed on " + string(platform), ""}
	case h.remote:
		return Finding{name, Skipped, "the engine's processor is on another machine", ""}
	case h.arch != "amd64":
		return Finding{name, Warning, "the linux/amd64 box is emulated here, where " + agent.Default.Name + " may lack AVX2",
			h.namer.Sprintf("leave out %s", fault.Field("Choice.Platform"))}
	case !h.avx2:
		return Finding{name, Failed, "the processor lacks AVX2, without which " + agent.Default.Name + " exits with 132",
			"in a virtual machine, pass the host's CPU type through (QEMU: -cpu host); else use another machine"}
	}
	return Finding{name, OK, "the processor has it, as " + agent.Default.Name + " needs", ""}
}
