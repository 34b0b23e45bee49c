package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"boxbuild/internal/dirs"
	"boxbuild/internal/fetch"
	"boxbuild/internal/relock"
	"boxbuild/internal/solve"
)

// Site is this machine's cache and sources. It touches neither until a plan
// needs them, since every run makes a plan.
type Site struct {
	Offline bool
	// Notify takes a line that the user should see.
	Notify func(string)

	once    sync.Once
	fetcher *fetch.Fetcher
	err     error
	display atomic.Pointer[solve.Progress]
}

// Fetcher downloads into the cache, and reports to the display of the build
// that is under way.
func (s *Site) Fetcher() (*fetch.Fetcher, error) {
	s.once.Do(func() {
		s.fetcher, s.err = fetch.New(fetch.Options{
			Offline:  s.Offline,
			Progress: func(p fetch.Progress) { s.display.Load().Download(p.Pin, p.Done, p.Size, p.Finished) },
			Warn: func(line string) {
				if display := s.display.Load(); display == nil || !display.Warn(line) {
					s.Notify(line)
				}
			},
		})
	})
	return s.fetcher, s.err
}

func (s *Site) indexes() (relock.Env, error) {
	fetcher, err := s.Fetcher()
	return relock.Env{Fetcher: fetcher, Offline: s.Offline}, err
}

// folder makes a folder of the cache.
func folder(name string) (string, error) {
	cache, err := dirs.Cache()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	return dir, os.MkdirAll(dir, 0o755)
}

// lock lets one process of this user build an image while the others wait for
// it. It only saves work, so a cache that cannot be written does without.
func (s *Site) lock(ctx context.Context, ref string) (release func(), err error) {
	dir, err := folder("build-locks")
	if err != nil {
		return func() {}, nil
	}
	// A lock file cannot be removed safely, so there is a fixed number of them.
	lock := flock.New(filepath.Join(dir, ref[len(ref)-2:]))
	if locked, err := lock.TryLock(); !locked && err == nil {
		s.Notify(fmt.Sprintf("waiting for another boxbuild that is building %s", ref))
		_, _ = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return func() { _ = lock.Close() }, context.Cause(ctx)
}
