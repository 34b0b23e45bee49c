package runtime

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/gitguard"
)

// sharedDir, among the records, holds what boxbuild itself mounts.
const sharedDir = "mounts-v1"

func (e *Engine) mountFolders(b *blueprint, folders []folder) error {
	for _, f := range folders {
		if within(f.source, realPath(e.stateDir)) {
			return invalidf("%s holds boxbuild's own records (%s), which the box must not write to; mount another folder, or set XDG_STATE_HOME", f.source, e.stateDir)
		}
		b.bind(f.source, f.target, false)
		for _, hidden := range b.Spec.Hidden {
			if err := e.hide(b, f, hidden); err != nil {
				return err
			}
		}
	}
	if len(b.Spec.Certificates) > 0 {
		file, err := e.share(b.Spec.Certificates)
		if err != nil {
			return err
		}
		b.bind(file, certificatesPath, true)
	}
	return nil
}

// bind uses Mounts and not Binds, whose syntax has no room for a colon in a
// name, and which makes a missing source as root. A target is mounted once.
func (b *blueprint) bind(source, target string, readOnly bool) {
	b.Host.Mounts = slices.DeleteFunc(b.Host.Mounts, func(m mount.Mount) bool { return m.Target == target })
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: readOnly})
}

// mountGuard adds the git guard's mounts and settings.
func (b *blueprint) mountGuard(guard *gitguard.Guard) {
	for _, m := range guard.Mounts {
		// A hidden file stays hidden, though a planted include.path may name it.
		if !slices.Contains(b.hidden, m.Target) {
			b.bind(m.Source, m.Target, m.ReadOnly)
		}
	}
	// The two numbered lists would overwrite each other.
	if _, own := b.Spec.Env["GIT_CONFIG_COUNT"]; !own {
		b.Config.Env = append(b.Config.Env, guard.Env...)
	}
}

// hide covers a file with an empty one. /dev/null would do, but 'git add' fails
// on a device.
func (e *Engine) hide(b *blueprint, f folder, file string) error {
	file = realPath(file)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || !within(f.source, file) {
		return nil
	}
	empty, err := e.share(nil)
	if err != nil {
		return err
	}
	// A mount point cannot be renamed. Otherwise the box could move the file's
	// folder aside, and leave a file of its own for the next run to read.
	for dir := filepath.Dir(file); dir != f.source; dir = filepath.Dir(dir) {
		b.bind(dir, path.Join(f.target, dir[len(f.source):]), false)
	}
	target := path.Join(f.target, file[len(f.source):])
	b.bind(empty, target, true)
	b.hidden = append(b.hidden, target)
	return nil
}

// share returns a file that holds content and that the engine can mount for any
// uid. It lies with the records because Docker Desktop shares the home folder
// and not /etc, and because a sandbox needs it again at each start.
func (e *Engine) share(content []byte) (string, error) {
	dir := filepath.Join(e.stateDir, sharedDir)
	file := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(content)))
	if info, err := os.Stat(file); err == nil && info.Size() == int64(len(content)) {
		return file, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", recordsError(err)
	}
	temp, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return "", recordsError(err)
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(0o444), temp.Close()); err != nil {
		return "", recordsError(err)
	}
	// A rename would take the file from under a run that has just mounted it.
	if err := os.Link(temp.Name(), file); err != nil {
		if info, statErr := os.Stat(file); statErr != nil || info.Size() != int64(len(content)) {
			return file, recordsError(os.Rename(temp.Name(), file))
		}
	}
	return file, nil
}

func recordsError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep boxbuild's records; make room, or set XDG_STATE_HOME to a folder that you can write to: %w", err)
}
