package python

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

// wheelFinder chooses files for resolved versions. It reads each page, and
// measures each file, once for all targets.
type wheelFinder struct {
	fetcher *fetch.Fetcher
	index   pypi.Index
	cutoff  time.Time
	pages   sync.Map // of func() ([]pypi.File, error), by project
	files   sync.Map // of func() (pypi.File, error), by file name
}

func newWheelFinder(e kind.Env, cutoff time.Time) *wheelFinder {
	return &wheelFinder{fetcher: e.Fetcher, index: indexOf(e.Fetcher), cutoff: cutoff}
}

func once[T any](results *sync.Map, key string, compute func() (T, error)) (T, error) {
	get, _ := results.LoadOrStore(key, sync.OnceValues(compute))
	return get.(func() (T, error))()
}

func (f *wheelFinder) page(ctx context.Context, project string) ([]pypi.File, error) {
	return once(&f.pages, project, func() ([]pypi.File, error) { return readIndex(ctx, f.index, project) })
}

func readIndex(ctx context.Context, index pypi.Index, project string) ([]pypi.File, error) {
	files, err := index.Files(ctx, project)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Python index: %w; PIP_INDEX_URL names another", err)
	}
	return files, nil
}

// pagesOf returns the files of each wheel's project. One that the index has lost has none.
func (f *wheelFinder) pagesOf(ctx context.Context, wheels []pins.Wheel) ([][]pypi.File, error) {
	pages := make([][]pypi.File, len(wheels))
	var group errgroup.Group
	for i, w := range wheels {
		group.Go(func() (err error) {
			if pages[i], err = f.page(ctx, w.Name); errors.Is(err, web.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	return pages, group.Wait()
}

// find returns a file for each wheel, with its size and hash. A wheel keeps
// the file that it names, as long as the index lists it and has not yanked it.
func (f *wheelFinder) find(ctx context.Context, target pypi.Target, wheels []*pins.Wheel) ([]pypi.File, error) {
	found := make([]pypi.File, len(wheels))
	group, ctx := errgroup.WithContext(ctx)
	for i, w := range wheels {
		group.Go(func() error {
			listed, err := f.page(ctx, w.Name)
			if err != nil {
				return err
			}
			file, ok := target.ChooseBy(f.cutoff, listed, w.Version)
			if !ok {
				return &noSolutionError{fmt.Errorf("%s %s has no wheel for %s; declare a version that has one", w.Name, w.Version, target)}
			}
			for _, other := range listed {
				if other.Name == w.File && !other.Yanked {
					file = other
				}
			}
			// An HTML page states no sizes, but the lock knows that of the same bytes.
			if file.Size <= 0 && file.SHA256 == w.SHA256 {
				file.Size = w.Size
			}
			if file.Size <= 0 || len(file.SHA256) != 2*sha256.Size {
				file, err = once(&f.files, file.Name, func() (pypi.File, error) {
					stored, err := download(ctx, f.fetcher, file)
					file.Size, file.SHA256 = stored.Size, stored.SHA256
					return file, err
				})
			}
			found[i] = file
			return err
		})
	}
	return found, group.Wait()
}

// download brings a file into the cache, and checks its hash if the index states one.
func download(ctx context.Context, fetcher *fetch.Fetcher, file pypi.File) (fetch.Stored, error) {
	stored, err := fetcher.Store(ctx, file.URL)
	if err == nil && file.SHA256 != "" && file.SHA256 != stored.SHA256 {
		err = fmt.Errorf("%s has the SHA-256 %s, but the index says %.64q; try another index with PIP_INDEX_URL", file.Name, stored.SHA256, file.SHA256)
	}
	return stored, err
}
