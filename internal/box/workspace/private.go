package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/venv"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
)

const (
	maxPrivatePath = 1024
	// maxPrivateList keeps contract.EnvPrivate within what Linux allows one variable.
	maxPrivateList = 120 << 10
)

// PlainPath reports whether a name can stand in a list with colons, and in the engine's JSON.
func PlainPath(name string) bool {
	return len(name) <= maxPrivatePath && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == ':' || unicode.IsControl(r) })
}

// ValidatePrivate refuses the names that cannot be private folders.
func ValidatePrivate(paths []string) error {
	if len(paths) > contract.MaxPrivate {
		return tooManyPrivate()
	}
	for _, given := range paths {
		name, inHome := strings.CutPrefix(given, "~/")
		parts := strings.Split(name, "/")
		switch {
		case !PlainPath(name) || path.IsAbs(name) || path.Clean(name) == "." || slices.Contains(parts, "..") || strings.HasPrefix(name, "~"):
			return fault.Invalid(`%.200q cannot be private: name a folder inside the workspace or the home folder, such as "node_modules" or "~/.cargo", with no ".." or ":"`, given)
		case strings.Contains(name, "?"):
			return fault.Invalid("%.200q cannot be private: the only wildcards are * within a name and ** for any depth", given)
		case inHome && IsPattern(name):
			return fault.Invalid("%.200q cannot be private: in the home folder, name each folder, with no pattern", given)
		case strings.Trim(path.Base(path.Clean(name)), "*") == "":
			return fault.Invalid(`%.200q cannot be private: end a pattern with the folder's name, as in "packages/*/node_modules"`, given)
		case slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, ".git") }):
			return fault.Invalid("%.200q cannot be private: the box shares git's folder with the host", given)
		case inHome && slices.ContainsFunc([]string{agent.Default.Config, contract.UserBin}, func(used string) bool {
			target := path.Join(contract.Home, name)
			return files.Nested(target, used) && !inState(target)
		}):
			return fault.Invalid("%.200q cannot be private, since the box uses it; name one tool's folder, such as ~/.config/gh", given)
		}
	}
	return nil
}

func tooManyPrivate() error {
	return fault.Invalid("more than %d folders, or %d KiB of their paths, would be private, the host's venvs included; name fewer, narrow the patterns, or name the folders that hold them",
		contract.MaxPrivate, maxPrivateList>>10)
}

func inState(target string) bool {
	return slices.ContainsFunc(contract.HomeInState, func(dir string) bool { return files.Within(dir, target) })
}

// findPrivate chooses the folders that volumes replace: those that were named, and the venvs that the host made.
// In a sandbox so are those that a box made at another path: they would not work, and mending them would break them there.
func (s *Survey) findPrivate(r Request) error {
	targets, err := s.namedPrivate(r)
	if err != nil {
		return err
	}
	if err := s.checkUntracked(targets); err != nil {
		return err
	}
	for _, f := range r.Main {
		targets = append(targets, s.hostVenvs(r.Walks, f)...)
	}
	for _, f := range r.Main {
		if f.Target == contract.Workspace {
			continue
		}
		for _, v := range BoxVenvs(f.Source) {
			if target := path.Join(f.Target, v.Name); v.Root != f.Target && !mounts.Under(targets, target) {
				targets, s.MovedVenvs = append(targets, target), append(s.MovedVenvs, v)
			}
		}
	}
	s.Private = Outermost(targets)
	if len(s.Private) > contract.MaxPrivate || len(strings.Join(s.Private, ":")) > maxPrivateList {
		return tooManyPrivate()
	}
	for _, target := range s.Private {
		if err := MakeMountPoint(s.Folders, target); err != nil {
			return err
		}
	}
	return nil
}

// Outermost returns, sorted, the clean paths that are in none of the others.
func Outermost(paths []string) (outer []string) {
	kept := map[string]bool{}
	// A folder comes before what is in it.
	for _, file := range slices.Sorted(slices.Values(paths)) {
		dir := file
		for !kept[dir] && dir != path.Dir(dir) {
			dir = path.Dir(dir)
		}
		if !kept[dir] {
			kept[file], outer = true, append(outer, file)
		}
	}
	return outer
}

