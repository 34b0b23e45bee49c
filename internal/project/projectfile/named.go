package projectfile

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"

	"boxbuild/build"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project/trust"
	"boxbuild/pins"
)

// naming is the part of p's declaration that names files. It needs no lock.
func (p *Project) naming() pins.Declaration {
	return pins.Declaration{HarnessSource: p.Harness, Files: p.FileSources()}
}

// CheckLocked fails unless a new lock took from the project just the bytes that
// s describes. A build reads no others than the lock's.
func CheckLocked(s trust.State, l pins.Lock) error {
	if locked := lock.LockedProject(l); !maps.Equal(locked, s.Named) {
		return errors.New("the project's files changed while they were being locked, so nothing was written; try again")
	}
	return nil
}

// Paths lists the files that an approval covers: p's file and lock, what it names,
// and the files to which links in a named folder lead.
func (p *Project) Paths() []string {
	paths := []string{filepath.Join(p.dir, filepath.Base(p.Path)), filepath.Join(p.dir, filepath.Base(p.LockPath))}
	for _, name := range build.ProjectFiles(p.naming()) {
		if !filepath.IsLocal(name) {
			continue
		}
		top := filepath.Join(p.Dir(), name)
		paths = append(paths, top)
		// What cannot be listed cannot be locked either.
		_ = filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type() == fs.ModeSymlink {
				paths = append(paths, files.RealPath(path))
			}
			return nil
		})
	}
	return paths
}
