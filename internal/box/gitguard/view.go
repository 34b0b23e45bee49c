package gitguard

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
)

// view is a folder, read-only in the box, that tells the box's git how to treat
// the host's repositories as the host's git does:
//
//	defaults   is included by the box's global configuration
//	overrides  outranks each repository's configuration
//	files      lists the files of which git gets the box's own copy
//
// These three refer to the other files. A sandbox keeps the image that it was made
// with, so their formats must not change.
//
// The view prevents accidents. The mounts are what stops a malicious box.
type view struct {
	*survey
	hidden []string
	// private holds the folders that volumes replace.
	private []string
	// masked holds the files whose real content the box does not see, and which its git must not add.
	masked []string
	// folderHooks is set if a repository gets a core.hooksPath just from its location.
	folderHooks bool

	// global holds the user's own patterns, by their setting.
	global map[string]string

	// content and links are by their paths in the view.
	content, links map[string]string
	// mounted has the view's folders, by where the box sees them.
	mounted map[string]string
	// advice is shown once for each workspace.
	advice []string
}

func newView(found *survey, opts Options) *view {
	v := &view{
		survey: found, private: opts.Private,
		content: map[string]string{"overrides": "", "files": ""}, links: map[string]string{}, global: map[string]string{},
		mounted: map[string]string{contract.GitView: "."},
	}
	for _, file := range opts.Hidden {
		if !isDir(file) {
			v.hidden = append(v.hidden, file)
			v.listHidden(file)
		}
	}
	v.masked = slices.Clone(v.hidden)
	for _, n := range found.needs {
		if !opts.Writable && !strings.Contains(n.path, "/"+dotGit+"/") && (n.secret || n.create && !n.dir && isEmpty(n.path)) {
			v.masked = append(v.masked, n.path)
		}
	}
	v.addDefaults()
	v.addMirrors()
	for _, f := range found.folders {
		v.addFolderHooks(f)
	}
	for _, r := range found.guarded {
		v.addRepository(r)
		if !opts.Writable {
			v.listConfig(filepath.Join(r.common, "config"))
			if r.config.enabled("extensions.worktreeconfig") {
				v.listConfig(filepath.Join(r.gitDir, "config.worktree"))
			}
		}
	}
	// For a git that is started without /usr/local/bin/git.
	v.set("defaults", "include.path", contract.GitView+"/overrides")
	return v
}

// isEmpty is true of a placeholder, also before it is made.
func isEmpty(file string) bool {
	info, err := os.Stat(file)
	return err != nil || info.Size() == 0
}

// set adds a setting to one of the view's configuration files.
func (v *view) set(file, key, value string) { v.content[file] += config{{key, value}}.String() }

func (v *view) listConfig(file string) {
	line := fmt.Sprintf("config\t%s\t%s\n", digest(file), v.folders.InBox(file))
	if v.folders.Contain(file) && !strings.ContainsAny(file, "\t\n") && !strings.Contains(v.content["files"], line) {
		v.content["files"] += line
	}
}

func (v *view) listHidden(file string) {
	if strings.ContainsAny(file, "\t\n") {
		return
	}
	r := v.repositoryOf(file)
	v.content["files"] += fmt.Sprintf("hidden\t%s\t%s\t%s\t%s/index\n", digest(file), v.folders.InBox(file), v.folders.InBox(r.workTree), v.folders.InBox(r.gitDir))
}

// repositoryOf returns the innermost repository that holds a file, or else the
// one that `git init` would make.
func (v *view) repositoryOf(file string) repository {
	f, _ := v.folders.Find(file)
	best := repository{workTree: f.Source, gitDir: filepath.Join(f.Source, dotGit)}
	for _, r := range v.guarded {
		if r.workTree != "" && files.Within(r.workTree, file) && files.Within(best.workTree, r.workTree) {
			best = r.repository
		}
	}
	return best
}

func (v *view) addDefaults() {
	const file = "defaults"
	// An upstream setting lasts only as long as the box, so a push must work without one.
	v.set(file, "push.default", "current")
	if value := v.host.get("core.autocrlf"); value != "" {
		v.set(file, "core.autocrlf", value)
	}
	for _, kind := range patternFiles {
		v.global[kind.key] = v.globalPatterns(kind)
		v.setPatterns(file, kind, v.global[kind.key], "")
	}
	// The host's commands are not passed on: they may hold a password.
	var filters config
	host := v.host.values()
	for _, name := range v.host.filters() {
		for _, key := range []string{"filter." + name + ".clean", "filter." + name + ".smudge"} {
			command := contract.GitHelpers + "/refuse-filter %f"
			if cmp.Or(host["filter."+name+".process"], host[key], "cat") == "cat" {
				command = "cat"
			}
			filters = append(filters, setting{key, command})
		}
		filters = append(filters, setting{"filter." + name + ".required", "true"})
	}
	v.content[file] += filters.String()
	v.set(file, "filter.lfs.clean", contract.GitHelpers+"/lfs_filter.py clean %f")
	v.set(file, "filter.lfs.smudge", contract.GitHelpers+"/lfs_filter.py smudge %f")
	v.set(file, "filter.lfs.required", "true")

	// For a git that is started without /usr/local/bin/git, and so finds hidden files empty.
	v.set(file, "filter."+hiddenFilter+".clean", contract.GitHelpers+"/hidden-filter %f")
	v.set(file, "filter."+hiddenFilter+".smudge", "cat")
	v.set(file, "filter."+hiddenFilter+".required", "true")
}

