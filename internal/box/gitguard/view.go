package gitguard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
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
// It keeps ordinary work from doing harm. The mounts are what stops a box that means harm.
type view struct {
	*survey
	hidden  []string
	content map[string]string
	// advice is said once for a workspace.
	advice []string
}

func newView(found *survey, opts Options) *view {
	v := &view{survey: found, content: map[string]string{"overrides": "", "files": ""}}
	for _, file := range opts.Hidden {
		if !strings.ContainsAny(file, "\t\n") && !isDir(file) {
			v.hidden = append(v.hidden, file)
			v.listHidden(file)
		}
	}
	v.addDefaults()
	for _, r := range found.guarded {
		v.addOverrides(r)
		if !opts.Writable {
			v.listConfig(filepath.Join(r.common, "config"))
			if r.config.enabled("extensions.worktreeconfig") {
				v.listConfig(filepath.Join(r.gitDir, "config.worktree"))
			}
		}
	}
	return v
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// set adds a setting to one of the view's configuration files.
func (v *view) set(file, key, value string) {
	section, subsection, name := setting{key: key}.split()
	if subsection != "" {
		section += ` "` + quoter.Replace(subsection) + `"`
	}
	v.content[file] += fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name, quoter.Replace(value))
}

func (v *view) listConfig(file string) {
	line := fmt.Sprintf("config\t%s\t%s\n", digest(file), v.folders.inBox(file))
	if v.folders.hold(file) && !strings.ContainsAny(file, "\t\n") && !strings.Contains(v.content["files"], line) {
		v.content["files"] += line
	}
}

func (v *view) listHidden(file string) {
	r := v.repositoryOf(file)
	v.content["files"] += fmt.Sprintf("hidden\t%s\t%s\t%s\t%s/index\n", digest(file), v.folders.inBox(file), v.folders.inBox(r.workTree), v.folders.inBox(r.gitDir))
}

// repositoryOf returns the innermost repository that holds a file, or else the
// one that `git init` would make.
func (v *view) repositoryOf(file string) repository {
	f, _ := v.folders.find(file)
	best := repository{workTree: f.Host, gitDir: filepath.Join(f.Host, dotGit)}
	for _, r := range v.guarded {
		if r.workTree != "" && files.Within(r.workTree, file) && files.Within(best.workTree, r.workTree) {
			best = r.repository
		}
	}
	return best
}

func (v *view) addDefaults() {
	const file = "defaults"
	// An upstream lasts only as long as the box, so a push must do without one.
	v.set(file, "push.default", "current")
	if value := v.host.get("core.autocrlf"); value != "" {
		v.set(file, "core.autocrlf", value)
	}
	for _, kind := range patternFiles {
		v.setPatterns(file, kind, v.globalPatterns(kind))
	}
	// The host's commands are not passed on: they may hold a password.
	for _, name := range v.host.filters() {
		for _, key := range []string{"filter." + name + ".clean", "filter." + name + ".smudge"} {
			command := contract.GitHelpers + "/refuse-filter %f"
			if cmp.Or(v.host.get("filter."+name+".process"), v.host.get(key), "cat") == "cat" {
				command = "cat"
			}
			v.set(file, key, command)
		}
		v.set(file, "filter."+name+".required", "true")
	}
	v.set(file, "filter.lfs.clean", contract.GitHelpers+"/lfs_filter.py clean %f")
	v.set(file, "filter.lfs.smudge", contract.GitHelpers+"/lfs_filter.py smudge %f")
	v.set(file, "filter.lfs.required", "true")

	// The rest is for a git that is started without /usr/local/bin/git.
	v.set(file, "filter."+hiddenFilter+".clean", contract.GitHelpers+"/hidden-filter %f")
	v.set(file, "filter."+hiddenFilter+".smudge", "cat")
	v.set(file, "filter."+hiddenFilter+".required", "true")
	v.set(file, "include.path", contract.GitView+"/overrides")
}

var signingKeys = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

func (v *view) addOverrides(r guardedRepository) {
	file := "overrides-" + digest(r.gitDir)
	all := slices.Concat(v.host, r.config)
	for _, key := range signingKeys {
		if all.enabled(key) {
			v.set(file, key, "false")
			v.advise("commits and tags made in the box are not signed, since your key stays on the host; to sign commits there: git rebase --force-rebase --gpg-sign BASE")
		}
	}
	// Git goes on with the raw file when a filter fails, unless it is required.
	// It then needs a command for each direction.
	for _, name := range r.config.filters() {
		v.set(file, "filter."+name+".required", "true")
		for _, key := range []string{"filter." + name + ".clean", "filter." + name + ".smudge"} {
			if all.get(key) == "" {
				v.set(file, key, "cat")
			}
		}
	}
	base := cmp.Or(r.workTree, r.gitDir)
	for _, kind := range patternFiles {
		value := r.config.get(kind.key)
		// The box's git finds by itself a file that lies beside the repository.
		beside := !filepath.IsAbs(expandHome(value)) && v.folders.hold(resolve(base, value))
		if value != "" && (!beside || kind.names(value)) {
			v.setPatterns(file, kind, v.readPatterns(kind, base, value, false))
		}
	}
	if value := all.get("core.hookspath"); value != "" {
		if dir := resolve(base, expandHome(value)); !v.folders.hold(dir) && isDir(dir) {
			v.advise("git's hooks do not run in the box, which does not see %s", dir)
		} else if v.folders.hold(dir) && (filepath.IsAbs(expandHome(value)) || r.config.get("core.hookspath") == "") {
			v.set(file, "core.hookspath", v.folders.inBox(dir))
		}
	}
	if v.content[file] != "" {
		// The second pattern is for the worktrees that the box adds.
		gitDir := globEscaper.Replace(v.folders.inBox(r.gitDir))
		for _, pattern := range []string{gitDir, gitDir + "/worktrees/"} {
			v.set("overrides", "includeif.gitdir:"+pattern+".path", contract.GitView+"/"+file)
		}
	}
}

// filters names the content filters that have a command.
func (c config) filters() []string {
	names := map[string]bool{}
	for _, s := range c {
		if _, name, _ := s.split(); s.value != "" && slices.Contains([]string{"filter.*.clean", "filter.*.smudge", "filter.*.process"}, s.pattern()) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (v *view) advise(format string, args ...any) {
	v.advice = append(v.advice, fmt.Sprintf(format, args...))
}

// write sets the modes itself, since the box may be another user.
func (v *view) write(dir string) error {
	err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o755))
	for name, content := range v.content {
		file := filepath.Join(dir, name)
		err = cmp.Or(err, os.WriteFile(file, []byte(content), 0o644), os.Chmod(file, 0o644))
	}
	return err
}
