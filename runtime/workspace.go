package runtime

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
)

// stateLabel marks a workspace's state volume. Its value is the workspace's path.
const stateLabel = "boxbuild.state"

// FindWorkspace returns the real, absolute path of the folder that a run
// mounts: dir, or for "" the folder ./workspace if there is one, and else the
// current folder. The home folder and the folders above it are refused.
func FindWorkspace(dir string) (string, error) {
	if dir == "" {
		dir = "."
		// A symlink does not count: a box could plant one, to be given its target next time.
		if info, err := os.Lstat("workspace"); err == nil && info.IsDir() {
			dir = "workspace"
		}
	}
	return resolveFolder(dir)
}

// resolveFolder returns the real path of a folder that is fit to be mounted.
func resolveFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", invalidf("the folder %s does not exist; make it, or name another", dir)
	case err != nil:
		return "", invalidf("cannot mount %s: %w", dir, err)
	case !info.IsDir():
		return "", invalidf("%s is not a folder; name the folder that holds it", dir)
	}
	resolved := realPath(dir)
	if !utf8.ValidString(resolved) {
		return "", invalidf("the engine cannot mount %q, whose name is not UTF-8; rename it", resolved)
	}
	const fix = "go to a project's folder, or name one"
	if resolved == "/" {
		return "", invalidf("refusing to mount /, which is the whole host; %s", fix)
	}
	if home, err := os.UserHomeDir(); err == nil {
		// Compared as files, since macOS takes a name in either case.
		for above := realPath(home); above != "/" && filepath.IsAbs(above); above = filepath.Dir(above) {
			if other, err := os.Stat(above); err == nil && os.SameFile(info, other) {
				return "", invalidf("refusing to mount %s, which would give the box your home folder and its keys; %s", resolved, fix)
			}
		}
	}
	return resolved, nil
}

// realPath is the absolute path with no symlinks, as far as the path exists.
func realPath(path string) string {
	if !filepath.IsAbs(path) {
		// Not filepath.Abs, which would take ".." against the symlinks in $PWD.
		if cwd, err := os.Getwd(); err == nil {
			path = cwd + "/" + path
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path && filepath.IsAbs(parent) {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// within reports whether path is dir or lies under it. Both are real paths.
func within(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// stateVolume names a workspace's volume. Another uid gets another volume: with
// no capabilities, not even root could write to the files of the first.
func stateVolume(workspace string, uid uint32) string {
	return fmt.Sprintf("boxbuild-state-v1-%s-%d", shortHash(workspace), uid)
}

// StateVolumes names the volumes in which runs have kept a workspace's history
// and caches: one for each user that the box has run as. The workspace is a
// path, and need not exist any longer.
func (e *Engine) StateVolumes(ctx context.Context, workspace string) ([]string, error) {
	workspace = realPath(workspace)
	list, err := e.client.VolumeList(ctx, client.VolumeListOptions{
		Filters: client.Filters{}.Add("name", strings.TrimSuffix(stateVolume(workspace, 0), "0")),
	})
	if err != nil {
		return nil, engineError("list the state volumes", err)
	}
	var names []string
	for _, v := range list.Items {
		// Podman puts no labels on a volume that it makes for a mount.
		if owner, labelled := v.Labels[stateLabel]; owner == workspace || !labelled && e.client.Podman() {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// RemoveState removes a workspace's [Engine.StateVolumes]. While a box uses
// one, the error matches [ErrConflict].
func (e *Engine) RemoveState(ctx context.Context, workspace string) error {
	e.reapOrphans(ctx)
	names, err := e.StateVolumes(ctx, workspace)
	if err != nil {
		return err
	}
	for _, name := range names {
		_, err := e.client.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		if errdefs.IsConflict(err) {
			return errorOf(ErrConflict, "a box is still running on %s; end it first (%w)", workspace, err)
		}
		if !errdefs.IsNotFound(err) && err != nil {
			return engineError("remove the volume "+name, err)
		}
	}
	return nil
}