var signingKeys = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

// addRepository gives a repository its own defaults and overrides.
func (v *view) addRepository(r guardedRepository) {
	name := digest(r.gitDir)
	v.addOverrides(r, "overrides-"+name)
	v.addHooks(r, "defaults-"+name, "overrides-"+name)
	// A file of another repository may have the name of one that is hidden here.
	if slices.ContainsFunc(v.masked, func(file string) bool { return v.repositoryOf(file).gitDir != r.gitDir }) {
		for _, kind := range patternFiles {
			v.setPatterns("defaults-"+name, kind, v.global[kind.key]+"\n", r.gitDir)
		}
	}
	gitDir := globEscaper.Replace(v.folders.InBox(r.gitDir))
	for _, file := range []string{"defaults", "overrides"} {
		if v.content[file+"-"+name] == "" {
			continue
		}
		// The second pattern is for the worktrees that the box adds.
		for _, pattern := range []string{gitDir, gitDir + "/worktrees/"} {
			v.set(file, "includeif.gitdir:"+pattern+".path", contract.GitView+"/"+file+"-"+name)
		}
	}
}

func (v *view) addOverrides(r guardedRepository, file string) {
	all := slices.Concat(v.host, r.config)
	for _, key := range signingKeys {
		if all.enabled(key) {
			v.set(file, key, "false")
			v.advise("commits and tags made in the box are not signed, since your key stays on the host; to sign commits there: git rebase --force-rebase --gpg-sign BASE")
		}
	}
	// Git uses the unfiltered file when a filter fails, unless it is required.
	// It then needs a command for each direction.
	var filters config
	values := all.values()
	for _, name := range r.config.filters() {
		filters = append(filters, setting{"filter." + name + ".required", "true"})
		for _, key := range []string{"filter." + name + ".clean", "filter." + name + ".smudge"} {
			if values[key] == "" {
				filters = append(filters, setting{key, "cat"})
			}
		}
	}
	if len(filters) > 0 {
		v.content[file] += filters.String()
	}
	base := cmp.Or(r.workTree, r.gitDir)
	for _, kind := range patternFiles {
		value := r.config.get(kind.key)
		// The box's git needs no help to find a file in the mounted folders.
		beside := !filepath.IsAbs(expandHome(value)) && v.folders.Contain(resolve(base, value))
		if value != "" && (!beside || kind.names(value)) {
			v.setPatterns(file, kind, v.readPatterns(kind, base, value, false), r.gitDir)
		}
	}
}

// filters names the content filters that have a command.
func (c config) filters() []string {
	names := map[string]bool{}
	for _, s := range c {
		if s.value != "" && slices.Contains([]string{"filter.*.clean", "filter.*.smudge", "filter.*.process"}, s.pattern()) {
			_, name, _ := s.split()
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (v *view) advise(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(v.advice, line) {
		v.advice = append(v.advice, line)
	}
}

// write may be called while the box runs. So each file is replaced atomically, and only after the files
// that it refers to. It sets the modes itself, since the box may be another user.
func (v *view) write(dir string) error {
	folder := func(file string) error {
		err := os.MkdirAll(filepath.Dir(file), 0o700)
		for ; err == nil && file != dir; file = filepath.Dir(file) {
			err = os.Chmod(filepath.Dir(file), 0o755)
		}
		return err
	}
	for name, target := range v.links {
		if file := filepath.Join(dir, name); !files.Exists(file) {
			if err := cmp.Or(folder(file), os.Symlink(target, file)); err != nil {
				return err
			}
		}
	}
	// A file always has a longer name than the files that refer to it.
	for _, name := range slices.SortedFunc(maps.Keys(v.content), func(a, b string) int { return len(b) - len(a) }) {
		file, content := filepath.Join(dir, name), []byte(v.content[name])
		old, err := os.ReadFile(file)
		if err == nil && bytes.Equal(old, content) {
			continue
		}
		mode := fs.FileMode(0o644)
		if path.Dir(name) != "." {
			mode = 0o755
		}
		// Not files.Write: its fsync would slow each start, and the view is regenerated anyway.
		temp := file + ".new"
		if err := cmp.Or(folder(file), os.WriteFile(temp, content, mode), os.Chmod(temp, mode)); err != nil {
			return err
		}
		if err := os.Rename(temp, file); err != nil {
			return err
		}
	}
	return nil
}
