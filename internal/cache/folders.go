package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/dirs"
	"boxbuild/internal/fetch"
	"boxbuild/internal/files"
	"boxbuild/internal/imagename"
	"boxbuild/internal/serviceimage"
	"boxbuild/internal/state"
	"boxbuild/pins"
)

const inputsFolder = "llb-inputs"

// derivedFolders hold data derived from downloads and indexes. Any of their
// files can be removed at any time. The stars stand for the version of a format.
var derivedFolders = []string{"records-*", "verify-*", "osv-*", inputsFolder, "downloads/apt-*", "downloads/tools"}

// Tidy removes what has long been unused, but none of a box's or a project's
// downloads. It is cheap enough to follow every build.
func Tidy(fetcher *fetch.Fetcher, keep pins.Box) error {
	_, used := Used("")
	_, own := Needed("", keep)
	_, err := fetcher.Tidy(serviceimage.WithParts(fetcher, append(used, own...)))
	_, sweepErr := sweep(derivedFolders, fetch.DefaultMaxAge, false)
	return errors.Join(err, sweepErr)
}

// InputsFolder makes a folder for the inputs of an image. They take a quarter of
// a gigabyte, so only the last day's stay.
func InputsFolder(ref string) (string, error) {
	if _, err := sweep([]string{inputsFolder}, 24*time.Hour, false); err != nil {
		return "", err
	}
	return folder(filepath.Join(inputsFolder, imagename.Split(ref).Tag))
}

func folder(name string) (string, error) {
	cache, err := dirs.Cache()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	return dir, os.MkdirAll(dir, 0o755)
}

// LockBuild lets one process of this user build an image while the others wait
// for it. It only saves work, so it is skipped if the cache is read-only.
func LockBuild(ctx context.Context, ref string, notify func(string)) (release func(), err error) {
	return acquireLock(ctx, "build-locks", ref, func() { notify("waiting for another boxbuild that is building " + ref) })
}

// LockLoad does the same for sending a service's image to an engine, which would store each copy as it arrives.
func LockLoad(ctx context.Context, ref string, notify func(string)) (release func(), err error) {
	return acquireLock(ctx, "load-locks", digest.FromString(ref).Encoded(), func() { notify("waiting for another boxbuild that is loading " + ref) })
}

// LockProject does the same for changes to the project whose file is at path.
func LockProject(ctx context.Context, path string, notify func(string)) (release func(), err error) {
	return acquireLock(ctx, "project-locks", digest.FromString(files.RealFolder(path)).Encoded(), func() {
		notify("waiting for another boxbuild that is changing " + path)
	})
}

// acquireLock chooses the lock file by the hash that name ends in.
func acquireLock(ctx context.Context, locks, name string, waiting func()) (release func(), err error) {
	dir, err := folder(locks)
	if err != nil {
		return func() {}, nil
	}
	// The files stay, so there is a fixed number of them.
	lock := state.Lock{Path: filepath.Join(dir, name[len(name)-2:]), KeepFile: true}
	release, err = lock.Try()
	if errors.Is(err, state.ErrLocked) {
		waiting()
		release, err = lock.Wait(ctx)
	}
	if err != nil {
		release = func() {}
	}
	return release, context.Cause(ctx)
}

// sweep removes the files that have not been written for a while.
func sweep(patterns []string, unusedFor time.Duration, dryRun bool) (freed fetch.Usage, err error) {
	cache, err := dirs.Cache()
	if err != nil {
		return freed, err
	}
	var folders []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(cache), pattern)
		folders = append(folders, matches...)
	}
	for _, name := range folders {
		// A file or folder that has disappeared is not an error.
		_ = filepath.WalkDir(filepath.Join(cache, name), func(path string, entry fs.DirEntry, walkErr error) error {
			if walkErr != nil {
				return nil
			}
			info, statErr := entry.Info()
			if statErr != nil || info.IsDir() || time.Since(info.ModTime()) < unusedFor {
				return nil
			}
			freed.Add(info.Size())
			if !dryRun {
				err = errors.Join(err, os.RemoveAll(path))
				// Empty parent folders are removed too.
				for dir := filepath.Dir(path); dir != cache && os.Remove(dir) == nil; {
					dir = filepath.Dir(dir)
				}
			}
			return nil
		})
	}
	return freed, err
}
