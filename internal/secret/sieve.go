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

// A Sieve keeps the secret files of a folder out of an image. It passes no untracked copy
// of a template either, since a teammate's checkout would give another image.
type Sieve struct {
	dir   string
	index gitindex.Cache
	held  []string
}

// NewSieve takes "" for the current folder.
func NewSieve(dir string) *Sieve { return &Sieve{dir: files.RealPath(dir)} }

// Holds reports whether a path in the folder is a secret file, or a link to one.
func (s *Sieve) Holds(name string) bool {
	file := files.RealPath(filepath.Join(s.dir, name))
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || !Listed(name, file) && !Listed(strings.TrimPrefix(file, s.dir+"/"), file) {
		return false
	}
	if s.index.TracksContent(file) || info.Size() == 0 && s.index.Tracks(file) {
		return false
	}
	s.held = append(s.held, name)
	return true
}

// Notes has a line that names what was held back, if anything was.
func (s *Sieve) Notes() []string {
	if len(s.held) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("left out of the image as secret: %s (one that git tracks is taken)", strings.Join(text.Few(s.held, 6), ", "))}
}
