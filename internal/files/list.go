package files

import (
	"io/fs"
	"os"
	"slices"
)

// NewestFirst lists a folder by the time of the last change. It is for pruning, which other
// processes do at the same time, and so leaves out whatever it cannot read.
func NewestFirst(dir string) (infos []fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return infos
}
