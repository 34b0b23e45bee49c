package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/files"
)

// Access is what a container can do in a folder of this machine.
type Access string

// The answers of [Client.Probe].
const (
	Writable Access = "writable"
	// RootOnly is a folder that the engine shows as root's, as libkrun does.
	RootOnly Access = "root-only"
	ReadOnly Access = "read-only"
)

// RootOnlyFix is the remedy for the one known cause of [RootOnly].
const RootOnlyFix = "with Podman on a Mac, use a machine of the applehv provider and not libkrun"

const (
	probePrefix = ".boxbuild-probe-"
	probeScript = `exec 2>/dev/null; cd /probe; if [ ! -d shared ]; then echo absent; elif mkdir made; then echo writable
		elif [ "$(stat -c %u .)" = 0 ]; then echo root-only; else echo read-only; fi`
)

// NeedsProbe reports whether the engine may mount a folder empty or with
// another owner, and not say so. Docker Desktop does neither.
func (f Facts) NeedsProbe() bool { return f.OwnFiles && !f.Desktop }

// Probe starts a container of image to learn what user can do in folder. It
// fails with a [Problem] if the engine does not share the folder. After any
// other error nothing is known.
//
// The container gets only a new, empty folder inside that one, which git ignores.
func (c *Client) Probe(ctx context.Context, image, user, folder string) (Access, error) {
	facts, err := c.Facts(ctx)
	if err != nil {
		return "", err
	}
	sample, remove, err := files.TempDir(folder, probePrefix)
	if err != nil {
		return "", err
	}
	defer func() { _ = remove() }()
	if err := prepareSample(sample, folder); err != nil {
		return "", err
	}
	answer, err := c.RunOnce(ctx, &container.Config{
		Image: image, User: user, WorkingDir: "/", Entrypoint: []string{"/bin/sh", "-c", probeScript},
	}, probeConfig(facts, sample))

	switch access := Access(answer); {
	case access == Writable, access == RootOnly, access == ReadOnly:
		return access, nil
	case answer == "absent", facts.MountProblem(err) != nil:
		return "", facts.notShared(folder)
	case err != nil && !strings.Contains(err.Error(), "operation not permitted"):
		return "", err
	case facts.Snap:
		return "", snapProblem
	}
	return "", errors.Join(errors.New("the probe's container gave no answer"), err)
}

// prepareSample gives sample a subfolder to look for, and the owner and mode of its folder.
func prepareSample(sample, folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		err = os.Lchown(sample, int(owner.Uid), int(owner.Gid))
	}
	return errors.Join(err, os.Mkdir(filepath.Join(sample, "shared"), 0o755), os.Chmod(sample, info.Mode().Perm()|0o755))
}

func probeConfig(facts Facts, sample string) *container.HostConfig {
	host := &container.HostConfig{
		NetworkMode: "none", CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"}, ReadonlyRootfs: true,
	}
	facts.Sharing().Apply(host)
	// Podman misreads a comma in Mounts, and every engine a colon in Binds.
	if facts.Podman() && strings.ContainsAny(sample, PodmanMountSpecials) {
		host.Binds = []string{sample + ":/probe"}
	} else {
		host.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: sample, Target: "/probe"}}
	}
	return host
}
