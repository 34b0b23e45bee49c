package main

import (
	"encoding/json"

	"boxbuild/internal/dirs"
	"boxbuild/internal/testbox/sandboxlog"
)

func (l *lab) sandboxes() {
	check(sandboxlog.Fill(l.ctx, must(dirs.State()), 100_000))
	l.output(boxbuild, "sandbox", "create", "bench", "--repo", "project="+l.workspace())
	defer l.output(boxbuild, "sandbox", "destroy", "bench")
	var record struct{ ContainerID string }
	check(json.Unmarshal([]byte(l.output(boxbuild, "sandbox", "start", "bench", "--json")), &record))

	l.race(l.row("sandbox list after 100,000 events", "s", under(0.2)), l.entrant(ours, boxbuild, "sandbox", "list"))
	l.race(l.row("sandbox exec true", "s", times(1, "docker exec")),
		l.entrant(ours, boxbuild, "sandbox", "exec", "bench", "true"),
		l.entrant("docker exec", l.docker, "exec", "--interactive", record.ContainerID, "true"))
}
