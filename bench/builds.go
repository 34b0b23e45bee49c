package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"boxbuild/pins"
)

// What is added and bumped. Each must differ from the pins.
const (
	addedPackage   = "tree"
	secondPackage  = "pv"
	thirdPackage   = "jo"
	bumpedPytest   = "9.1.0"
	bumpedOpencode = "1.18.33"
)

// buildRows are the rows of one engine.
type buildRows struct{ cold, apt, largeApt, largeLoad, python, agent, size, growth, memory *row }

// stockBox is the peer of a box with large toolchains.
const stockBox = "the stock box"

func newBuildRows(cold, agent float64) buildRows {
	return buildRows{
		cold:      newRow("cold build", "s", times(cold, dockerfile)),
		apt:       newRow("an apt package added", "s", times(0.2, dockerfile)),
		python:    newRow("a Python tool bumped", "s", times(0.3, dockerfile)),
		agent:     newRow("the agent bumped", "s", times(agent, dockerfile)),
		largeApt:  newRow("an apt package added to conda's Python, Node and Java", "s", times(1.5, stockBox)),
		largeLoad: newRow("what the engine stores for that", "MB", under(20)),
		size:      newRow("the image's size in the engine", "MB"),
		growth:    newRow("a second project with one more package", "MB", under(20)),
		memory:    newRow("the client's peak memory in a cold build", "MB", under(150)),
	}
}

func (b buildRows) all() []*row {
	return []*row{b.cold, b.apt, b.largeApt, b.largeLoad, b.python, b.agent, b.size, b.growth, b.memory}
}

func (l *lab) builds() {
	own := newBuildRows(0.65, 1)
	l.rows = append(l.rows, own.all()...)
	if l.docker28 {
		inside := newBuildRows(0.45, 0.45)
		for i, r := range inside.all() {
			own.all()[i].Docker28 = r
		}
		check(os.Unsetenv("BUILDKIT_HOST"))
		for round := range l.rounds {
			inside.cold.try(func() { l.buildRound(newDocker, inside, round) })
		}
	}
	// Last, so that the other groups have this engine.
	for round := range l.rounds {
		l.newBuilder()
		own.cold.try(func() { l.buildRound(ownDocker, own, round) })
	}
}

// buildRound builds the stock box on an empty engine, and then makes each change to that box.
func (l *lab) buildRound(engine engineKind, rows buildRows, round int) {
	l.newEngine(engine)
	l.clearDownloads()
	l.importBase()
	compare := func(r *row, theirs pins.Box, command []string, answer string, ourWay func() string) {
		p := l.peer(theirs)
		for _, e := range rotated([]candidate{
			{name: ours, work: func() { expect(ourWay(), answer) }},
			{name: dockerfile, work: func() { expect(l.buildAndRun(p, command...), answer) }},
		}, round) {
			r.time(e.name, e.work)
		}
	}

	stock, first := pinnedBox(), l.workspace()
	version := []string{"opencode", "--version"}
	run := l.in(first, boxbuild, append([]string{"run"}, version...)...)
	peak := l.withPeakMemory(run)
	compare(rows.cold, stock, version, string(stock.Opencode.Version), func() string {
		output(l.in(first, boxbuild, "init"))
		return output(run)
	})
	rows.memory.try(func() { rows.memory.add(ours, peak()) })
	rows.size.try(func() {
		for who, image := range map[string]string{ours: l.image, dockerfile: peerTag} {
			rows.size.add(who, must(strconv.ParseFloat(l.output(l.docker, "inspect", "--format", "{{.Size}}", image), 64))/1e6)
		}
	})

	// Each change has a project of its own, which starts as the stock box.
	change := func(r *row, theirs pins.Box, command []string, answer string, edit func(dir string)) {
		r.try(func() {
			dir := l.project("")
			compare(r, theirs, command, answer, func() string {
				edit(dir)
				return output(l.in(dir, boxbuild, append([]string{"run"}, command...)...))
			})
		})
	}
	add := func(entry string) func(string) {
		return func(dir string) { output(l.in(dir, boxbuild, "add", entry)) }
	}

	withPackage := stock
	withPackage.Packages = maps.Clone(stock.Packages)
	withPackage.Packages[pins.StageDaily] = append(slices.Clone(stock.Packages[pins.StageDaily]), addedPackage)
	change(rows.apt, withPackage, []string{addedPackage, "--version"}, addedPackage, add("apt:"+addedPackage))

	withPytest := stock
	withPytest.Devtools = slices.Clone(stock.Devtools)
	withPytest.Devtools[slices.IndexFunc(stock.Devtools, func(w pins.Wheel) bool { return w.Name == "pytest" })].Version = bumpedPytest
	change(rows.python, withPytest, []string{"pytest", "--version"}, bumpedPytest, add("python:pytest=="+bumpedPytest))

	withAgent := stock
	withAgent.Opencode.Version = bumpedOpencode
	change(rows.agent, withAgent, version, bumpedOpencode, func(dir string) {
		write(fmt.Sprintf("agent = %q\n", "opencode@"+bumpedOpencode), dir, "boxbuild.toml")
		output(l.in(dir, boxbuild, "pins", "update"))
	})

	rows.largeApt.try(func() {
		dir := l.project("[packages]\nconda = [\"python=3.12\", \"nodejs=22\", \"openjdk=21\"]\n")
		output(l.in(dir, boxbuild, "run", "true"))
		before := l.engineBytes()
		// Another package than the stock box got, whose step the builder has kept.
		rows.largeApt.time(ours, func() {
			add("apt:" + thirdPackage)(dir)
			expect(output(l.in(dir, boxbuild, "run", thirdPackage, "-v")), thirdPackage)
		})
		rows.largeLoad.add(ours, (l.engineBytes()-before)/1e6)
		rows.largeApt.Results[stockBox] = rows.apt.Results[ours]
	})

	rows.growth.try(func() {
		before := l.engineBytes()
		output(l.in(l.project(fmt.Sprintf("[packages]\napt = [%q]\n", secondPackage)), boxbuild, "run", secondPackage, "--version"))
		rows.growth.add(ours, (l.engineBytes()-before)/1e6)
	})
}

// engineBytes asks the disk. With containerd's store, `docker system df` counts shared layers as each image's own.
func (l *lab) engineBytes() float64 {
	used := l.output("du", "--summarize", "--one-file-system", "--block-size=1", l.engine.dir+"/data")
	return must(strconv.ParseFloat(strings.Fields(used)[0], 64))
}
