package fetch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Key is an entry's place in the cache: "sha256/HEX" or "git/COMMIT".
type Key string

// Entry is something to keep in the cache.
type Entry struct {
	// Name is shown in messages.
	Name string
	Key  Key
	// Verify fails unless the file is what Key promises.
	Verify func(*os.File) error
	// Fill writes the content, and fails unless it was right.
	Fill func(context.Context, *Partial) error
}

// Cached returns the path of a verified entry, and fills it first if it is
// missing or damaged. Of all processes that want it, one does the work.
func (f *Fetcher) Cached(ctx context.Context, e Entry) (string, error) {
	path := f.cache.path(e.Key)
	if err := f.share(ctx, path, func() error { return f.ensure(ctx, e, path) }); err != nil {
		return "", err
	}
	return path, nil
}

// Intact returns the path of an entry, and whether it is there and verified. It fills nothing.
func (f *Fetcher) Intact(e Entry) (string, bool) {
	path := f.cache.path(e.Key)
	return path, intact(path, e.Verify)
}

func (f *Fetcher) ensure(ctx context.Context, e Entry, path string) error {
	// Only a file that exists waits to be hashed, so a cold cache keeps the callers' order.
	if _, err := os.Lstat(path); err == nil {
		if err := f.hashing.acquire(ctx); err != nil {
			return err
		}
		ok := intact(path, e.Verify)
		f.hashing.release()
		if ok {
			return nil
		}
		f.warn("the cached copy of " + e.Name + " is damaged, and is not used")
	}
	if f.opts.Offline {
		return f.notCached(e.Name)
	}

	if err := f.downloads.acquire(ctx); err != nil {
		return err
	}
	defer f.downloads.release()
	file, err := f.cache.claim(ctx, e.Key)
	if err != nil {
		return err
	}
	defer file.release()
	if intact(path, e.Verify) {
		return nil // another process fetched it meanwhile
	}
	if err := e.Fill(ctx, file); err != nil {
		return err
	}
	return file.commit(path)
}

// intact verifies a cached file, and records its use in its modification time.
func intact(path string, verify func(*os.File) error) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || verify(file) != nil {
		return false
	}
	// A cache on a read-only disk is still usable.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return true
}

// cache is the folder of one version of the layout: an entry at each Key, and
// downloads under way in partial/.
type cache struct {
	dir string
	// stallTimeout is how long another process may hold an entry without progress.
	stallTimeout time.Duration
	swept        sync.Once
}

func (c *cache) path(key Key) string { return filepath.Join(c.dir, filepath.FromSlash(string(key))) }

func (c *cache) partials() string { return filepath.Join(c.dir, "partial") }

func (c *cache) prepare() error {
	c.swept.Do(func() { c.sweep() })
	return c.explain(os.MkdirAll(c.partials(), 0o755))
}

// claim waits for the lock on an entry. The partial file is its own
// lock, so the kernel frees it when its holder dies and no lock files pile up.
func (c *cache) claim(ctx context.Context, key Key) (*Partial, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	name := filepath.Join(c.partials(), strings.ReplaceAll(string(key), "/", "-"))
	lastSize, lastProgress := int64(-1), time.Now()
	for {
		file, err := lockFile(name, os.O_CREATE)
		switch {
		case err == nil:
			p := &Partial{file: file, cache: c}
			if err := p.Reset(); err != nil {
				p.release()
				return nil, err
			}
			return p, nil
		case !errors.Is(err, errBusy):
			// The file system has no locks, or the leftover is another user's.
			return c.private()
		}
		if info, err := os.Stat(name); err == nil && info.Size() != lastSize {
			lastSize, lastProgress = info.Size(), time.Now()
		}
		if time.Since(lastProgress) > c.stallTimeout {
			// Its holder may have been suspended with Ctrl-Z.
			return c.private()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// private returns a partial file that no other process waits for.
func (c *cache) private() (*Partial, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.partials(), "private-")
	if err != nil {
		return nil, c.explain(err)
	}
	// The lock only keeps sweep away, and the mode only lets others share the cache.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	_ = file.Chmod(0o644)
	return &Partial{file: file, cache: c}, nil
}

var errBusy = errors.New("another process holds the file")

// lockFile opens and locks the file that is at name now.
func lockFile(name string, flag int) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|syscall.O_NOFOLLOW|flag, 0o644)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || err == nil && !stillAt(file, name) {
		err = errBusy
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// stillAt is false if the file's last holder renamed or removed it after we opened it.
func stillAt(file *os.File, name string) bool {
	held, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(name)
	return err == nil && os.SameFile(held, named)
}

// Partial is an entry that is being written. Nothing reads it until it is complete.
type Partial struct {
	file      *os.File
	cache     *cache
	committed bool
}

func (p *Partial) Write(b []byte) (int, error) {
	n, err := p.file.Write(b)
	return n, p.cache.explain(err)
}

// Reset discards what was written.
func (p *Partial) Reset() error {
	if _, err := p.file.Seek(0, 0); err != nil {
		return p.cache.explain(err)
	}
	// Truncating even an empty file makes ext4 flush it when it is closed.
	if info, err := p.file.Stat(); err == nil && info.Size() == 0 {
		return nil
	}
	return p.cache.explain(p.file.Truncate(0))
}

// commit does not sync: a file that a crash cuts short fails its next check.
func (p *Partial) commit(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return p.cache.explain(err)
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // if this fails, so does the rename
	}
	err := os.Rename(p.file.Name(), path)
	p.committed = err == nil
	return p.cache.explain(err)
}

func (p *Partial) release() {
	if !p.committed {
		_ = os.Remove(p.file.Name())
	}
	_ = p.file.Close()
}

// cacheError is a failure of our own disk.
type cacheError struct {
	dir string
	err error
}

// IsCacheError reports whether err is a failure of the cache's disk, and not of a source.
func IsCacheError(err error) bool { return errors.As(err, new(*cacheError)) }

func (c *cache) explain(err error) error {
	if err == nil {
		return nil
	}
	return &cacheError{dir: c.dir, err: err}
}

func (e *cacheError) Error() string {
	if errors.Is(e.err, syscall.ENOSPC) || errors.Is(e.err, syscall.EDQUOT) {
		return fmt.Sprintf("the disk of the cache %s is full; free some space, or point XDG_CACHE_HOME at another disk", e.dir)
	}
	cause := e.err
	if path, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = path.Err
	}
	return fmt.Sprintf("cannot write to the cache %s: %v; make it writable, or point XDG_CACHE_HOME elsewhere", e.dir, cause)
}

func (e *cacheError) Unwrap() error { return e.err }
