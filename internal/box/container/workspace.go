package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/fault"
	"boxbuild/internal/files"
)

// stateLabel marks a workspace's state volume. Its value is the workspace's path.
const stateLabel = "boxbuild.state"

// FindWorkspace returns the real path of the folder that a run mounts.
func FindWorkspace(dir string) (string, error) {
	if dir == "" {
		dir = "."
		// A symlink does not count: a box could plant one, to be given its target next time.
		if info, err := os.Lstat("workspace"); err == nil && info.IsDir() {
			dir = "workspace"
		}
	}
	return ResolveFolder(dir)
}

// ResolveFolder returns the real path of a folder that is fit to be mounted.
func ResolveFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fault.Invalid("the folder %s does not exist; make it, or name another", dir)
	case err != nil:
		return "", fault.Invalid("cannot mount %s: %w", dir, err)
	case !info.IsDir():
		return "", fault.Invalid("%s is not a folder; name the folder that holds it", dir)
	}
	resolved := files.RealPath(dir)
	if !utf8.ValidString(resolved) {
		return "", fault.Invalid("the engine cannot mount %q, whose name is not UTF-8; rename it", resolved)
	}
	const fix = "go to a project's folder, or name one"
	if resolved == "/" {
		return "", fault.Invalid("refusing to mount /, which is the whole host; %s", fix)
	}
	if home, err := os.UserHomeDir(); err == nil {
		// Compared as files, since macOS takes a name in either case.
		for above := files.RealPath(home); above != "/" && filepath.IsAbs(above); above = filepath.Dir(above) {
			if other, err := os.Stat(above); err == nil && os.SameFile(info, other) {
				return "", fault.Invalid("refusing to mount %s, which would give the box your home folder and its keys; %s", resolved, fix)
			}
		}
	}
	return resolved, nil
}

// stateVolume names a workspace's volume. Another uid gets another volume: with
// no capabilities, not even root could write to the files of the first.
func stateVolume(workspace string, uid uint32) string {
	return fmt.Sprintf("boxbuild-state-v1-%s-%d", ShortHash(workspace), uid)
}

// StateVolumes names the volumes in which runs have kept a workspace's history and
// caches.
func (e *Engine) StateVolumes(ctx context.Context, workspace string) ([]string, error) {
	workspace = files.RealPath(workspace)
	list, err := e.Client.VolumeList(ctx, client.VolumeListOptions{
		Filters: client.Filters{}.Add("name", strings.TrimSuffix(stateVolume(workspace, 0), "0")),
	})
	if err != nil {
		return nil, fault.Engine("list the state volumes", err)
	}
	var names []string
	for _, v := range list.Items {
		// Podman puts no labels on a volume that it makes for a mount.
		if owner, labelled := v.Labels[stateLabel]; owner == workspace || !labelled && e.Client.Podman() {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// RemoveState removes a workspace's [Engine.StateVolumes].
func (e *Engine) RemoveState(ctx context.Context, workspace string) error {
	e.ReapOrphans(ctx)
	names, err := e.StateVolumes(ctx, workspace)
	if err != nil {
		return err
	}
	if err := e.removeVolumes(ctx, workspace, names); err != nil {
		return err
	}
	return fault.Records(os.RemoveAll(e.serviceLogs(files.RealPath(workspace))))
}

func (e *Engine) removeVolumes(ctx context.Context, workspace string, names []string) error {
	for _, name := range names {
		_, err := e.Client.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		if errdefs.IsConflict(err) {
			return fault.Of(fault.ErrConflict, "a box is still running on %s; end it first (%w)", workspace, err)
		}
		if !errdefs.IsNotFound(err) && err != nil {
			return fault.Engine("remove the volume "+name, err)
		}
	}
	return nil
}
