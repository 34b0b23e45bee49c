package fetch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/pins"
)

const (
	// DefaultMaxAge and DefaultMaxSize are the bounds that Tidy keeps.
	DefaultMaxAge  = 30 * 24 * time.Hour
	DefaultMaxSize = 2 << 30
	// inUse is how long after its last use a running build may still want a file.
	inUse = time.Hour
)

// Usage is an amount of the cache.
type Usage struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Add counts a file.
func (u *Usage) Add(size int64) { u.Files, u.Bytes = u.Files+1, u.Bytes+size }

// PruneOptions say what to remove. The zero value empties the cache.
type PruneOptions struct {
	// Keep lists artifacts that are kept regardless of age.
	Keep []pins.Artifact
	// UnusedFor spares what was used more recently.
	UnusedFor time.Duration
	// MaxSize, if set, removes the least recently used of the spared files too,
	// until the cache fits. Those of the last hour stay.
	MaxSize int64
	// DryRun only counts.
	DryRun bool
}

// Dir returns the folder that holds the downloads.
func (f *Fetcher) Dir() string { return filepath.Dir(f.cache.dir) }

// Usage measures the cache, unfinished downloads included.
func (f *Fetcher) Usage() (Usage, error) {
	var usage Usage
	files, err := f.cache.list("sha256", "git", "partial")
	for _, file := range files {
		usage.Add(file.size)
	}
	return usage, err
}

// Tidy keeps the cache from growing without bound. It is cheap enough to
// follow every build.
func (f *Fetcher) Tidy(keep []pins.Artifact) (Usage, error) {
	return f.Prune(PruneOptions{Keep: keep, UnusedFor: DefaultMaxAge, MaxSize: DefaultMaxSize})
}

// Prune removes entries, and what killed processes left. It returns how much it removed.
func (f *Fetcher) Prune(opts PruneOptions) (Usage, error) {
	var freed Usage
	if !opts.DryRun {
		freed = f.cache.sweep()
	}
	files, err := f.cache.list("sha256", "git")
	if err != nil {
		return freed, err
	}
	keep := map[Key]bool{}
	for _, a := range opts.Keep {
		keep[keyOf(a)] = true
	}
	var total int64
	for _, file := range files {
		total += file.size
	}
	slices.SortFunc(files, func(a, b cachedFile) int { return cmp.Or(a.used.Compare(b.used), cmp.Compare(a.key, b.key)) })
	for _, file := range files {
		idle := max(0, time.Since(file.used))
		overLimit := opts.MaxSize > 0 && total > opts.MaxSize && idle > inUse
		if keep[file.key] || idle < opts.UnusedFor && !overLimit {
			continue
		}
		if !opts.DryRun {
			if err := os.Remove(f.cache.path(file.key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return freed, f.cache.explain(err)
			}
		}
		freed.Add(file.size)
		total -= file.size
	}
	return freed, nil
}

// CommitKey is the Key of a git commit's archive.
func CommitKey(commit string) Key { return Key("git/" + commit) }

type cachedFile struct {
	key  Key
	size int64
	used time.Time
}

func (c *cache) list(folders ...string) ([]cachedFile, error) {
	var files []cachedFile
	for _, folder := range folders {
		entries, err := os.ReadDir(filepath.Join(c.dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			// A file that has disappeared was renamed or pruned by another process.
			if info, err := entry.Info(); err == nil && !info.IsDir() {
				files = append(files, cachedFile{Key(folder + "/" + entry.Name()), info.Size(), info.ModTime()})
			}
		}
	}
	return files, nil
}

// sweep removes the partial files that no process holds. It ignores
// those that it cannot remove.
func (c *cache) sweep() (freed Usage) {
	files, _ := c.list("partial")
	for _, partial := range files {
		// An empty, new one may be about to be locked by the process that created it.
		if partial.size == 0 && time.Since(partial.used) < time.Minute {
			continue
		}
		if file, err := lockFile(c.path(partial.key), 0); err == nil {
			if os.Remove(file.Name()) == nil {
				freed.Add(partial.size)
			}
			_ = file.Close()
		}
	}
	return freed
}
