package container

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"path"
	"time"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
)

// give puts a read-only file in the box. An engine that may not see this machine's files
// gets a copy, which takes longer than a mount. It copies only into a volume, since the
// root file system is read-only. That volume is root's, and goes with the container.
func (e *Engine) give(b *Blueprint, content []byte, target string) error {
	if !b.remote && (!b.facts.OwnFiles || len(b.Mounts) > 0) {
		file, err := e.share(content)
		b.bind(file, target, true)
		return err
	}
	if b.copied == nil {
		b.copied = map[string][]byte{}
	}
	b.copied[target] = content
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeVolume, Target: path.Dir(target)})
	return nil
}

// copyFiles completes give, for a container that has been created.
func (e *Engine) copyFiles(ctx context.Context, id string, b *Blueprint) error {
	for target, content := range b.copied {
		if err := e.unpack(ctx, id, tar.Header{Name: target, Mode: 0o444}, content); err != nil {
			return fault.Engine("copy "+target+" into the box", err)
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
	if err = cmp.Or(err, writeErr, w.Close()); err == nil {
		_, err = e.Client.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: dir, Content: &archive})
	}
	return err
}
