package keeper

import (
	"context"
	"errors"
	"os"
	"slices"

	"boxbuild/internal/box/mounts"
)

// maxRounds limits the retries within one pause, for a host that keeps writing.
const maxRounds = 20

// repair pauses the box, and resumes it once every mount is in place.
func (k *Keeper) repair(ctx context.Context, box Box) error {
	if err := box.Pause(ctx); err != nil {
		return err
	}
	k.readEvents()
	suspect, doubtful := k.git.Classify(k.countWrites)
	if len(suspect) > 0 {
		k.reverted = k.git.Revert(suspect)
		return k.reverted
	}
	var unseen []mounts.Mount
	for round := 0; ; round++ {
		// While the box is paused, every write is the host's.
		k.readEvents()
		k.writes, k.uncounted = map[string]int{}, false
		guards, err := k.git.Repair()
		if err != nil {
			return err
		}
		covers, err := k.cover()
		if err != nil {
			return err
		}
		// An engine in a VM may see a new file late.
		binds := slices.Concat(slices.DeleteFunc(unseen, k.gone), guards, covers)
		if len(binds) == 0 {
			break
		} else if round == maxRounds {
			return errors.New("it keeps changing")
		}
		var guarded []string
		for _, m := range guards {
			guarded = append(guarded, m.Target)
		}
		if unseen, err = box.Mount(ctx, binds, guarded); errors.Is(err, ErrOpen) && len(doubtful) > 0 {
			k.reverted = k.git.Revert(doubtful)
			return k.reverted
		} else if err != nil {
			return err
		}
	}
	k.git.Accept()
	for _, dir := range k.git.Folders() {
		k.events.add(dir)
	}
	k.watchFolders()
	return box.Resume(ctx)
}

func (k *Keeper) gone(m mounts.Mount) bool {
	return !slices.ContainsFunc(k.opts.Folders.AllOnHost([]string{m.Target}), func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	})
}
