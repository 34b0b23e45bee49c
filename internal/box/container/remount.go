package container

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/engine"
	"boxbuild/internal/text"
)

//go:embed inbox/mount.py
var mountScript string

const (
	maxFreezes   = 20
	maxEngineLag = 5 * time.Second
)

// hasEnded matches how runc and containerd refuse to pause a box that has ended.
var hasEnded = text.Regexp(`not running|no running|stopped|deleted`)

// A keptBox is a running container, as a [keeper.Box].
type keptBox struct {
	e  *Engine
	id string
	// wasPaused says that somebody else has paused it, and is left to resume it.
	wasPaused bool
	// holdsPause is set while this has it paused.
	holdsPause bool
	// found is from before the pause, during which an engine may not answer that question.
	found api.InspectResponse
	// unlock, if set, lets commands start again.
	unlock func()
}

func (b *keptBox) Pause(ctx context.Context) error {
	// An abandoned call could pause a box that is being stopped.
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	b.unlock = b.e.lockBox(ctx, b.id, true)
	if b.found.ID == "" {
		found, err := b.e.Client.ContainerInspect(ctx, b.id, client.ContainerInspectOptions{})
		if err != nil {
			return err
		}
		b.found = found.Container
	}
	_, err := b.e.Client.ContainerPause(ctx, b.id, client.ContainerPauseOptions{})
	// On cgroup v1, runc gives up on a box that starts processes quickly, and may succeed the next time.
	for tries := 1; tries < maxFreezes && err != nil && strings.Contains(err.Error(), "unable to freeze"); tries++ {
		_, err = b.e.Client.ContainerPause(ctx, b.id, client.ContainerPauseOptions{})
	}
	b.holdsPause = err == nil
	b.wasPaused = err != nil && strings.Contains(err.Error(), "already paused")
	if err != nil && !b.wasPaused {
		if hasEnded().MatchString(err.Error()) {
			b.awaitEnd(ctx)
		}
		return fmt.Errorf("this engine cannot pause a box (%w)", err)
	}
	return nil
}

// awaitEnd follows a failure that the box's end would explain, which the engine learns of
// after its runtime. The box is paused or has ended, so it reads nothing meanwhile.
func (b *keptBox) awaitEnd(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxEngineLag)
	defer cancel()
	_, _ = b.e.wait(ctx, b.id)
}

func (b *keptBox) Resume(ctx context.Context) error {
	defer b.release()
	if b.wasPaused {
		return nil
	}
	_, err := b.e.Client.ContainerUnpause(ctx, b.id, client.ContainerUnpauseOptions{})
	// Docker resumes a box by itself to deliver SIGTERM.
	if err == nil || strings.Contains(err.Error(), "not paused") {
		b.holdsPause = false
		return nil
	}
	b.awaitEnd(ctx)
	return err
}

// leave follows the last repair, which may have been cut short. If the box had ended by then, the
// pause has met a later start, as after `docker restart`. That start's keeper would find it paused for good.
func (b *keptBox) leave(ctx context.Context) {
	defer b.release()
	if b.holdsPause && errors.Is(context.Cause(ctx), ErrEnded) {
		ctx, cancel := CleanupContext(ctx)
		defer cancel()
		_ = b.Resume(ctx)
	}
}

func (b *keptBox) release() {
	if b.unlock != nil {
		b.unlock()
		b.unlock = nil
	}
}

// Mount starts a container that may enter the box's mounts, and lives for a moment. It has
// the box's image, and nothing that the box could write.
func (b *keptBox) Mount(ctx context.Context, wanted []mounts.Mount, guarded []string) (unseen []mounts.Mount, err error) {
	facts, err := b.e.Client.Facts(ctx)
	if err != nil {
		return nil, err
	}
	if runtime := b.found.HostConfig.Runtime; facts.OwnKernel(runtime) {
		return nil, fmt.Errorf("the runtime %s permits no new mount in a box that runs", runtime)
	}
	host := mounterConfig(facts, b.id)
	request := slices.Clone(wanted)
	for i, m := range request {
		if m.Source == "" {
			continue
		}
		request[i].Source = "/mnt/" + text.ShortHash(m.Source)
		source := readOnlyBind(m.Source, request[i].Source)
		if !slices.ContainsFunc(host.Mounts, func(other mount.Mount) bool { return other.Target == source.Target }) {
			host.Mounts = append(host.Mounts, source)
		}
	}
	if b.e.Client.Podman() {
		// Podman starts no container that depends on a paused one.
		host.PidMode = api.PidMode(fmt.Sprintf("ns:/proc/%d/ns/pid", b.found.State.Pid))
		if err := b.e.respellForPodman(host); err != nil {
			return nil, err
		}
	}
	argument, _ := json.Marshal(map[string]any{"mounts": request, "guarded": guarded}) // Strings and booleans always encode.
	output, err := b.e.Client.RunOnce(ctx, &api.Config{
		Image: b.found.Image, User: "0:0", WorkingDir: "/", Labels: map[string]string{TaskLabel: "1"},
		Entrypoint: []string{"/usr/bin/python3", "-I", "-S", "-c", mountScript, string(argument)},
		Env:        []string{"LD_PRELOAD=", "LD_LIBRARY_PATH=", "LD_AUDIT=", "LC_ALL=C.UTF-8"},
		// The box waits for this start. See [Engine.skipNetworkSetup].
		NetworkDisabled: facts.Runc(host.Runtime),
	}, host)
	var answer struct {
		Open   string
		Unseen []string
	}
	if err == nil && json.Unmarshal([]byte(output), &answer) != nil {
		err = fmt.Errorf("%.500s", text.Clean(output))
	}
	if err != nil {
		b.awaitEnd(ctx)
		return nil, fmt.Errorf("%w (%w)", ErrNoMount, err)
	}
	if answer.Open != "" {
		return nil, keeper.ErrOpen
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(m mounts.Mount) bool { return !slices.Contains(answer.Unseen, m.Target) }), nil
}

func mounterConfig(facts engine.Facts, box string) *api.HostConfig {
	host := &api.HostConfig{
		PidMode: api.PidMode("container:" + box), NetworkMode: "none", ReadonlyRootfs: true,
		// setns takes the first two, and a look at the box's processes the others.
		CapDrop: []string{"ALL"}, CapAdd: []string{"SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "DAC_READ_SEARCH"},
		SecurityOpt: []string{"no-new-privileges"},
	}
	if facts.AppArmor {
		// The default profile forbids every mount.
		host.SecurityOpt = append(host.SecurityOpt, "apparmor=unconfined")
	}
	facts.Sharing().Apply(host)
	if host.UsernsMode == engine.KeepID {
		// The box's user namespace lies inside the default one, and a second would lie beside it.
		host.UsernsMode = ""
	}
	return host
}
