package allow

import (
	"slices"

	"boxbuild/internal/box/workspace"
	"boxbuild/internal/files"
	"boxbuild/internal/project/root"
)

// A Scope says whose boxes are meant: a project's, or outside any project a workspace's.
type Scope struct {
	// Dir is the project's root, or else the workspace.
	Dir       string
	inProject bool
}

// ScopeOf takes a folder as a run's workspace is given, with "" for the current one.
func ScopeOf(dir string) (Scope, error) {
	dir, err := workspace.Find(dir)
	if err != nil {
		return Scope{}, err
	}
	if project, _ := root.Find(dir); project.Dir != "" {
		return Scope{project.Dir, true}, nil
	}
	return Scope{Dir: dir}, nil
}

// HasRun takes a run's workspace. A run of a project inside this one, or around it, is not this one's.
func (s Scope) HasRun(folder string) bool {
	if !s.inProject {
		return folder != "" && files.Within(folder, s.Dir)
	}
	if !files.Within(s.Dir, folder) {
		return false
	}
	project, _ := root.Find(folder)
	return project.Dir == s.Dir
}

// HasSandbox takes a sandbox's repositories, and the root of the project that it was made from.
func (s Scope) HasSandbox(repos []string, project string) bool {
	return project == s.Dir || slices.ContainsFunc(repos, func(repo string) bool { return files.Within(repo, s.Dir) || s.HasRun(repo) })
}
