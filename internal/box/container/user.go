package container

import (
	"errors"
	"fmt"
	"io"
	"os"
	goruntime "runtime"
	"strconv"
	"strings"
	"syscall"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

type user struct{ uid, gid uint32 }

// boxUser is the image's own.
var boxUser = user{contract.UID, contract.UID}

func (u user) String() string { return fmt.Sprintf("%d:%d", u.uid, u.gid) }

// chooseUser makes the box run as the owner of its folders, so that what it
// writes is the owner's.
func (b *Blueprint) chooseUser(facts engine.Facts, folders []Folder) (err error) {
	switch {
	case b.Spec.User != "":
		b.user, err = parseUser(b.Spec.User)
	case facts.Rootless && !b.podman, facts.Desktop && goruntime.GOOS == "linux" && !onWSL():
		// These engines have no keep-id. Any other uid would be a stranger to the files.
		b.runAsRoot("")
	default:
		b.user, err = ownerOf(folders)
	}
	b.Config.User = b.user.String()
	return err
}

// runAsRoot is for an engine that lets no other user write to the user's files.
func (b *Blueprint) runAsRoot(otherFix string) {
	b.user = user{}
	b.Config.User = b.user.String()
	b.Warnings = append(b.Warnings, "this engine shows your files as root's, so the box runs as uid 0, which on the host is you, with no capabilities; Spec.User=0 silences this note"+otherFix)
}

// onWSL tells Docker Desktop for Windows, which keeps owners, from that for Linux.
func onWSL() bool { return os.Getenv("WSL_DISTRO_NAME") != "" }

// parseUser takes numbers, and the two names that mean the same in every box.
// With no group the gid is the uid, where docker would choose root's group.
func parseUser(s string) (user, error) {
	var ids []uint32
	for _, part := range strings.SplitN(s, ":", 2) {
		id, err := strconv.ParseUint(part, 10, 31)
		switch {
		case part == "root":
			id = 0
		case part == "box":
			id = uint64(boxUser.uid)
		case err != nil:
			return user{}, fault.Invalid(`cannot run as %q: give Spec.User a UID or UID:GID, such as "$(id -u):$(id -g)", or box, or root`, s)
		}
		ids = append(ids, uint32(id))
	}
	return user{ids[0], ids[len(ids)-1]}, nil
}

func ownerOf(folders []Folder) (user, error) {
	chosen, from := boxUser, ""
	var roots []string
	for _, f := range folders {
		info, err := os.Stat(f.Source)
		if err != nil {
			return user{}, fault.Invalid("cannot mount %s: %w", f.Source, err)
		}
		stat := info.Sys().(*syscall.Stat_t)
		owner := user{stat.Uid, stat.Gid}
		if owner.gid == 0 {
			// Left by 'chown UID', and no reason to give the box root's group.
			owner.gid = owner.uid
		}
		switch {
		case owner.uid == 0:
			roots = append(roots, f.Source)
		case from == "":
			chosen, from = owner, f.Source
		case owner.uid != chosen.uid:
			return user{}, fault.Invalid("%s belongs to uid %d and %s to uid %d; give them one owner, or choose with Spec.User", from, chosen.uid, f.Source, owner.uid)
		}
	}
	// All are checked before any is changed.
	for _, dir := range roots {
		if !isEmpty(dir) {
			return user{}, rootOwned(dir, chosen)
		}
	}
	for _, dir := range roots {
		if err := os.Lchown(dir, int(chosen.uid), int(chosen.gid)); err != nil {
			return user{}, rootOwned(dir, chosen)
		}
	}
	return chosen, nil
}

// isEmpty overlooks .gitkeep, which is how git carries an empty folder.
func isEmpty(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(2)
	return errors.Is(err, io.EOF) || len(names) == 1 && names[0] == ".gitkeep"
}

func rootOwned(dir string, owner user) error {
	chown := "chown"
	if os.Geteuid() != 0 {
		chown, owner = "sudo chown", user{uint32(os.Geteuid()), uint32(os.Getegid())}
	}
	return fault.Invalid("%s belongs to root, and the box does not run as root unasked. Either\n  pass Spec.User=0 (capabilities are still dropped), or\n  hand the folder over: %s -R %s %s",
		dir, chown, owner, text.ShellQuote(dir))
}