func (s *Survey) namedPrivate(r Request) (targets []string, err error) {
	for _, f := range r.Main {
		for _, match := range MatchPrivate(r.Walks, f.Source, f.Source, r.Private) {
			targets = append(targets, f.InBox(match.Path))
		}
	}
	for _, given := range slices.DeleteFunc(slices.Clone(r.Private), IsPattern) {
		name, inHome := strings.CutPrefix(given, "~/")
		if !inHome {
			for _, f := range r.Main {
				targets = append(targets, path.Join(f.Target, given))
			}
			continue
		}
		target := path.Join(contract.Home, name)
		for _, f := range s.Folders {
			if files.Nested(f.Target, r.Home.MountPoint(target)) {
				return nil, fault.Invalid("%s cannot be private, since %s is mounted at %s; keep one of the two", given, f.Source, f.Target)
			}
		}
		if !inState(target) {
			targets = append(targets, target)
		}
	}
	for _, dir := range r.PrivateOnHost {
		if s.Folders.Contain(dir) && !s.Folders.IsRoot(dir) {
			targets = append(targets, s.Folders.InBox(dir))
		}
	}
	return targets, nil
}

// checkUntracked refuses a private folder that would cover a tracked file. Git in the box would find that
// file deleted, and commit its deletion. A file that the host lacks, as one that a box has staged, does not count.
func (s *Survey) checkUntracked(targets []string) error {
	var index gitindex.Cache
	for _, target := range targets {
		dir, onHost := s.Folders.OnHost(target)
		if !onHost {
			continue
		}
		for name := range index.Below(dir) {
			if _, err := os.Lstat(path.Join(dir, name)); err == nil {
				return fault.Invalid("%s cannot be private: git tracks %.200q there, and in the box would find it deleted; "+
					"untrack the folder with 'git rm -r --cached', or list it under 'hide' in place of 'private'", dir, name)
			}
		}
	}
	return nil
}

func (s *Survey) hostVenvs(walks listing.Source, f mounts.Mount) (targets []string) {
	for _, name := range HostVenvs(walks, f.Source) {
		if !PlainPath(name) {
			continue
		}
		if !venv.NamedLikeVenv(name) {
			// A box can plant that file in any folder.
			s.warnf("%s has a pyvenv.cfg, so it counts as the host's venv and the box gets a folder of its own there; if it is none, delete that file", name)
		}
		targets = append(targets, path.Join(f.Target, name))
	}
	return targets
}

// HostVenvs returns the host's venvs in a real folder, relative to that.
func HostVenvs(walks listing.Source, dir string) []string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil // The box's user may be able to read what this one cannot.
	}
	defer func() { _ = root.Close() }()
	marked, _ := walks.Tree(dir, venv.Config, func(name string) (string, bool) { return name, name == venv.Config }).Walk()
	var folders []string
	for _, folder := range marked {
		if name, below := strings.CutPrefix(folder.Path, dir+"/"); below {
			folders = append(folders, name)
		}
	}
	return venv.FindOfHost(root, folders)
}

// BoxVenvs returns the venvs that boxes have made in a real folder.
func BoxVenvs(dir string) []venv.OfBox {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	return slices.DeleteFunc(venv.FindOfBox(root), func(v venv.OfBox) bool { return !PlainPath(v.Name) })
}

// MakeMountPoint makes the folder under target, if that is in one of the host's,
// for the owner of the folder above. The engine would make it root's.
func MakeMountPoint(folders mounts.Folders, target string) error {
	for _, m := range folders {
		if name, inside := strings.CutPrefix(target, m.Target+"/"); inside {
			if err := makeFolders(m.Source, name); err != nil {
				return fault.Invalid("%s cannot be private: %w", path.Join(m.Source, name), err)
			}
		}
	}
	return nil
}

func makeFolders(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	above := "."
	for part := range strings.SplitSeq(name, "/") {
		here := path.Join(above, part)
		err := root.Mkdir(here, 0o777)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if parent, statErr := root.Stat(above); err == nil && statErr == nil && os.Geteuid() == 0 {
			owner := parent.Sys().(*syscall.Stat_t)
			if err := root.Lchown(here, int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
		if info, err := root.Lstat(here); err != nil {
			return err
		} else if !info.IsDir() {
			return fmt.Errorf("%s is a symlink or a file; remove it, or name the real folder", here)
		}
		above = here
	}
	return nil
}
