package container

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"slices"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// replaceShared is [Engine.Share] for a file whose content changes. Its name stays, so a sandbox mounts
// the new content at its next start, and no earlier content is kept.
func (e *Engine) replaceShared(name string, content []byte) (string, error) {
	file := e.State.Path(state.Mounts, name)
	if old, err := files.Read(file, int64(len(content))+1); err == nil && bytes.Equal(old, content) {
		return file, nil
	}
	if err := os.MkdirAll(e.State.Path(state.Mounts), 0o700); err != nil {
		return "", state.Unwritable(err)
	}
	return file, state.Unwritable(files.Write(file, content, 0o444))
}

// RenewFile gives a container that is not running new content for one of its files that can change.
func (e *Engine) RenewFile(ctx context.Context, found *api.InspectResponse, f plan.File, content []byte) error {
	if slices.ContainsFunc(found.Mounts, func(m api.MountPoint) bool { return m.Destination == f.Target }) {
		_, err := e.replaceShared(f.Name, content)
		return err
	}
	return e.copyFiles(ctx, found.ID, []plan.File{f}, map[string][]byte{f.Name: content})
}

// SharedFiles is the file in which the boxes of an agent get what a personal file shares.
func SharedFiles(personalFile, agent string) plan.File {
	return plan.File{Name: "personal-" + text.ShortHash(personalFile+"\x00"+agent), Target: contract.SharedFiles, Changes: true}
}

// LoginsOwner tells this user's shared logins from those of others on the same engine. With create it is never "".
func (e *Engine) LoginsOwner(create bool) (string, error) {
	file := e.State.Path(state.LoginsOwner)
	if create && !files.Exists(file) {
		if err := os.MkdirAll(e.State.Dir(), 0o700); err != nil {
			return "", state.Unwritable(err)
		}
		temp, err := files.Create(file, 0o600)
		if err != nil {
			return "", state.Unwritable(err)
		}
		defer func() { _ = temp.Cleanup() }()
		if _, err := temp.WriteString(rand.Text()); err != nil {
			return "", state.Unwritable(err)
		}
		_ = temp.Link() // Another run may have been first. Any other failure shows below.
	}
	id, err := files.Read(file, 1<<10)
	if !create && files.Absent(err) {
		return "", nil
	}
	return text.ShortHash(string(id)), state.Unwritable(err)
}

// LoginVolumes names the volumes that hold this user's shared logins.
func (e *Engine) LoginVolumes(ctx context.Context) ([]string, error) {
	owner, err := e.LoginsOwner(false)
	if owner == "" || err != nil {
		return nil, err
	}
	return e.VolumeNames(ctx, "the shared logins", plan.LoginsPrefix+owner+"-")
}

// RemoveLogins removes the [Engine.LoginVolumes].
func (e *Engine) RemoveLogins(ctx context.Context) error {
	e.ReapOrphans(ctx)
	names, err := e.LoginVolumes(ctx)
	if err != nil {
		return err
	}
	return e.removeUnlessInUse(ctx, names, "a run or a sandbox still has the shared login; end or destroy it first, or log out with the agent's own command")
}
