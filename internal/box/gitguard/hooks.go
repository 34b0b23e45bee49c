package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

const hookWhat = "git runs it as a hook"

// huskyGenerated is the folder, beside a project's scripts, that each `npm install` regenerates.
const huskyGenerated = "_"

func (s *survey) hooks(dir string, guard bool) {
	if guard {
		s.protectUntracked(need{path: resolve("/", dir), dir: true, create: true})
	}
	s.watchHooks(dir, guard)
}

func (s *survey) watchHooks(dir string, guard bool) {
	s.watchTree(dir, hookWhat, func(script string) {
		if guard {
			s.protectUntracked(need{path: script, dir: isDir(script)})
		}
	})
}

// protectUntracked protects a path that git runs or reads settings from, and may also check out. A mount on a
// tracked file would make a checkout fail halfway, so changes to such a file are only reported.
func (s *survey) protectUntracked(n need) {
	if !s.folders.Contain(n.path) {
		return
	}
	if !s.index.Tracks(n.path) && !s.index.TracksBelow(n.path) {
		s.protect(n)
		return
	}
	s.unmounted = append(s.unmounted, n.path)
	names, _ := readNames(n.path, maxTree)
	for _, name := range names {
		path := filepath.Join(n.path, name)
		// A link cannot be mounted, and its target is protected separately.
		if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink == 0 && name != huskyGenerated && !files.Exists(filepath.Join(n.path, dotGit)) {
			s.protectUntracked(need{path: path, dir: info.IsDir()})
		}
	}
}

// hooksPath surveys the folder that core.hooksPath names from the folder base.
func (s *survey) hooksPath(dir, base string, guard bool) {
	if files.Within(dir, base) || s.folders.IsRoot(dir) {
		// A whole work tree cannot be read-only, and is not all hooks.
		for _, name := range hookNames {
			s.watchFile(filepath.Join(dir, name), hookWhat)
		}
		if guard && s.folders.Contain(dir) {
			s.notef("core.hooksPath is all of %s, so a planted hook is not blocked there, only reported when the box ends", dir)
		}
		return
	}
	// Husky's hooks only start the scripts beside their folder.
	outer := filepath.Dir(dir)
	if filepath.Base(dir) != huskyGenerated || outer == base || s.folders.IsRoot(outer) {
		s.hooks(dir, guard)
		return
	}
	if names, _ := readNames(outer, 2); guard && slices.Equal(names, []string{huskyGenerated}) && !s.index.TracksBelow(outer) {
		// The scripts are on another branch, and a checkout must be able to bring them.
		s.unmounted = append(s.unmounted, outer)
		s.protect(need{path: dir, dir: true})
		s.watchHooks(outer, guard)
		return
	}
	s.hooks(outer, guard)
}

// hookNames are the hooks in githooks(5) that plain git runs.
var hookNames = strings.Fields(`
	applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
	post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate
	fsmonitor-watchman post-index-change`)

// followSettings surveys what a configuration refers to, from the folder base.
func (s *survey) followSettings(c config, base string, guard bool) {
	for _, setting := range c {
		switch path := expandHome(setting.value); setting.pattern() {
		case "core.hookspath":
			if path != "" {
				s.hooksPath(resolve(base, path), base, guard)
			}
		case "init.templatedir":
			s.hooks(resolve(base, path+"/hooks"), guard)
		case "remote.*.url", "remote.*.pushurl":
			// A push to a folder runs that repository's hooks on this machine.
			if dir := resolve(base, strings.TrimPrefix(path, "file://")); guard && s.folders.Contain(dir) && files.Exists(filepath.Join(dir, "HEAD")) {
				s.repository(repository{gitDir: dir}, true)
			}
		}
		for _, word := range setting.words() {
			script := resolve(base, expandHome(word))
			if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
				s.watchFile(script, "git runs it for "+setting.key)
				if guard && !s.amongDependencies(script) {
					s.protectUntracked(need{path: script})
				}
			}
		}
		if name := setting.credentialFile(); name != "" {
			file := resolve(base, expandHome(name))
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				s.conceal(file, "\n", false)
			}
		}
	}
}

// pendingRebase records the commands that `git rebase --continue` would run.
func (s *survey) pendingRebase(gitDir string) {
	const what = "`git rebase --continue` runs commands from it"
	todo := filepath.Join(gitDir, "rebase-merge", "git-rebase-todo")
	data, err := readPlain(todo)
	runs := err != nil && !files.Absent(err)
	for line := range strings.Lines(string(data)) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			runs = true
		}
	}
	if runs {
		s.watchFile(todo, what)
	}
	// A strategy is a program's name, and with a slash in it a path.
	strategy := filepath.Join(gitDir, "rebase-merge", "strategy")
	if name, err := readPointer(strategy); strings.Contains(name, "/") || err != nil && !files.Absent(err) {
		s.watchFile(strategy, what)
	}
}
