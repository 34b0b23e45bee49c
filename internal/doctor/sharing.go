package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"boxbuild/internal/engine"
)

// sharing says how a box would see the workspace. image is "" if there is none yet.
func (h host) sharing(ctx context.Context, image, workspace string) Finding {
	const name = "sharing"
	switch {
	case h.err != nil || h.remote || h.facts.Problem() != nil:
		return noEngine(name)
	case h.facts.Desktop:
		return Finding{name, OK, "Docker Desktop shares the folders under Settings, Resources, File sharing", ""}
	case !h.facts.NeedsProbe():
		return Finding{name, OK, "the engine sees this machine's files", ""}
	case image == "" || workspace == "":
		return Finding{name, Skipped, "the engine may share only some folders; to test one, run doctor in it after 'boxbuild image'", ""}
	}
	access, err := h.client.Probe(ctx, image, ownerOf(workspace), workspace)
	if problem, ok := errors.AsType[*engine.Problem](err); ok {
		return Finding{name, Failed, problem.Cause, problem.Fix}
	}
	switch access {
	case engine.Writable:
		return Finding{name, OK, "the engine shares " + workspace, ""}
	case engine.RootOnly:
		return Finding{name, Warning, "the engine shows " + workspace + " as root's, so the box runs as uid 0, with no capabilities", engine.RootOnlyFix}
	case engine.ReadOnly:
		return Finding{name, Warning, "the engine shares " + workspace + ", but its owner cannot write to it in a box", "share it as writable with the engine's machine"}
	}
	return Finding{name, Skipped, fmt.Sprintf("cannot test %s: %v", workspace, err), ""}
}

// ownerOf is "" for a folder that is gone, which the probe then reports.
func ownerOf(folder string) string {
	info, err := os.Stat(folder)
	if err != nil {
		return ""
	}
	owner := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", owner.Uid, owner.Gid)
}
