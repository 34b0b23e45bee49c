package gitguard

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// addHooks makes the box's git either run the hooks that the host's git would run, or
// fail. By itself, git silently skips a hook that it cannot find.
func (v *view) addHooks(r guardedRepository, defaults, overrides string) {
	value, file := v.effective(r, usersFiles()...).get("core.hookspath"), defaults
	own := v.effective(r, filepath.Join(r.common, "config"))
	if r.config.enabled("extensions.worktreeconfig") {
		own = append(own, v.effective(r, filepath.Join(r.gitDir, "config.worktree"))...)
	}
	if slices.ContainsFunc(own, func(s setting) bool { return s.key == "core.hookspath" }) {
		value, file = own.get("core.hookspath"), overrides
		if value == "" {
			return
		}
	}
	inBox := v.hooksPathInBox(r, value)
	// A condition on the git folder evaluates differently in the box.
	if inBox != "" && (file == defaults || inBox != r.config.get("core.hookspath") || len(own) != len(r.config)) {
		v.set(file, "core.hookspath", inBox)
	} else if inBox == "" && v.folderHooks {
		v.set(file, "core.hookspath", v.folders.InBox(filepath.Join(r.common, "hooks")))
	}
}

// addFolderHooks is for the repositories that the box makes in its folders.
func (v *view) addFolderHooks(f mounts.Mount) {
	r := guardedRepository{repository: repository{gitDir: filepath.Join(f.Source, dotGit), workTree: f.Source}}
	value := v.effective(r, usersFiles()...).get("core.hookspath")
	if value == "" {
		return
	}
	if filepath.IsAbs(expandHome(value)) {
		value = v.hooksPathInBox(r, value)
	}
	file := "folder-" + digest(f.Source)
	v.folderHooks = true
	v.set(file, "core.hookspath", value)
	v.set("defaults", "includeif.gitdir:"+globEscaper.Replace(f.Target)+"/.path", contract.GitView+"/"+file)
}

// hooksPathInBox returns the box's core.hooksPath for the host's, where "" is git's default.
func (v *view) hooksPathInBox(r guardedRepository, value string) string {
	// named is the folder as the box's git would reach it.
	named := filepath.Join(r.common, "hooks")
	if value != "" {
		named = expandHome(value)
		if !filepath.IsAbs(named) {
			named = filepath.Join(cmp.Or(r.workTree, r.gitDir), named)
		}
	}
	dir := resolve("/", named)
	present := slices.DeleteFunc(slices.Clone(hookNames), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0
	})
	finds := func(dir string) bool {
		return !slices.ContainsFunc(present, func(name string) bool { return !v.boxFinds(filepath.Join(dir, name)) })
	}
	switch {
	case !filepath.IsAbs(expandHome(value)) && finds(named):
		return value
	case v.folders.Contain(dir) && finds(dir):
		return v.folders.InBox(dir)
	case len(present) == 0:
		return os.DevNull
	}
	return v.stubHooks(dir, present)
}

// boxFinds reports whether a path leads to the same file in the box: no link on
// the way is absolute or leaves the folder, and nothing there is replaced.
func (v *view) boxFinds(file string) bool {
	target := resolve("/", file)
	return v.shows(target) && !v.isPrivate(target) && inside(v.folders, file, func(root *os.Root, name string) error {
		_, err := root.Stat(name)
		return err
	}) == nil
}

func (v *view) isPrivate(file string) bool {
	return slices.ContainsFunc(v.private, func(dir string) bool { return files.Within(dir, file) })
}

func (v *view) shows(file string) bool {
	return v.folders.Contain(file) && !slices.Contains(v.hidden, file)
}

// stubHooks adds a folder of hooks to the view. Each stub runs the real hook if the box can see
// it, and fails otherwise. No hook is copied, since it may hold a token.
func (v *view) stubHooks(dir string, hooks []string) string {
	names, _ := readNames(dir, maxTree)
	scripts, links := map[string]string{}, map[string]string{}
	for _, name := range names {
		file, isHook := filepath.Join(dir, name), slices.Contains(hooks, name)
		switch target := resolve("/", file); {
		case isHook && !v.shows(target):
			v.advise("git commands that run the hooks in %s fail in the box, which does not see them; %s", filepath.Dir(target), mountAdvice(target))
			why := fmt.Sprintf("boxbuild: the %s hook cannot run, since the box does not see %s; %s", name, target, mountAdvice(target))
			// 126 is the shell's exit code for a command that cannot be run.
			scripts[name] = "echo " + text.ShellQuote(text.Clean(why)) + " >&2\nexit 126"
		case isHook && v.boxFinds(file):
			scripts[name] = "exec " + text.ShellQuote(v.folders.InBox(file)) + ` "$@"`
		case isHook && v.isPrivate(target):
			// The box has its own files there, and git skips a dangling link.
			scripts[name] = "exec " + text.ShellQuote(v.folders.InBox(target)) + ` "$@"`
		case v.shows(target):
			// A link keeps the name by which a script is called, and the files next to it.
			links[name] = v.folders.InBox(target)
		}
	}
	// A folder's content never changes, so a running box never sees a partial update.
	folder := "hooks-" + digest(scripts, links)
	for name, script := range scripts {
		v.content[path.Join(folder, name)] = "#!/bin/sh\n" + script + "\n"
	}
	for name, target := range links {
		v.links[path.Join(folder, name)] = target
	}
	return contract.GitView + "/" + folder
}

func mountAdvice(hook string) string {
	dir := filepath.Dir(hook)
	if home := resolve("/", os.Getenv("HOME")); home != "/" && files.Below(home, dir) {
		dir = "~" + dir[len(home):]
	}
	return fmt.Sprintf("add mounts = [%q] to [run] in boxbuild.toml, or use git on the host", dir+":/hooks:ro")
}
