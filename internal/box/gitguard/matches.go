package gitguard

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/ignore"
)

// Matches returns what gitignore patterns match under a real folder, outside
// git's own files: a folder, and then nothing in it. It fails where it cannot
// see everything, since a box can close a folder and the next open it again.
func Matches(state, root string, lines []string) (found []string, err error) {
	patterns, err := ignore.Parse(lines)
	if err != nil || len(patterns) == 0 {
		return nil, err
	}
	marked, complete := listing.New(state, root, fmt.Sprint(lines), func(name string) (string, bool) { return name, patterns.MayMatch(name) }).Walk()
	if !complete {
		return nil, fmt.Errorf("it holds more than %d folders; mount a smaller one", listing.MaxFolders)
	}
	matched := map[string]bool{}
next:
	for _, l := range marked {
		dir := l.Path
		for above := dir; above != root; above = filepath.Dir(above) {
			if matched[above] || filepath.Base(above) == dotGit {
				continue next
			}
		}
		if (l.Unreadable || unix.Access(dir, unix.X_OK) != nil) && !listing.Foreign(dir) && exists(dir) {
			err = fmt.Errorf("%q cannot be listed; open it with chmod, or hide it as a whole", dir)
		}
		for _, name := range l.Marks {
			if file := dir + "/" + name; name != dotGit && patterns.Match(file[len(root)+1:], isDir(file)) {
				found, matched[file] = append(found, file), true
			}
		}
	}
	return found, err
}
