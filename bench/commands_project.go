package main

import (
	"bufio"
	"errors"
	"io"
	"os"

	"boxbuild/build"
	"boxbuild/pins"
	"boxbuild/project"
	"boxbuild/runtime"
)

// projectCommands are those whose time may grow with a project's files.
func (l *lab) projectCommands(engine *runtime.Engine, in input) {
	client, opts := build.New(build.Options{}), project.Options{Workspace: in.dir, Trust: true, Warn: func(string) {}}
	defer func() { check(client.Close()) }()
	typed := func(words string) func() { return func() { l.typed(in.dir, words) } }
	clean := func() { output(l.in(in.dir, "git", "clean", "--force", "-d", "-x")) }
	defer clean()
	l.once("the first init, "+in.name, typed("init"))
	clean()
	l.timeJobs(in.dir, in.name, []job{{
		cli: "init", after: clean, api: func() { must(project.Init(l.ctx, client, project.InitOptions{Dir: in.dir, Warn: opts.Warn})) },
	}})

	write("", in.dir, "boxbuild.toml")
	l.typed(in.dir, "pins update")
	run := typed("run --user 0 true")
	l.timeJobs(in.dir, in.name, []job{
		{cli: "trust", api: func() { must(project.Approve(l.ctx, opts)) }},
		{work: "export devcontainer", cli: "export devcontainer --user 0 --output .devcontainer/bench"},
		{cli: "cache list", says: "image"},
		{cli: "reset history --yes", before: run},
	})

	waiting := l.in(in.dir, boxbuild, "run", "--user", "0", "sh", "-c", "echo; cat")
	stdin, stdout := must(waiting.StdinPipe()), must(waiting.StdoutPipe())
	check(waiting.Start())
	defer func() { _, _ = stdin.Close(), waiting.Wait() }()
	must(bufio.NewReader(stdout).ReadString('\n'))
	running := func() string { return must(engine.RunningBoxes(l.ctx, in.dir))[0].ID }
	l.timeJobs(in.dir, in.name, []job{{
		cli: "shell true", peer: l.docker + " exec --interactive " + l.output(l.docker, "ps", "--quiet", "--latest") + " true",
		api: func() { must(engine.Exec(l.ctx, running(), runtime.ExecOptions{Command: []string{"true"}})) },
	}})
}

// imageCommands are those whose time may grow with a box's pins.
func (l *lab) imageCommands() {
	client, choice := build.New(build.Options{}), build.Choice{Harness: os.Getenv("BOXBUILD_HARNESS")}
	defer func() { check(client.Close()) }()
	for _, box := range [][2]string{{"the stock box", ""}, {"a box with Java, Node and Python tools", largeBox}} {
		dir := l.project(box[1])
		opts := project.Options{Workspace: dir, Trust: true}
		open := func() *project.Project { return must(project.Open(l.ctx, opts)) }
		selected := func() *build.Box { return must(open().Select(l.ctx, client, choice)) }
		typed := func(words string) func() { return func() { l.typed(dir, words) } }
		l.timeJobs(dir, box[0], []job{
			{cli: "add apt:sl", after: typed("remove apt:sl"), api: func() { must(project.Add(l.ctx, client, opts, "apt:sl")) }},
			{cli: "remove apt:sl", before: typed("add apt:sl"), api: func() { must(project.Remove(l.ctx, client, opts, "apt:sl")) }},
			{cli: "pins list", says: "git", api: func() { must(open().Lock(l.ctx)) }},
			{cli: "pins update", api: func() { must(project.Update(l.ctx, client, opts, project.UpdateOptions{})) }},
			{cli: "pins update --dry-run apt", api: func() {
				must(project.Update(l.ctx, client, opts, project.UpdateOptions{Resolve: build.ResolveOptions{Move: []pins.Kind{pins.KindApt}, DryRun: true}}))
			}},
			{cli: "doctor --offline"},
		})
		if box[1] != "" {
			continue // The rest would need its downloads and its image, which take minutes.
		}
		l.typed(dir, "pins fetch")
		l.once("the first verify-pins, "+box[0], typed("verify-pins --require-image"))
		l.timeJobs(dir, box[0], []job{
			{work: "pins fetch, with a full cache", cli: "pins fetch", api: func() { check(client.Fetch(l.ctx, selected())) }},
			{work: "image, which is built", cli: "image", says: l.image, api: func() { must(client.Ensure(l.ctx, selected())) }},
			{work: "image --sbom", cli: "image --sbom box.spdx.json", api: func() { check(selected().WriteSBOM(io.Discard)) }},
			{work: "verify-pins", cli: "verify-pins --require-image", api: func() {
				declared, lock, err := open().Declaration()
				if !must(client.Verify(l.ctx, must(declared, err), lock, build.VerifyOptions{Choice: choice, RequireImage: true})).OK() {
					check(errors.New("the image differs from its pins"))
				}
			}},
			{cli: "cache prune --dry-run"},
			{cli: "check"},
		})
	}
}

const largeBox = `[packages]
apt = ["default-jdk", "npm"]
python = ["jupyterlab"]
`
