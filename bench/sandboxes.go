package main

import (
	"encoding/json"
	"os/exec"
)

func (l *lab) sandboxes() {
	l.needStockImage()
	const dockerExec, dockerCreate = "docker exec", "docker create"

	r := l.row("sandbox exec true", "s", times(1, dockerExec))
	r.try(func() {
		l.output(boxbuild, "sandbox", "create", "bench", "--repo", "project="+l.workspace())
		defer l.output(boxbuild, "sandbox", "destroy", "bench")
		var record struct{ ContainerID string }
		check(json.Unmarshal([]byte(l.output(boxbuild, "sandbox", "start", "bench", "--json")), &record))
		l.race(r, l.candidate(ours, boxbuild, "sandbox", "exec", "bench", "true"),
			l.candidate(dockerExec, l.docker, "exec", "--interactive", record.ContainerID, "true"))
	})

	hundred := func(program string, args ...string) func() {
		return func() {
			concurrently(100, func(name string) *exec.Cmd {
				return l.command(program, replaced(args, "NAME", name)...)
			})
		}
	}
	r = l.row("100 sandboxes created at once", "s", times(1.1, dockerCreate))
	r.try(func() {
		r.interleave(l.rounds,
			candidate{ours, hundred(boxbuild, "sandbox", "create", "NAME"), hundred(boxbuild, "sandbox", "destroy", "NAME")},
			// It gets the three volumes that a sandbox has, and no other flag.
			candidate{
				dockerCreate,
				hundred(l.docker, "create", "--name", "NAME", "-v", "/workspace", "-v", "/var/lib/box", "-v", "/var/tmp", l.image),
				hundred(l.docker, "rm", "--volumes", "NAME"),
			})
	})
}

func replaced(args []string, old, with string) (all []string) {
	for _, arg := range args {
		if arg == old {
			arg = with
		}
		all = append(all, arg)
	}
	return all
}
