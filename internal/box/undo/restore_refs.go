package undo

import (
	"cmp"
	"context"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

const maxPackedRefs = 256 << 20

// makeRefFolders creates the parent folders of a loose ref, which git removes when they are empty.
func (r *restorer) makeRefFolders(s step) {
	dir := s.git.Path
	for name := range strings.SplitSeq(path.Dir(s.ref.name), "/") {
		// What fails here fails again when the ref is set.
		if fd, err := r.dir.Open(dir); err == nil {
			_, _ = s.git.Before.Folder("refs").MakeFolder(fd, name), unix.Close(fd)
		}
		dir = snapshot.Join(dir, name)
	}
}

func (r *restorer) setRef(_ context.Context, dir int, name string, s step) error {
	if s.have.IsDir() && unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) == nil {
		s.have = nil
	}
	if err := expect(dir, name, s.have); err != nil {
		return err
	} else if s.ref.value != "" {
		return r.replace(dir, name, s, s.ref.value+"\n")
	} else if err := r.unpack(s); err != nil || s.have == nil {
		return err
	}
	return unix.Unlinkat(dir, name, 0)
}

// unpack removes a ref from packed-refs.
func (r *restorer) unpack(s step) error {
	list, err := r.dir.ReadFile(snapshot.Join(s.git.Path, packedRefs), maxPackedRefs)
	if files.Absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	var kept strings.Builder
	dropping := false
	for line := range strings.Lines(string(list)) {
		// The line with a "^" belongs to the tag above it.
		dropping = strings.HasSuffix(line, " "+s.ref.name+"\n") || dropping && line[0] == '^'
		if !dropping {
			kept.WriteString(line)
		}
	}
	if kept.Len() == len(list) {
		return nil
	}
	dir, err := r.dir.Open(s.git.Path)
	if err != nil {
		return err
	}
	return cmp.Or(r.replace(dir, packedRefs, s, kept.String()), unix.Close(dir))
}

// replace writes one of git's files using git's own lock file, and gives it HEAD's mode and owner.
func (r *restorer) replace(dir int, name string, s step, content string) error {
	lock := name + ".lock"
	if err := s.git.Before.Find("HEAD").MakeFile(dir, lock, content); err != nil {
		return err
	}
	err := unix.Renameat(dir, lock, dir, name)
	if err != nil {
		_ = unix.Unlinkat(dir, lock, 0)
	}
	return err
}
