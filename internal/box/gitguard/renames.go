package gitguard

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// renameRecord is what `git branch -m` adds to a branch's reflog, which moves with the branch.
var renameRecord = text.Regexp(`> (\d+) [+-]\d{4}\tBranch: renamed refs/heads/(\S+) to refs/heads/(\S+)\n`)

// followRenames gives each branch that was renamed since a time the settings of its old name. The box's git
// has moved them only in its copy of the configuration. No value comes from the box.
func (s *survey) followRenames(since int64) error {
	var done []string
	for _, r := range s.guarded {
		if slices.Contains(done, r.common) {
			continue
		}
		done = append(done, r.common)
		file := filepath.Join(r.common, "config")
		if added := renamedSettings(s.parsed[file], filepath.Join(r.common, "logs/refs/heads"), since); len(added) > 0 {
			if err := s.addSettings(resolve("/", file), added); err != nil {
				_, branch, _ := added[0].split()
				return fmt.Errorf("the renamed branch %s has no upstream; set one with 'git branch -u': %w", text.Clean(branch), err)
			}
		}
	}
	return nil
}

// renamedSettings leaves the old names their settings, since `undo` brings those branches back.
func renamedSettings(own config, logs string, since int64) (added config) {
	settings, anyGone := map[string]config{}, false
	for _, s := range own {
		if section, branch, _ := s.split(); section == "branch" && branch != "" {
			settings[branch] = append(settings[branch], s)
		}
	}
	for branch := range settings {
		anyGone = anyGone || !isFile(filepath.Join(logs, branch))
	}
	if !anyGone {
		return nil
	}
	_ = filepath.WalkDir(logs, func(file string, entry fs.DirEntry, err error) error {
		branch := strings.TrimPrefix(file, logs+"/")
		if err != nil || !entry.Type().IsRegular() || settings[branch] != nil {
			return nil
		} else if info, err := entry.Info(); err != nil || info.ModTime().Unix() < since {
			return nil
		}
		log, _ := readPlain(file)
		name := branch
		for _, m := range slices.Backward(renameRecord().FindAllStringSubmatch(string(log), -1)) {
			if at, _ := strconv.ParseInt(m[1], 10, 64); at >= since && m[3] == name && settings[name] == nil {
				name = m[2]
			}
		}
		// A branch that has taken the old name may have settings of its own by now.
		if !isFile(filepath.Join(logs, name)) {
			for _, s := range settings[name] {
				_, _, key := s.split()
				added = append(added, setting{"branch." + branch + "." + key, s.value})
			}
		}
		return nil
	})
	return added
}

func isFile(p string) bool { return files.Exists(p) && !isDir(p) }

// addSettings appends to a configuration under git's own lock.
func (s *survey) addSettings(file string, added config) error {
	return inside(s.folders, file, func(root *os.Root, name string) error {
		if err := writeNew(root, name+".lock", 0o644, ""); err != nil {
			return err
		}
		defer func() { _ = root.Remove(name + ".lock") }()
		was, readErr := readInside(s.folders, file)
		info, err := root.Lstat(name)
		if err := cmp.Or(readErr, err); err != nil {
			return err
		}
		// The empty line ends a value that the last one continues.
		content := string(was) + "\n" + added.String()
		before, _ := parseConfig(was)
		if after, err := parseConfig([]byte(content)); err != nil || !slices.Equal(after, append(before, added...)) {
			return errConfig
		}
		return place(root, name, info.Mode().Perm(), content)
	})
}
