package main

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/fetch/sources"
	"boxbuild/pins"
)

// dockerfile is the peer of the builds: bench/Dockerfile on the engine's own BuildKit.
const dockerfile = "Dockerfile"

// A peer is the Dockerfile's context and arguments.
type peer struct {
	context string
	args    []string
}

// peer gives the Dockerfile what the box holds.
func (l *lab) peer(box pins.Box) peer {
	p, from := peer{context: l.workspace()}, must(sources.Find())
	l.output("sh", "-ec", `cp bench/Dockerfile "$0"; cp -R llb/rootfs "$0"; cp -R internal/kind/harness/starter "$0/harness"`, p.context)

	var freeze strings.Builder
	for _, wheel := range box.Devtools {
		fmt.Fprintf(&freeze, "%s==%s\n", wheel.Name, wheel.Version)
	}
	write(freeze.String(), p.context, "requirements.txt")

	var packages []string
	for _, name := range slices.Concat(box.Packages[pins.StagePython], box.Packages[pins.StageRequired], box.Packages[pins.StageDaily]) {
		packages = append(packages, string(name))
	}
	p.args = each("--build-arg", []string{
		"BASE=" + baseRef,
		"APT_PACKAGES=" + strings.Join(packages, " "),
		"PIP_INDEX_URL=" + from.PyPI.URL,
		fmt.Sprint("UV_VERSION=", box.UV.Version),
		fmt.Sprint("OPENCODE_VERSION=", box.Opencode.Version),
		fmt.Sprintf("OPENCODE_URL=%s/%s/-/%[2]s-%s.tgz", from.NPM.URL, box.Opencode.Package, box.Opencode.Version),
	})
	return p
}

const peerTag = "peer:latest"

// buildAndRun returns the command's answer.
func (l *lab) buildAndRun(p peer, command ...string) string {
	l.output(l.docker, append([]string{"build", "--tag", peerTag, p.context}, p.args...)...)
	return l.dockerRun(peerTag, command...)
}

// dockerRun has the mounts that the entrypoint writes to, and no other flag.
func (l *lab) dockerRun(image string, command ...string) string {
	return l.output(l.docker, append([]string{"run", "--rm", "--pull=never", "--tmpfs", "/var/lib/box:mode=1777", image}, command...)...)
}
