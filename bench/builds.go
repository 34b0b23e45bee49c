package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/fetch"
)

// The peers: the Dockerfile on the engine's own BuildKit, and on boxbuild's
// buildkitd, piped into the engine.
const (
	peerA = "A"
	peerB = "B"
)

const peerTag = "peer:latest"

func (l *lab) builds() {
	l.publishBase()
	pinned := l.variant("pinned", boxbuild)
	harness := l.variant("harness", boxbuild)
	l.write("One more rule.\n", "context-harness", "harness", "NOTES.md")
	version := string(pinnedBox().Opencode.Version)
	opencode := l.variant("opencode", l.edited("opencode", strconv.Quote(version), strconv.Quote(l.opencode)))
	devtools := l.variant("devtools", l.edited("devtools", `{Name: "pytest"}`, fmt.Sprintf(`{Name: "pytest", Version: %q}`, l.pytest)))
	apt := l.variant("apt", l.edited("apt", `"unzip",`, fmt.Sprintf(`"unzip", %q,`, l.aptPackage)), l.aptPackage)

	// Each change is made to the pinned box, after a cold build of it.
	steps := []struct {
		*row
		variant
	}{
		{l.row("cold build", "s", times(1, peerA), times(0.6, peerB)), pinned},
		{l.row("nothing changed", "s", times(1, peerA)), pinned},
		{l.row("harness changed", "s", times(1, peerA)), harness},
		{l.row("opencode bumped", "s", times(1.5, peerA), times(0.4, peerB)), opencode},
		{l.row("one devtools pin bumped", "s", times(0.4, peerA)), devtools},
		{l.row("one small apt package added", "s", times(0.6, peerA)), apt},
	}
	size := l.row("image size", "MB", times(0.85, peerA))
	memory := l.row("peak memory in a cold build", "MB", under(150))
	limit := l.row("the limit: decompress the inputs and write them once", "s")

	for round := range l.rounds {
		for _, who := range rotated([]string{ours, peerA, peerB}, round) {
			l.makeCold(who)
			for i, step := range steps {
				if who != ours && !slices.ContainsFunc(step.Targets, func(t *target) bool { return t.Peer == who }) {
					continue
				}
				cmd, ref := l.build(who, step.variant), peerTag
				var stdout string
				peak := l.withPeakMemory(cmd)
				step.time(who, func() { stdout = output(cmd) })
				if i > 0 || who == peerB {
					continue
				}
				if who == ours {
					ref = stdout
					memory.add(who, peak())
				}
				size.add(who, must(strconv.ParseFloat(l.output(l.docker, "inspect", "--format", "{{.Size}}", ref), 64))/1e6)
			}
			if who == ours {
				l.limit(limit)
			}
		}
	}
}

// build is the command that ends with the variant's image in the engine.
func (l *lab) build(who string, v variant) *exec.Cmd {
	each := func(flag, prefix string) (args []string) {
		for _, arg := range v.buildArgs {
			args = append(args, flag, prefix+arg)
		}
		return args
	}
	switch who {
	case peerA:
		return l.command(l.docker, append([]string{"build", "--tag", peerTag, v.context}, each("--build-arg", "")...)...)
	case peerB:
		return l.command("bash", append([]string{
			"-ec", `set -o pipefail; buildctl build "$@" | "$0" load`, l.docker, "--frontend", "dockerfile.v0",
			"--local", "context=" + v.context, "--local", "dockerfile=" + v.context, "--output", "type=docker,name=" + peerTag,
		}, each("--opt", "build-arg:")...)...)
	default:
		return l.command(v.binary, "image", "--harness", filepath.Join(v.context, "harness"))
	}
}

// makeCold empties every cache, and then gives a peer its base image.
func (l *lab) makeCold(who string) {
	for ref := range strings.FieldsSeq(l.output(l.docker, "images", "--format", "{{.Repository}}:{{.Tag}}", "--filter", "dangling=false")) {
		if ref != l.baseRef() {
			l.output(l.docker, "rmi", ref)
		}
	}
	l.output(l.docker, "system", "prune", "--force")
	l.output(l.docker, "builder", "prune", "--all", "--force")
	l.output("buildctl", "prune", "--all")
	check(os.RemoveAll(l.path("cache")))
	if who == peerB {
		dir := filepath.Dir(l.write("FROM "+l.baseRef()+"\nRUN true\n", "base", "Dockerfile"))
		l.output("buildctl", "build", "--frontend", "dockerfile.v0", "--local", "context="+dir, "--local", "dockerfile="+dir)
	}
}

// limit unpacks the cached inputs on all cores, which any builder must do.
func (l *lab) limit(r *row) {
	fetcher, box := must(fetch.New(fetch.Options{})), pinnedBox()
	jobs := []string{"tar -xzf " + must(fetcher.Opencode(l.ctx, box.Opencode))}
	for _, deb := range box.Debs {
		jobs = append(jobs, "dpkg-deb -x "+must(fetcher.Deb(l.ctx, deb))+" "+string(deb.Name))
	}
	for _, wheel := range append(box.Devtools, box.Pip) {
		jobs = append(jobs, "unzip -q "+must(fetcher.Wheel(l.ctx, wheel))+" -d wheel-"+wheel.Name)
	}
	unpack := l.command("sh", "-c", `xargs -L 1 -P "$(nproc)" env`)
	unpack.Dir, unpack.Stdin = l.workspace(), strings.NewReader(strings.Join(jobs, "\n"))
	r.time(ours, func() { output(unpack) })
	check(os.RemoveAll(unpack.Dir))
}
