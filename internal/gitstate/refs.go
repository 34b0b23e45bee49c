package gitstate

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"strings"

	"boxbuild/internal/files"
)

const (
	maxRefFile  = 4 << 10
	maxRefList  = 16 << 20
	maxRefFiles = 100_000

	stashRef = "refs/stash"
	symbolic = "ref: "
)

// Refs maps the full name of each ref to its value: an object's name in hex, or
// "ref: NAME". It includes "HEAD", "worktrees/NAME/HEAD", and each stash entry as
// "refs/stash@{HEX}". What cannot be read is left out.
func Refs(git fs.FS) map[string]string { return readRefs(git).values }

type refs struct {
	git    fs.FS
	values map[string]string
	// unread maps each file whose refs could not be read to a fingerprint, which shows if it changed.
	unread map[string]string
}

func readRefs(git fs.FS) refs {
	r := refs{git, map[string]string{}, map[string]string{}}
	if tables := r.read("reftable/tables.list", maxRefList); tables != "" {
		r.unread["reftable"] = tables
		return r
	}
	for line := range strings.Lines(r.read("packed-refs", maxRefList)) {
		if value, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") && parseID(value) != "" {
			r.values[name] = value
		}
	}
	r.readLoose("HEAD")
	left := maxRefFiles
	for _, root := range []string{"refs", "worktrees"} {
		_ = fs.WalkDir(git, root, func(name string, entry fs.DirEntry, err error) error {
			left--
			switch {
			case left < 0:
				r.unread[root] = name
				return fs.SkipAll
			case err != nil:
				r.failed(name, err)
			case root == "worktrees" && name != root && entry.IsDir():
				r.readLoose(name + "/HEAD")
				return fs.SkipDir
			case root == "refs" && !entry.IsDir() && !strings.HasSuffix(name, ".lock"):
				r.readLoose(name)
			}
			return nil
		})
	}
	if top := r.values[stashRef]; parseID(top) != "" {
		r.values[stashName(top)] = top
		for line := range strings.Lines(r.read("logs/"+stashRef, maxRefList)) {
			if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && parseID(fields[1]) != "" {
				r.values[stashName(fields[1])] = fields[1]
			}
		}
	}
	return r
}

func stashName(value string) string { return stashRef + "@{" + value + "}" }

func (r refs) readLoose(name string) {
	// For git too, a damaged loose ref hides the packed one.
	delete(r.values, name)
	value := strings.TrimSpace(r.read(name, maxRefFile))
	if target, ok := strings.CutPrefix(value, "ref:"); ok {
		r.values[name] = symbolic + strings.TrimSpace(target)
	} else if parseID(value) != "" {
		r.values[name] = value
	}
}

func (r refs) read(name string, limit int64) string {
	data, err := files.ReadRegular(r.git, name, limit)
	if err != nil {
		r.failed(name, err)
		return ""
	}
	return string(data)
}

func (r refs) failed(name string, err error) {
	if info, statErr := fs.Stat(r.git, name); statErr == nil {
		r.unread[name] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	} else if !files.Absent(err) {
		r.unread[name] = ""
	}
}

// tips returns the objects that the chosen refs name.
func (r refs) tips(chosen func(name string) bool) map[id]bool {
	const maxHops = 5 // as in git
	tips := map[id]bool{}
	for name, value := range r.values {
		for hops := 0; hops < maxHops && strings.HasPrefix(value, symbolic); hops++ {
			value = r.values[value[len(symbolic):]]
		}
		if object := parseID(value); object != "" && chosen(name) {
			tips[object] = true
		}
	}
	return tips
}

func anyRef(string) bool { return true }

func isStash(name string) bool { return strings.HasPrefix(name, stashRef+"@{") }

// isOwn reports whether a ref holds the user's work: a branch, a tag or a HEAD.
func isOwn(name string) bool {
	return !strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
}

// id is an object's name, as 20 or 32 bytes.
type id string

// parseID returns "" for what is not an object's name in hex.
func parseID(text string) id {
	if len(text) != 40 && len(text) != 64 {
		return ""
	}
	raw, err := hex.DecodeString(text)
	if err != nil {
		return ""
	}
	return id(raw)
}
