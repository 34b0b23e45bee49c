package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"boxbuild/internal/sources"
	"boxbuild/pins"
)

// variant is one state of the box, for boxbuild and for the Dockerfile alike.
type variant struct {
	// binary has the variant's pins compiled in.
	binary string
	// context is the Dockerfile's. Its harness/ is boxbuild's --harness too.
	context   string
	buildArgs []string
}

// edited is what a developer does to bump a pin: one line, `make pins`, and a
// new binary. That is not timed, and neither is the edit of the Dockerfile.
func (l *lab) edited(name, old, changed string) string {
	log.Printf("locking the %s variant", name)
	dir := l.path("checkout")
	l.output("sh", "-ec", `rm -rf "$0"; mkdir "$0"; cp -R go.mod go.sum cmd internal llb pins runtime "$0"`, dir)
	declaration := string(must(os.ReadFile("pins/declaration.go")))
	if old == changed || !strings.Contains(declaration, old) {
		check(fmt.Errorf("cannot change %s to %s in pins/declaration.go", old, changed))
	}
	l.write(strings.Replace(declaration, old, changed, 1), "checkout/pins/declaration.go")
	binary := l.path(name + ".bin")
	relock := l.command("sh", "-ec", `go run -tags relock ./cmd/boxbuild pins update; go build -ldflags '-s -w' -o "$0" ./cmd/boxbuild`, binary)
	relock.Dir = dir
	output(relock)
	return binary
}

// variant gives the Dockerfile what the binary has pinned.
func (l *lab) variant(name, binary string, morePackages ...string) variant {
	v := variant{binary: binary, context: l.path("context-" + name)}
	l.output("sh", "-ec", `mkdir "$0"; cp bench/Dockerfile "$0"; cp -R llb/rootfs "$0"; cp -R internal/harness/starter "$0/harness"`, v.context)

	var listed struct {
		Pins []struct{ Kind, Name, Version, Group string }
	}
	check(json.Unmarshal([]byte(l.output(binary, "pins", "list", "--json")), &listed))
	from, box := must(sources.Find()), pinnedBox()
	var freeze strings.Builder
	for _, pin := range listed.Pins {
		switch {
		case pin.Kind == "opencode":
			tarball := fmt.Sprintf("%s/%s/-/%[2]s-%s.tgz", from.NPM.URL, box.Opencode.Package, pin.Version)
			v.buildArgs = append(v.buildArgs, "OPENCODE_VERSION="+pin.Version, "OPENCODE_URL="+tarball)
		case pin.Group == "devtools" && pin.Name != "pip":
			fmt.Fprintf(&freeze, "%s==%s\n", pin.Name, pin.Version)
		}
	}
	l.write(freeze.String(), "context-"+name, "requirements.txt")

	var packages []string
	for _, stage := range []pins.Stage{pins.StagePython, pins.StageRequired, pins.StageDaily} {
		for _, name := range box.Packages[stage] {
			packages = append(packages, string(name))
		}
	}
	v.buildArgs = append(v.buildArgs, "APT_PACKAGES="+strings.Join(append(packages, morePackages...), " "),
		"PIP_INDEX_URL="+from.PyPI.URL, "BASE="+l.baseRef())
	return v
}
