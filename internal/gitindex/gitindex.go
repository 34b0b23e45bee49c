// Package gitindex tells what git tracks, without running git: the host may have
// none, and a repository's settings could make it run a box's program. go-git's
// reader refuses split, sparse and SHA-256 indexes.
//
// A box can write the index. A match of a file's content can be trusted, since nobody
// can compute a blob's hash without the content. That a path is tracked cannot be
// trusted in the same way.
package gitindex

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/internal/files"
)

const (
	// maxIndex is room for some millions of files.
	maxIndex = 1 << 30
	maxSmall = 8 << 20
)

// parsed lets the caches of one process share an index, which may take tens of megabytes.
var parsed files.Parsed[Index]

// Cache reads each index once, and again when it changes. The zero value is ready for
// use by one goroutine. Its methods take real, absolute paths, and use the innermost
// repository. One whose index cannot be read tracks nothing.
type Cache struct{ byGitDir map[string]*Index }

// Release frees the indexes. They are read again when needed.
func (c *Cache) Release() { c.byGitDir = nil }

// Tracks reports whether the index has a file, or a link or submodule, at this path.
func (c *Cache) Tracks(file string) bool { return c.find(file) != nil }

// TracksContent is Tracks for a plain file that is not staged as an empty one, as
// 'git add -N' and the staging of a hidden file leave it.
func (c *Cache) TracksContent(file string) bool {
	e := c.find(file)
	if e == nil || e.blob() == nil {
		return false
	}
	ix, _ := c.of(file)
	return !bytes.Equal(e.blob(), ix.blobHash(nil))
}

// TracksBelow reports whether the index has a file in a folder, at any depth.
func (c *Cache) TracksBelow(dir string) bool {
	for range c.Below(dir) {
		return true
	}
	return false
}

// FilesWithContent returns the files that have this content, with LF or CRLF, in the
// index of the repository around a file.
func (c *Cache) FilesWithContent(file string, content []byte) (paths []string) {
	ix, name := c.of(file)
	if len(ix.starts) == 0 {
		return nil
	}
	asIs, unix := ix.blobHash(content), ix.blobHash(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
	for e := range ix.from(0) {
		if bytes.Equal(e.blob(), asIs) || bytes.Equal(e.blob(), unix) {
			paths = append(paths, file[:len(file)-len(name)]+string(e.path))
		}
	}
	return paths
}

// Busy reports whether git may be writing the files around this one, and has yet to record them.
func Busy(file string) bool {
	_, gitDir := Locate(file)
	info, err := os.Lstat(filepath.Join(gitDir, "index.lock"))
	// An older lock was left by a git that was killed, or is held while an editor is open.
	return gitDir != "" && err == nil && time.Since(info.ModTime()).Abs() < 10*time.Second
}

func (c *Cache) find(file string) *entry {
	ix, name := c.of(file)
	if i, found := ix.search(name); found {
		return new(ix.entry(i))
	}
	return nil
}

// of returns the index of the repository around a file, and the file's name in it.
func (c *Cache) of(file string) (*Index, string) {
	workTree, gitDir := Locate(file)
	name := strings.TrimPrefix(file[len(workTree):], "/")
	path := filepath.Join(gitDir, "index")
	info, err := os.Stat(path)
	// Git tracks nothing in its own folders, whatever an index claims.
	if gitDir == "" || err != nil || files.Within(gitDir, file) || strings.Contains(strings.ToLower("/"+name+"/"), "/.git/") {
		return &Index{}, name
	}
	if c.byGitDir == nil {
		c.byGitDir = map[string]*Index{}
	}
	state := fmt.Sprint(path, files.IdentityOf(path, info), info.Size(), info.ModTime().UnixNano())
	c.byGitDir[gitDir], _ = parsed.Get(state, func() (*Index, error) {
		ix, _ := Read(os.DirFS(gitDir), "index")
		return ix, nil
	})
	return c.byGitDir[gitDir], name
}

// Locate returns the work tree and the git folder of the repository around a file, or "".
func Locate(file string) (workTree, gitDir string) {
	for dir := filepath.Dir(file); dir != file; file, dir = dir, filepath.Dir(dir) {
		gitDir = filepath.Join(dir, ".git")
		if info, err := os.Stat(gitDir); err == nil && info.IsDir() {
			return dir, gitDir
		} else if pointer, ok := strings.CutPrefix(string(read(dir, ".git", maxSmall)), "gitdir: "); ok {
			return dir, follow(dir, pointer)
		}
	}
	return "", ""
}

func follow(base, pointer string) string {
	pointer = strings.TrimRight(pointer, "\r\n")
	if filepath.IsAbs(pointer) {
		return filepath.Clean(pointer)
	}
	return filepath.Join(base, pointer)
}

func read(dir, name string, limit int64) []byte {
	data, _ := files.ReadRegular(os.DirFS(dir), name, limit)
	return data
}
