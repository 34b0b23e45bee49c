package gitindex

import (
	"bytes"
	"iter"
	"path/filepath"
)

// CommonDir returns the folder with the configuration of the repository that the
// real folder dir is in, or "".
func CommonDir(dir string) string {
	_, gitDir := Locate(filepath.Join(dir, ".git"))
	if gitDir == "" {
		return ""
	}
	return follow(gitDir, string(read(gitDir, "commondir", maxSmall)))
}

// Below yields what the index has in a folder, at any depth, relative to that folder.
func (c *Cache) Below(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		ix, name := c.of(dir)
		i, _ := ix.search(name + "/")
		for e := range ix.from(i) {
			if rest, ok := bytes.CutPrefix(e.path, []byte(name+"/")); !ok || !yield(string(rest)) {
				return
			}
		}
	}
}
