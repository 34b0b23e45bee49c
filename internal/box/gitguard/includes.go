package gitguard

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"boxbuild/internal/files"
)

const (
	// maxConfigFiles and maxSettings bound one configuration with all that it includes.
	maxConfigFiles = 100
	maxSettings    = 50_000
)

// hostConfig reads the files that apply to every repository. They may name
// hooks by a relative path, or lie in the workspace, as dotfiles do.
func (s *survey) hostConfig() config {
	home := os.Getenv("HOME")
	var all config
	for _, file := range append(systemFiles(), os.Getenv("GIT_CONFIG_SYSTEM"),
		filepath.Join(userConfigDir(), "config"), filepath.Join(home, ".gitconfig"), os.Getenv("GIT_CONFIG_GLOBAL"),
	) {
		if filepath.IsAbs(file) {
			all = append(all, s.readConfig(file, true, false)...)
		}
	}
	for _, setting := range all {
		// These need no repository in the workspace to take effect.
		if filepath.IsAbs(expandHome(cmp.Or(setting.credentialFile(), setting.value))) {
			s.followSettings(config{setting}, "/", true)
		}
	}
	return all
}

// readConfig records a configuration file and everything that it includes, whatever the condition, and
// returns their settings. create means that git would read the file if it existed.
func (s *survey) readConfig(top string, guard, create bool) config {
	var all config
	todo := []string{top}
	for n := 0; n < len(todo); n++ {
		file := todo[n]
		target := resolve("/", file)
		if guard {
			s.protectUntracked(need{path: target, create: create || n > 0})
		}
		data, err := readPlain(file)
		if files.Absent(err) {
			continue
		}
		var own config
		if err == nil {
			var commented bool
			own, commented, err = parseCommented(data)
			s.concealConfig(target, own, commented || err != nil, guard)
		} else if info, _ := os.Stat(target); info != nil && info.Size() > maxRead {
			s.concealConfig(target, nil, true, guard)
		}
		if len(all)+len(own) > maxSettings {
			own, err = nil, errConfig
		}
		s.parsed[file] = own
		for _, setting := range own {
			if !setting.includes() {
				continue
			}
			if len(todo) == maxConfigFiles {
				err = errConfig
				break
			}
			todo = append(todo, included(file, setting.value))
		}
		if err != nil {
			s.watchFile(file, "git reads it as configuration, and it could not be checked")
		} else {
			s.watchConfig(file, target, own)
		}
		all = append(all, own...)
	}
	return all
}

func (s setting) includes() bool {
	pattern := s.pattern()
	return (pattern == "include.path" || pattern == "includeif.*.path") && s.value != ""
}

// included returns the path that an include in the file by refers to. Git resolves it against
// the name that it opened, so for a symlink the link's own folder counts.
func included(by, value string) string {
	dir, name := filepath.Split(expandHome(value))
	return filepath.Join(resolve(resolve("/", filepath.Dir(by)), dir), name)
}

// watchConfig records a digest for each key, so that a report can name the
// keys that changed, and no value, which may be a token, is stored or shown.
func (s *survey) watchConfig(file, target string, c config) {
	it := item{What: "git configuration", Routine: true, Keys: map[string]string{}}
	if !s.folders.Contain(file) {
		file = target
	} else if !s.folders.Contain(target) {
		// The host's own settings need no report, but it must be reported that git now reads them from here.
		s.add(file, item{What: "it makes git read " + target, Sum: digest(target)})
		return
	}
	for _, setting := range c {
		if !setting.inert() {
			key := setting.key
			// A subsection can be an address with a password in it.
			if _, subsection, _ := setting.split(); strings.Contains(subsection, "@") {
				key = setting.pattern()
			}
			it.Keys[key] = digest(it.Keys[key], setting.key, setting.value)
			it.Routine = it.Routine && setting.routine()
		}
	}
	if s.folders.Contain(file) {
		s.add(file, it)
	}
}

// expandHome reads "~/x" and "~user/x" as git does.
func expandHome(path string) string {
	name, rest, _ := strings.Cut(path, "/")
	if name == "~" {
		return os.Getenv("HOME") + "/" + rest
	}
	if login, ok := strings.CutPrefix(name, "~"); ok {
		if u, err := user.Lookup(login); err == nil {
			return u.HomeDir + "/" + rest
		}
	}
	return path
}
