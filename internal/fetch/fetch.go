// Package fetch brings pinned inputs into a content-addressed cache. A file is
// checked against its pin each time it is handed out, so the cache needs no
// trust: it may be shared by many processes, damaged, or copied from another machine.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"boxbuild/internal/dirs"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/pins"
)

// parallel bounds the downloads in flight, and with them memory and open files.
const parallel = 8

// Options configure a Fetcher. The zero value uses this machine's cache and sources.
type Options struct {
	// Dir is boxbuild's cache folder. The default is dirs.Cache.
	Dir     string
	Sources *sources.Sources
	// Web replaces the client that is made from Sources.
	Web *web.Client
	// Offline serves from the cache alone.
	Offline bool
	// Progress reports each download. Calls are serialized.
	Progress func(Progress)
	// Warn reports a warning as one printable line. Calls are serialized.
	Warn func(string)
}

// Progress is the state of one download. Files that the cache holds have none.
type Progress struct {
	// Pin is the artifact's title.
	Pin        string
	Done, Size int64
	// Finished is set in the last report, with Err if the download failed.
	Finished bool
	Err      error
}

// Fetcher is safe for concurrent use. Downloads start in the order in which
// they are asked for, and calls for the same file share one.
type Fetcher struct {
	opts    Options
	sources sources.Sources
	web     *web.Client
	cache   *cache

	// Hashing has its own queue, so that a cached file never waits for a download.
	downloads, hashing slots

	flights singleflight.Group

	reports     sync.Mutex
	warned      map[string]bool
	slowAfter   time.Duration
	onSnapshots time.Time // when the first download from a snapshot archive began
}

// New returns a Fetcher. It writes nothing until something is downloaded.
func New(opts Options) (*Fetcher, error) {
	var err error
	if opts.Dir == "" {
		if opts.Dir, err = dirs.Cache(); err != nil {
			return nil, err
		}
	}
	f := &Fetcher{
		opts:      opts,
		web:       opts.Web,
		cache:     &cache{dir: filepath.Join(opts.Dir, "downloads", "v1"), stallTimeout: time.Minute},
		downloads: make(slots, parallel),
		hashing:   make(slots, runtime.GOMAXPROCS(0)+1),
		warned:    map[string]bool{},
		slowAfter: 30 * time.Second,
	}
	if opts.Sources != nil {
		f.sources = *opts.Sources
	} else {
		f.sources, err = sources.Find()
		// Offline needs no address, and pip's index may then be a file: URL, which Find rejects.
		if err != nil && !opts.Offline {
			return nil, err
		}
	}
	if f.web == nil {
		client := f.sources.WebOptions()
		client.Offline, client.Warn = opts.Offline, f.warn
		f.web = web.New(client)
	}
	return f, nil
}

// CacheOnly returns an offline Fetcher for this machine's cache, which reads no settings.
func CacheOnly() (*Fetcher, error) { return New(Options{Offline: true, Sources: &sources.Sources{}}) }

// Web returns the client that the Fetcher uses, so that others share its limits.
func (f *Fetcher) Web() *web.Client { return f.web }

// Sources returns the addresses that the Fetcher uses.
func (f *Fetcher) Sources() sources.Sources { return f.sources }

// Offline reports whether the Fetcher serves from the cache alone.
func (f *Fetcher) Offline() bool { return f.opts.Offline }

// Content is an input's bytes, checked against its pin.
type Content struct {
	*io.SectionReader
	io.Closer
}

// InMemory is the Content of some bytes.
func InMemory(data []byte) Content {
	return Content{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), io.NopCloser(nil)}
}

// Open returns an input's bytes.
func (f *Fetcher) Open(ctx context.Context, in Input) (Content, error) {
	if in.Read != nil {
		data, err := in.Read(ctx, f)
		return InMemory(data), err
	}
	path, err := f.Get(ctx, in)
	if err != nil {
		return Content{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Content{}, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	return Content{io.NewSectionReader(file, 0, size), file}, err
}

// Get returns the path of a download. The file is the
// cache's own: it must not be changed, and its mode and times mean nothing.
func (f *Fetcher) Get(ctx context.Context, in Input) (string, error) {
	if err := in.validate(); err != nil {
		return "", err
	}
	return f.Cached(ctx, Entry{
		Name:   in.Title,
		Key:    keyOf(in.Artifact),
		Verify: in.verifyFile,
		Fill:   func(ctx context.Context, file *Partial) error { return f.download(ctx, in, file) },
	})
}

// Has reports whether the cache has a file for an artifact. Only reading it tells whether it is intact.
func (f *Fetcher) Has(a pins.Artifact) bool { return files.Exists(f.cache.path(keyOf(a))) }

// All fills the cache. It goes on after a failure, so that one run fetches
// everything that is available.
func (f *Fetcher) All(ctx context.Context, inputs []Input) error {
	errs := make([]error, len(inputs))
	each(ctx, len(inputs), func(i int) {
		content, err := f.Open(ctx, inputs[i])
		errs[i] = err
		if err == nil {
			_ = content.Close()
		}
	})
	return cmp.Or(ctx.Err(), summarise(errs))
}

// each calls do for 0 to n-1, starting them in order, until ctx ends.
func each(ctx context.Context, n int, do func(i int)) {
	var wg sync.WaitGroup
	workers := make(slots, parallel)
	for i := 0; i < n && workers.acquire(ctx) == nil; i++ {
		wg.Go(func() {
			defer workers.release()
			do(i)
		})
	}
	wg.Wait()
}

// share runs work once for all concurrent callers with the same key. work must
// use ctx, so that it stops when the caller that started it is cancelled.
func (f *Fetcher) share(ctx context.Context, key string, work func() error) error {
	for {
		var leader atomic.Bool
		done := f.flights.DoChan(key, func() (cancelled any, err error) {
			leader.Store(true)
			err = work()
			return ctx.Err() != nil && errors.Is(err, ctx.Err()), err
		})
		select {
		case <-ctx.Done():
			if leader.Load() {
				// Wait, so that the partial file is gone before the process exits.
				return (<-done).Err
			}
			return ctx.Err()
		case result := <-done:
			// If another caller was cancelled, this one tries again.
			if cancelled := result.Val.(bool); leader.Load() || !cancelled {
				return result.Err
			}
		}
	}
}

// slots is a semaphore that serves its waiters in order.
type slots chan struct{}

func (s slots) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) release() { <-s }

func (f *Fetcher) report(p Progress) {
	if f.opts.Progress != nil {
		f.reports.Lock()
		defer f.reports.Unlock()
		f.opts.Progress(p)
	}
}

// warn reports each message once.
func (f *Fetcher) warn(message string) {
	f.reports.Lock()
	defer f.reports.Unlock()
	if f.opts.Warn != nil && !f.warned[message] {
		f.warned[message] = true
		f.opts.Warn(message)
	}
}
