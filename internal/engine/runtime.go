package engine

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/system"
)

// runtimesOf lists the OCI runtimes that a container can ask for.
func runtimesOf(info system.Info, podman bool) []string {
	if podman {
		// It lists all that its configuration names, installed or not, and its Docker
		// API gives every container the default one.
		return []string{info.DefaultRuntime}
	}
	return slices.Sorted(maps.Keys(info.Runtimes))
}

var gVisorOrKata = regexp.MustCompile(`\b(runsc|kata)\b`)

func withOwnKernel(info system.Info) (names []string) {
	for name, r := range info.Runtimes {
		if gVisorOrKata.MatchString(name + " " + path.Base(r.Path) + " " + r.Type) {
			names = append(names, name)
		}
	}
	return names
}

// OwnKernel reports whether each container of this runtime has a kernel of its own,
// and so shares no socket with another.
func (f Facts) OwnKernel(runtime string) bool {
	return slices.Contains(f.KernelRuntimes, cmp.Or(runtime, f.DefaultRuntime))
}

// Runc reports whether a container of this runtime is run by Docker's own runc.
func (f Facts) Runc(runtime string) bool {
	return !f.Podman() && slices.Contains([]string{"runc", "io.containerd.runc.v2"}, cmp.Or(runtime, f.DefaultRuntime))
}

// RuntimeProblem is why no container can have the OCI runtime name, or nil. The
// empty name is the engine's default.
func (f Facts) RuntimeProblem(name string) *Problem {
	switch {
	case name == "" || slices.Contains(f.Runtimes, name):
		return nil
	case f.Podman():
		return &Problem{
			fmt.Sprintf("Podman's service gives every container the runtime %s, and not %s", f.DefaultRuntime, name),
			fmt.Sprintf("set runtime = %q under [engine] in containers.conf, and restart the service", name),
		}
	}
	return &Problem{
		fmt.Sprintf("the engine has no runtime %s, only %s", name, strings.Join(f.Runtimes, ", ")),
		`choose one of those, or add it under "runtimes" in the engine's daemon.json and restart the engine`,
	}
}
