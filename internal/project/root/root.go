// Package root finds the project that a folder is in: the nearest folder, at or above it,
// that has a boxbuild.toml. A .git on the way means nothing, since a box can plant one.
package root

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
)

const (
	// FileName is the file that marks a project's root.
	FileName = "boxbuild.toml"
	// MaxFileSize is room for some thousand entries.
	MaxFileSize = 256 << 10
)

// A Root is a folder that has a project's file, or had an approved one: a box may have deleted it.
type Root struct {
	// Dir is a real path.
	Dir string
	// Approved says that some version of the file was approved.
	Approved bool
	// Foreign says that the file is unapproved and another user's, who may have left it in
	// a shared folder such as /tmp.
	Foreign bool
}

// File is the path of the project's file.
func (r Root) File() string { return filepath.Join(r.Dir, FileName) }

// Find returns the root of the project that dir is in, or else the zero Root.
func Find(dir string) (Root, error) {
	all := Around(dir)
	if len(all) == 0 {
		return Root{}, nil
	} else if all[0].Foreign {
		return Root{}, fmt.Errorf("%s is above this folder, but belongs to another user. If it is your project's, check it and run 'boxbuild trust --file %[1]s'; if not, leave it out, as in 'boxbuild run --file none --workspace .'", all[0].File())
	}
	return all[0], nil
}

// Around returns the roots at and above dir, innermost first. It leaves out the
// home folder and those above it, which no box may mount.
func Around(dir string) (all []Root) {
	start := files.RealPath(dir)
	home, err := os.UserHomeDir()
	if err == nil {
		home = files.RealPath(home)
	}
	for dir = start; ; {
		r := Root{Dir: dir}
		if record, err := trust.For(r.File()); err == nil {
			r.Approved = record.Exists()
		}
		if _, err := os.Lstat(r.File()); err == nil || r.Approved {
			r.Foreign = !r.Approved && dir != start && (isForeign(r.File(), start) || isForeign(dir, start))
			all = append(all, r)
		}
		dir = filepath.Dir(dir)
		if dir == filepath.Dir(dir) || files.Within(dir, home) {
			return all
		}
	}
}

// isForeign accepts the owner of the starting folder too, for root working in a user's project.
func isForeign(path, start string) bool {
	uid := ownerOf(path)
	return uid != 0 && uid != os.Geteuid() && uid != ownerOf(start)
}

func ownerOf(path string) int {
	info, err := os.Lstat(path)
	if err != nil {
		return -1
	}
	return int(info.Sys().(*syscall.Stat_t).Uid)
}
