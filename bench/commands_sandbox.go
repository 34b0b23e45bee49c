package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"boxbuild/runtime"
)

func (l *lab) sandboxCommands(engine *runtime.Engine, inputs []input) {
	all, dir := engine.Sandboxes(), l.workspace()
	typed := func(words string) func() { return func() { l.typed(dir, words) } }
	container := func() string { return must(all.Inspect(l.ctx, "box")).Sandbox.ContainerID }
	for _, in := range inputs {
		create, start, stop := typed("sandbox create box --user 0 --repo project="+in.dir), typed("sandbox start box"), typed("sandbox stop box")
		create()
		// The peer has the image and the folder, and no gateway, keeper or checkpoint.
		plain := l.output(l.docker, "create", "--init", "--volume", in.dir+":/workspace", "--entrypoint", "sleep", l.image, "infinity")
		docker := func(verb string) func() { return func() { l.output(l.docker, verb, plain) } }
		l.timeJobs(dir, in.name, []job{{
			work: "sandbox start", cli: "sandbox start box", after: stop, api: func() { must(all.Start(l.ctx, "box")) },
			peer: l.docker + " start " + plain, afterPeer: docker("stop"),
		}})
		docker("start")()
		l.timeJobs(dir, in.name, []job{{
			work: "sandbox stop", cli: "sandbox stop box", before: start, api: func() { must(all.Stop(l.ctx, "box", runtime.StopOptions{})) },
			peer: l.docker + " stop " + plain, afterPeer: docker("start"),
		}, {
			work: "sandbox destroy, while it runs", cli: "sandbox destroy box", before: start, after: create,
			api: func() { must(all.Destroy(l.ctx, "box", runtime.DestroyOptions{})) },
		}})
		l.output(l.docker, "rm", "--force", "--volumes", plain)
		l.typed(dir, "sandbox destroy box")
	}

	const lines = 100_000
	l.typed(dir, "sandbox create box --repo project="+dir+" -- sh -c", fmt.Sprintf("seq %d; exec sleep infinity", lines))
	defer typed("sandbox destroy box")()
	l.typed(dir, "sandbox start box")
	time.Sleep(time.Second)
	logs := func(tail int) job {
		return job{
			work: fmt.Sprintf("sandbox logs, %d lines", tail), cli: fmt.Sprint("sandbox logs box --tail ", tail), says: fmt.Sprint(lines),
			api: func() {
				check(all.Logs(l.ctx, "box", runtime.LogsOptions{Stdout: io.Discard, Stderr: io.Discard, Tail: &tail}))
			},
			peer: fmt.Sprint(l.docker, " logs --tail ", tail, " ", container()),
		}
	}
	box, hosts := runtime.AllowOptions{Sandbox: "box"}, 0
	l.timeJobs(dir, "", []job{
		logs(100), logs(lines),
		{work: "sandbox inspect", cli: "sandbox inspect box", says: "running", api: func() { container() }, peer: l.docker + " stats --no-stream " + container()},
		{work: "allow ENTRY", cli: "allow --sandbox box example.com", api: func() { hosts++; must(engine.Allow(l.ctx, box, fmt.Sprint("host", hosts, ".example.com"))) }},
		{work: "allow", cli: "allow --sandbox box", api: func() { _, _, err := engine.Refusals(l.ctx, box); check(err) }},
	})
	l.copyCommands(all, container())

	listing := []job{
		{cli: "sandbox list", says: "box", api: func() { must(all.List(l.ctx)) }, peer: l.docker + " ps --all"},
		{cli: "sandbox events", says: "box", api: func() {
			for _, err := range all.Events(l.ctx, runtime.EventsOptions{}) {
				check(err)
			}
		}},
	}
	l.timeJobs(dir, "1 sandbox", listing)
	hundred := func(verb string) {
		concurrently(99, func(name string) *exec.Cmd { return l.in(dir, boxbuild, "sandbox", verb, name) })
	}
	hundred("create")
	defer hundred("destroy")
	l.timeJobs(dir, "100 sandboxes", listing)
}

func (l *lab) copyCommands(all *runtime.Sandboxes, container string) {
	dir := l.workspace()
	output(l.in(dir, "sh", "-ec", "printf x >byte; head -c 500M /dev/urandom >large; mkdir many; head -c 20000000 large | split -b 2000 -a 3 - many/"))
	removeAs := func(user string) func() {
		return func() { l.output(l.docker, "exec", "--user", user, container, "/bin/rm", "-r", "/var/tmp/copy") }
	}
	removeThere, removeHere := removeAs("1000"), func() { check(os.RemoveAll(dir + "/copy")) }
	for _, what := range [][2]string{{"one byte", "byte"}, {"one file of 500 MiB", "large"}, {"10,000 files of 2 kB", "many"}} {
		source := dir + "/" + what[1]
		l.timeJobs(dir, what[0], []job{{
			work: "sandbox cp in", cli: "sandbox cp " + source + " box:/var/tmp/copy", after: removeThere,
			api:  func() { must(all.CopyTo(l.ctx, "box", source, "/var/tmp/copy", runtime.CopyOptions{})) },
			peer: l.docker + " cp " + source + " " + container + ":/var/tmp/copy", afterPeer: removeAs("0"),
		}})
		l.typed(dir, "sandbox cp "+source+" box:/var/tmp/copy")
		l.timeJobs(dir, what[0], []job{{
			work: "sandbox cp out", cli: "sandbox cp box:/var/tmp/copy copy", after: removeHere,
			api:  func() { must(all.CopyFrom(l.ctx, "box", "/var/tmp/copy", dir+"/copy", runtime.CopyOptions{})) },
			peer: l.docker + " cp " + container + ":/var/tmp/copy copy", afterPeer: removeHere,
		}})
		removeThere()
	}
	check(os.RemoveAll(dir))
}
