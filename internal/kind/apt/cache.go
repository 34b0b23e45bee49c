package apt

import (
	"os"
	"path/filepath"

	"boxbuild/internal/files"
)

// A cacheSlot is a folder that keeps the latest version of one index, so the
// cache does not grow as the archive moves on. What is read from it is checked
// like a download, and a cache that fails only costs time. "" keeps nothing.
type cacheSlot string

func (l *loader) slot(s suite, name string) cacheSlot {
	if l.CacheDir == "" {
		return ""
	}
	return cacheSlot(filepath.Join(l.CacheDir, "apt-v1", s.name, filepath.FromSlash(name)))
}

func (c cacheSlot) read(key string) []byte {
	if c == "" {
		return nil
	}
	data, _ := files.Read(filepath.Join(string(c), key), maxIndexPacked)
	return data
}

func (c cacheSlot) write(key string, data []byte) {
	dir := string(c)
	if dir == "" || os.MkdirAll(dir, 0o755) != nil || files.Write(filepath.Join(dir, key), data, 0o644) != nil {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() != key {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
