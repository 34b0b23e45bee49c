package ignore

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"boxbuild/internal/files"
)

// A Tree answers from the .gitignore files in a folder and below it, and reads each once.
type Tree struct {
	root  string
	rules map[string]Patterns
}

// NewTree takes a clean, absolute path.
func NewTree(root string) Tree { return Tree{root, map[string]Patterns{}} }

// Ignores asks the nearest .gitignore that has an answer for a path below the root.
func (t Tree) Ignores(path string, isDir bool) bool {
	for dir := filepath.Dir(path); files.Within(t.root, dir) && dir != "/"; dir = filepath.Dir(dir) {
		patterns, known := t.rules[dir]
		if !known {
			patterns = read(filepath.Join(dir, ".gitignore"))
			t.rules[dir] = patterns
		}
		if matched, negated := patterns.Last(path[len(dir)+1:], isDir); matched {
			return !negated
		}
	}
	return false
}

// read returns the patterns of a .gitignore. Like git, it follows no symlink, and skips what it cannot read.
func read(file string) (all Patterns) {
	const maxFile = 1 << 20
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := files.Read(file, maxFile)
	for line := range strings.SplitSeq(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		one, _ := Parse([]string{line})
		all = append(all, one...)
	}
	return all
}

var signs = regexp.MustCompile(`[\\?[ ]`)

// Anchored returns the pattern for a folder at a relative path, in which only "*" is special.
func Anchored(folder string) string { return "/" + signs.ReplaceAllString(folder, `\$0`) + "/" }
