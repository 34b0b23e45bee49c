package gitguard

import (
	"path/filepath"
	"strings"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// HostRuns returns a function that says why the host would run a file of the repository at
// root, or "". It takes a relative path, and the file need not exist yet.
func HostRuns(stateDir state.Store, root string) (func(file string) string, error) {
	s, err := openStore(stateDir, "host-runs")
	if err != nil {
		return nil, err
	}
	found := surveyFolders(mounts.Folders{{Source: root, Target: root}}, s.walks)
	runs := found.unmounted
	for _, n := range found.needs {
		if !n.loose {
			runs = append(runs, n.path)
		}
	}
	return func(file string) string {
		if what := watchedName(file); what != "" {
			return what
		}
		// What this repository's own settings name, such as a folder of hooks.
		file = filepath.Join(root, file)
		for _, path := range runs {
			if files.Nested(fold(path), fold(file)) {
				return "git runs commands from it"
			}
		}
		return found.items[file].What
	}, nil
}

// watchedName decides by the path alone. A file in place of a watched folder counts, since it may be a link.
func watchedName(file string) string {
	parts := strings.Split(fold(file), "/")
	for i, part := range parts {
		w, listed := watched[part]
		inside := "/" + strings.Join(parts[i+1:], "/")
		switch last := i == len(parts)-1; {
		case last && part == headMark:
			return "git may treat its folder as a repository, and run commands from the settings there"
		case last && strings.HasSuffix(part, workspaceSuffix):
			return runsCommands("VS Code")
		case last && listed:
			return runsCommands(w.tool)
		}
		for _, name := range w.files {
			name = filepath.Join("/", fold(name))
			if files.Nested(name, inside) {
				return runsCommands(w.tool)
			}
		}
	}
	return ""
}

func runsCommands(tool string) string { return tool + " runs commands from it" }
