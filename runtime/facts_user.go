package runtime

import (
	"context"
	"errors"
	"os"
	goruntime "runtime"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// chooseUser makes the box run as the owner of its folders, so that what it writes is the owner's.
func (f *facts) chooseUser(spec Spec, folders mounts.Folders) (err error) {
	// Docker Desktop for Windows keeps owners, and that for Linux does not.
	desktopForLinux := f.Engine.Desktop && goruntime.GOOS == "linux" && os.Getenv("WSL_DISTRO_NAME") == ""
	switch {
	case spec.User != "":
		f.User, err = parseUser(spec.User)
	case f.Engine.Rootless && !f.Engine.Podman(), desktopForLinux:
		// These engines have no keep-id, so no other uid could write to the files.
		f.runAsRoot("")
	default:
		f.User, err = workspace.Owner(folders)
	}
	return err
}

func (f *facts) runAsRoot(otherFix string) {
	f.User = plan.User{}
	f.warnf("this engine shows your files as root's, so the box runs as uid 0, which on the host is you, with no capabilities; %s silences this note%s",
		fault.Field("Spec.User").Is(0), otherFix)
}

// checkSharing refuses a folder that an engine in a VM would mount empty, and
// fits the box's user to one that it shows as root's.
func (e *Engine) checkSharing(ctx context.Context, spec Spec, f *facts) error {
	if !f.Engine.NeedsProbe() {
		return nil
	}
	for _, folder := range f.Files.Folders.Writable() {
		access, err := e.boxes.ProbeFolder(ctx, spec.Image, f.User, folder.Source)
		if problem, ok := errors.AsType[*engine.Problem](err); ok {
			return fault.Invalid("%w", problem)
		}
		// After any other error the box may yet work, or will fail with a better message.
		switch {
		case access == engine.RootOnly && spec.User == "" && f.User.UID != 0:
			f.runAsRoot("; or, " + engine.RootOnlyFix)
		case access == engine.RootOnly, access == engine.ReadOnly:
			f.warnf("the box cannot write to %s as %s; 'boxbuild doctor' there tells how the engine shares it", folder.Source, f.User)
		}
	}
	return nil
}
