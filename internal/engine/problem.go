package engine

import "strings"

// A Problem is something about the engine that keeps a box from running.
type Problem struct{ Cause, Fix string }

func (p *Problem) Error() string { return p.Cause + "; " + p.Fix }

var snapProblem = &Problem{
	"Docker from snap cannot start a container with no-new-privileges, which every box has",
	"remove it (sudo snap remove docker), and install the docker.io or docker-ce package, or Podman",
}

// Problem is why no box can start on this engine, or nil.
func (f Facts) Problem() *Problem {
	// It is the snap's AppArmor profile that forbids it.
	if f.Snap && f.AppArmor {
		return snapProblem
	}
	return nil
}

// notShared is the problem of a path that the engine does not see.
func (f Facts) notShared(path string) *Problem {
	fix := "move it under your home folder, or share it with the engine's machine"
	switch {
	case f.Snap:
		fix = "move it under your home folder; or " + snapProblem.Fix
	case f.Desktop:
		fix = "add it in Docker Desktop under Settings, Resources, File sharing"
	case f.Name == "Podman":
		fix += " (podman machine init --volume DIR:DIR)"
	default:
		fix += " (Colima: add it to the mounts in 'colima start --edit', as writable)"
	}
	return &Problem{"the engine does not share " + path + " with this machine, so the box would not see it", fix}
}

// MountProblem explains a failure to create or start a container, if its cause
// is a path that is not shared. Otherwise it returns nil.
func (f Facts) MountProblem(err error) *Problem {
	if err == nil || !f.OwnFiles {
		return nil
	}
	if _, path, ok := strings.Cut(err.Error(), "bind source path does not exist: "); ok {
		return f.notShared(path)
	}
	// Podman makes a missing source, which the root of its machine does not allow.
	if _, rest, ok := strings.Cut(err.Error(), "making volume mountpoint for volume "); ok {
		path, _, _ := strings.Cut(rest, ": mkdir ")
		return f.notShared(path)
	}
	return nil
}
