package gitguard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/state"
)

// maxKept limits the total content of all versions.
const maxKept = 64 << 20

// A version is a guarded file at one moment. The zero value is a missing file.
type version struct {
	// stamp changes with every write.
	stamp        string
	inode, links uint64
	mode         fs.FileMode
	// content is the file's content, or a link's target. If kept is false, it could not be read.
	content string
	kept    bool
}

func (v version) exists() bool { return v.stamp != "" }

func (v version) equal(other version) bool {
	return v.stamp == other.stamp || v.kept && other.kept && v.content == other.content && v.mode == other.mode
}

// versions are by path.
type versions map[string]version

// readVersions reads files, and the files in folders. It reuses the versions in last that have not changed.
func readVersions(all mounts.Folders, paths []string, last versions) versions {
	now, budget := versions{}, maxKept
	for _, top := range paths {
		todo := []string{top}
		for n := 0; n < len(todo); n++ {
			path := todo[n]
			var st unix.Stat_t
			if unix.Lstat(path, &st) != nil {
				continue
			}
			if st.Mode&unix.S_IFMT == unix.S_IFDIR {
				names, _ := readNames(path, maxTree-len(todo))
				for _, name := range names {
					if !strings.HasSuffix(name, ".sample") {
						todo = append(todo, filepath.Join(path, name))
					}
				}
				continue
			}
			v := version{stamp: fmt.Sprint(st.Ino, st.Size, st.Ctim.Nano(), st.Mtim.Nano()), inode: st.Ino, links: uint64(st.Nlink), mode: fs.FileMode(st.Mode).Perm()}
			switch {
			case last[path].stamp == v.stamp:
				v = last[path]
			case st.Mode&unix.S_IFMT == unix.S_IFLNK:
				target, err := os.Readlink(path)
				v.mode, v.content, v.kept = fs.ModeSymlink, target, err == nil
			case st.Size <= int64(budget):
				content, err := readInside(all, path)
				v.content, v.kept = string(content), err == nil
			}
			now[path], budget = v, budget-len(v.content)
		}
	}
	return now
}

// restore writes this version back to a path.
func (v version) restore(all mounts.Folders, path string) error {
	return inside(all, path, func(root *os.Root, name string) error {
		if v.kept && v.mode != fs.ModeSymlink {
			if info, err := root.Lstat(name); err == nil && info.IsDir() {
				_ = root.RemoveAll(name) // If this fails, so does the next step.
			}
			return place(root, name, v.mode, v.content)
		}
		// If there is no copy, removing the file is still safer than letting git run it.
		err := root.RemoveAll(name)
		if v.kept {
			err = cmp.Or(err, root.Symlink(v.content, name))
		} else if v.exists() {
			err = cmp.Or(err, errors.New("no copy was kept of it, so it was removed"))
		}
		return err
	})
}

// setAside keeps a version that is about to be replaced, since it may be the user's own work.
func (s store) setAside(id, path string, v version) (string, error) {
	file := s.state.Path(state.SetAside, fmt.Sprintf("%s-%.8s-%s", id, digest(path, v.stamp), filepath.Base(path)))
	return file, state.WriteFile(file, []byte(v.content))
}
