package secret

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/text"
)

// A Filter keeps the secret files of a folder out of an image. It also excludes untracked
// copies of templates, since a teammate's checkout would give another image.
type Filter struct {
	dir      string
	index    gitindex.Cache
	excluded []string
}

// NewFilter takes "" for the current folder.
func NewFilter(dir string) *Filter { return &Filter{dir: files.RealPath(dir)} }

// Excludes reports whether a path in the folder is a secret file, or a link to one.
func (f *Filter) Excludes(name string) bool {
	file := files.RealPath(filepath.Join(f.dir, name))
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || !Listed(name, file) && !Listed(strings.TrimPrefix(file, f.dir+"/"), file) {
		return false
	}
	if f.index.TracksContent(file) || info.Size() == 0 && f.index.Tracks(file) {
		return false
	}
	f.excluded = append(f.excluded, name)
	return true
}

// Notes has a line that names what was excluded, if anything was.
func (f *Filter) Notes() []string {
	if len(f.excluded) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("left out of the image as secret: %s (files that git tracks are included)", strings.Join(text.Few(f.excluded, 6), ", "))}
}
