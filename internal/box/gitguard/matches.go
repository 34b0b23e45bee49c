package gitguard

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/ignore"
)

// Matches returns what gitignore patterns match under a real folder, outside
// git's own files: a folder, and then nothing in it. It fails where it cannot
// see everything, since a box can close a folder and the next open it again.
func Matches(state, root string, lines []string) (found []string, err error) {
	patterns, err := ignore.Parse(lines)
	if err != nil || len(patterns) == 0 {
		return nil, err
	}
	s, err := openStore(state, "matches")
	if err != nil {
		return nil, err
	}
	top, complete := s.list(root, func(name string) (string, bool) { return name, patterns.MayMatch(name) }, lines)
	if !complete {
		return nil, fmt.Errorf("it holds more than %d folders; mount a smaller one", maxFolders)
	}
	matched := map[string]bool{}
	top.each(root, func(dir string, l *listing) {
		for above := dir; above != root; above = filepath.Dir(above) {
			if matched[above] || filepath.Base(above) == dotGit {
				return
			}
		}
		if (l.unreadable || unix.Access(dir, unix.X_OK) != nil) && !foreign(dir) && exists(dir) {
			err = fmt.Errorf("%q cannot be listed; open it with chmod, or hide it as a whole", dir)
		}
		for _, name := range l.Marks {
			if file := dir + "/" + name; name != dotGit && patterns.Match(file[len(root)+1:], isDir(file)) {
				found, matched[file] = append(found, file), true
			}
		}
	})
	return found, err
}
