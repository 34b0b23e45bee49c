package gitguard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/text"
)

const (
	// maxItems bounds a snapshot, and maxTree one watched folder.
	maxItems = 20_000
	maxTree  = 2_000
)

// survey is one inspection of the folders. It yields both what to compare and what to mount.
type survey struct {
	folders mounts.Folders
	items   snapshot
	needs   []need
	notes   []string
	// unmounted holds what would be among the needs if git did not track it.
	unmounted []string

	// host is the user's and the system's git configuration.
	host  config
	index gitindex.Cache
	// parsed holds each configuration file's own settings.
	parsed map[string]config
	// sites has each repository, and each file that host was read from.
	sites []site
	// guarded holds the repositories that get mounts.
	guarded []guardedRepository
	// workTrees and looseDirs are where the walk found a ".git" and a "HEAD".
	workTrees, looseDirs []string
	// seen holds the repositories so far, and gitDirs whether each git folder is guarded.
	seen    map[repository]bool
	gitDirs map[string]bool
}

// need is a path that the box must not change.
type need struct {
	path string
	dir  bool
	// create asks for a placeholder if nothing is there.
	create bool
	// shown, if set, is what the box reads instead of the file.
	shown string
	// secret means that shown leaves out a credential. loose means that this is the only
	// reason for the mount, so the parent folders need not be pinned.
	secret, loose bool
}

func newSurvey(all mounts.Folders) *survey {
	found := &survey{folders: all, items: snapshot{}, parsed: map[string]config{}, seen: map[repository]bool{}, gitDirs: map[string]bool{}}
	found.host = found.hostConfig()
	for file := range found.parsed {
		found.sites = append(found.sites, site{file: resolve("/", file)})
	}
	return found
}

func surveyFolders(all mounts.Folders, walks listing.Source) *survey {
	found := newSurvey(all)
	for _, f := range all {
		marked, complete := walks.Tree(f.Source, MarksKey(), Mark).Walk()
		if !complete {
			found.incomplete(f.Source, fmt.Sprint(listing.MaxFolders, " folders"))
		}
		for _, l := range marked {
			dir := l.Path
			if l.Unreadable && !f.ReadOnly {
				found.unreadable(dir)
			}
			for _, mark := range l.Marks {
				switch mark {
				case dotGit:
					found.workTrees = append(found.workTrees, dir)
				case headMark:
					found.looseDirs = append(found.looseDirs, dir)
				default:
					found.toolFiles(dir, mark)
				}
			}
		}
	}
	found.repositories()
	return found
}

// again repeats the survey of the same repositories, without walking the folders.
func (s *survey) again() *survey {
	found := newSurvey(s.folders)
	found.workTrees, found.looseDirs, found.index = s.workTrees, s.looseDirs, s.index
	found.repositories()
	return found
}

func (s *survey) repositories() {
	for _, f := range s.folders {
		s.enclosing(f.Source)
	}
	// The outermost come first, since a git folder is guarded if it lies in one that is.
	byDepth := func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) }
	for _, dir := range slices.SortedStableFunc(slices.Values(s.workTrees), byDepth) {
		s.workTree(dir, s.folders.CanWrite(dir) && !s.amongDependencies(dir))
	}
	for _, dir := range slices.SortedStableFunc(slices.Values(s.looseDirs), byDepth) {
		s.looseGitDir(dir)
	}
}

func (s *survey) notef(format string, args ...any) {
	if note := text.Clean(fmt.Sprintf(format, args...)); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *survey) protect(n need) {
	writable := s.folders.CanWrite(n.path)
	n.loose = n.loose || !writable
	if (writable || n.secret && s.folders.Contain(n.path)) && !s.folders.IsRoot(n.path) {
		s.needs = append(s.needs, n)
	}
}

func (s *survey) add(path string, it item) {
	if f, _ := s.folders.Find(path); f.ReadOnly {
		return
	}
	if len(s.items) >= maxItems {
		s.incomplete(s.folders[0].Source, fmt.Sprint(maxItems, " such files"))
	} else if _, ok := s.items[path]; !ok {
		s.items[path] = it
	}
}

// incomplete reports that a limit was reached, or a box could use the limit to hide a file.
func (s *survey) incomplete(dir, limit string) {
	s.items[dir+"/"] = item{What: "it holds more than " + limit + ", and not all were checked", Always: true}
}

// unreadable records a folder that cannot be listed. Git could still enter it,
// now or after a chmod.
func (s *survey) unreadable(dir string) {
	if listing.Foreign(dir) {
		return
	}
	var st unix.Stat_t
	_ = unix.Lstat(dir, &st)
	s.add(dir+"/", item{What: "it cannot be listed, so it could hide a repository", Sum: fmt.Sprint(st.Ctim.Nano())})
}

// watchFile records a file under the name by which the host finds it, with a digest of its resolved path and content.
func (s *survey) watchFile(path, what string) {
	target := resolve("/", path)
	if !s.folders.Contain(path) {
		path = target
	}
	if !s.folders.Contain(path) || !files.Exists(path) {
		return
	}
	s.add(path, item{What: what, Sum: fingerprint(target)})
}

func fingerprint(path string) string {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return digest(path)
	}
	data, err := readPlain(path)
	if err != nil {
		return digest(path, st.Mode, st.Size, st.Ino, st.Ctim.Nano())
	}
	return digest(path, st.Mode&0o111 != 0, sha256.Sum256(data))
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// watchTree records a file, or all files of a folder. It calls onLink with the real
// path of each file that is a link.
func (s *survey) watchTree(top, what string, onLink func(target string)) {
	todo := []string{top}
	for n := 0; n < len(todo); n++ {
		path := todo[n]
		target := resolve("/", path)
		if !s.folders.Contain(path) && !s.folders.Contain(target) && n > 0 {
			continue
		}
		// Links to folders are followed at the top alone, which rules out loops.
		if info, err := os.Lstat(path); !isDir(path) || n > 0 && err == nil && !info.IsDir() {
			s.watchFile(path, what)
			if onLink != nil && err == nil && info.Mode()&os.ModeSymlink != 0 {
				onLink(target)
			}
			continue
		}
		if s.folders.Contain(path) && !s.folders.Contain(target) {
			s.add(path, item{What: what, Sum: digest(target)})
			continue
		}
		names, complete := readNames(path, maxTree-len(todo))
		if !complete && s.folders.Contain(target) {
			s.incomplete(target, fmt.Sprint(maxTree, " files"))
		}
		for _, name := range names {
			// Git's examples never run under these names.
			if !strings.HasSuffix(name, ".sample") {
				todo = append(todo, filepath.Join(path, name))
			}
		}
	}
}
