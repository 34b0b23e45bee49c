package container

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// mountFiles adds the mounts for a request's files, and returns those that copyFiles must fill.
//
// An engine that may not see this machine's files gets a copy, which takes longer than a mount.
// It copies only into a volume, since the root file system is read-only. That volume is
// root's, and goes with the container.
func (e *Engine) mountFiles(r Request, facts engine.Facts) (added []mount.Mount, toCopy []plan.File, err error) {
	seesHost := slices.ContainsFunc(r.Container.Mounts, func(m mounts.Mount) bool { return !m.Volume })
	if e.Client.Remote() || facts.OwnFiles && !seesHost {
		toCopy = r.Container.Files
		for _, f := range toCopy {
			if !slices.ContainsFunc(added, func(m mount.Mount) bool { return m.Target == path.Dir(f.Target) }) {
				added = append(added, mount.Mount{Type: mount.TypeVolume, Target: path.Dir(f.Target)})
			}
		}
		return r.labelVolumes(added), toCopy, nil
	}
	for _, f := range r.Container.Files {
		var source string
		if f.Changes {
			source, err = e.replaceShared(f.Name, r.Payload.Files[f.Name])
		} else {
			source, err = e.Share(r.Payload.Files[f.Name])
		}
		if err != nil {
			return nil, nil, err
		}
		added = append(added, readOnlyBind(source, f.Target))
	}
	return added, nil, nil
}

func readOnlyBind(source, target string) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: true}
}

func (e *Engine) copyFiles(ctx context.Context, id string, toCopy []plan.File, contents map[string][]byte) error {
	for _, f := range toCopy {
		if err := e.unpack(ctx, id, tar.Header{Name: f.Target, Mode: 0o444}, contents[f.Name]); err != nil {
			return fault.Engine("copy "+f.Target+" into the box", err)
		}
	}
	return nil
}

// unpack has the engine make one file or folder, at the absolute path that its header names.
func (e *Engine) unpack(ctx context.Context, id string, header tar.Header, content []byte) error {
	var archive bytes.Buffer
	w, dir := tar.NewWriter(&archive), path.Dir(header.Name)
	header.Name, header.Size, header.ModTime = path.Base(header.Name), int64(len(content)), time.Now()
	err := w.WriteHeader(&header)
	_, writeErr := w.Write(content)
	if err := cmp.Or(err, writeErr, w.Close()); err != nil {
		return err
	}
	_, err = e.Client.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: dir, Content: &archive})
	return err
}

// Share returns a file that holds content and that the engine can mount for any
// uid. It lies with the records because Docker Desktop shares the home folder
// and not /etc, and because a sandbox needs it again at each start.
func (e *Engine) Share(content []byte) (string, error) {
	dir := e.State.Path(state.Mounts)
	file := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(content)))
	if info, err := os.Stat(file); err == nil && info.Size() == int64(len(content)) {
		return file, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", state.Unwritable(err)
	}
	temp, err := files.Create(file, 0o444)
	if err != nil {
		return "", state.Unwritable(err)
	}
	defer func() { _ = temp.Cleanup() }()
	if _, err := temp.Write(content); err != nil {
		return "", state.Unwritable(err)
	}
	// A rename would take the file from under a run that has just mounted it.
	if err := temp.Link(); err != nil {
		if info, statErr := os.Stat(file); statErr != nil || info.Size() != int64(len(content)) {
			return file, state.Unwritable(temp.CloseAtomicallyReplace())
		}
	}
	return file, nil
}
