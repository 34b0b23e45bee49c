package workspace

import (
	"errors"
	"io"
	"os"
	"syscall"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Owner returns the user who owns the folders. An empty one of root's is handed to that user.
func Owner(folders mounts.Folders) (plan.User, error) {
	chosen, from := plan.ImageUser, ""
	var roots []string
	for _, f := range folders {
		info, err := os.Stat(f.Source)
		if err != nil {
			return plan.User{}, fault.Invalid("cannot mount %s: %w", f.Source, err)
		}
		stat := info.Sys().(*syscall.Stat_t)
		owner := plan.User{UID: stat.Uid, GID: stat.Gid}
		if owner.GID == 0 {
			// Left by 'chown UID', and no reason to give the box root's group.
			owner.GID = owner.UID
		}
		switch {
		case owner.UID == 0:
			roots = append(roots, f.Source)
		case from == "":
			chosen, from = owner, f.Source
		case owner.UID != chosen.UID:
			return plan.User{}, fault.Invalid("%s belongs to uid %d and %s to uid %d; give them one owner, or choose with %s", from, chosen.UID, f.Source, owner.UID, fault.Field("Spec.User"))
		}
	}
	// All are checked before any is changed.
	for _, dir := range roots {
		if !isEmpty(dir) {
			return plan.User{}, rootOwned(dir, chosen)
		}
	}
	for _, dir := range roots {
		if err := os.Lchown(dir, int(chosen.UID), int(chosen.GID)); err != nil {
			return plan.User{}, rootOwned(dir, chosen)
		}
	}
	return chosen, nil
}

// isEmpty ignores .gitkeep, which is how git carries an empty folder.
func isEmpty(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(2)
	return errors.Is(err, io.EOF) || len(names) == 1 && names[0] == ".gitkeep"
}

func rootOwned(dir string, owner plan.User) error {
	chown := "chown"
	if os.Geteuid() != 0 {
		chown, owner = "sudo chown", plan.User{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	}
	return fault.Invalid("%s belongs to root, and the box does not run as root by default. Either\n  pass %s (capabilities are still dropped), or\n  hand the folder over: %s -R %s %s",
		dir, fault.Field("Spec.User").Is(0), chown, owner, text.ShellQuote(dir))
}
