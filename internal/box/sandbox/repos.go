package sandbox

import (
	"path"
	"slices"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

func resolveRepos(given []Repo) ([]Repo, error) {
	if len(given) > maxRepos {
		return nil, fault.Invalid("%d repositories are over the limit of %d; mount the folder that holds them", len(given), maxRepos)
	}
	repos := []Repo{}
	for _, repo := range given {
		switch {
		case !container.PlainName().MatchString(repo.Name):
			return nil, fault.Invalid("%.140q cannot name a repository's folder under /workspace: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", repo.Name)
		case slices.ContainsFunc(repos, func(r Repo) bool { return r.Name == repo.Name }):
			return nil, fault.Invalid("two repositories are named %s; give each its own name", repo.Name)
		case repo.Path == "":
			return nil, fault.Invalid("the repository %s has no path; write %s", repo.Name, fault.Field("CreateOptions.Repos").Is(repo.Name+"=PATH"))
		}
		source, err := workspace.Resolve(repo.Path)
		if err != nil {
			return nil, fault.Invalid("repository %s: %w", repo.Name, err)
		}
		// The inner repository's guards would not cover its path inside the outer one's mount.
		for _, other := range repos {
			if files.Nested(other.Path, source) {
				return nil, fault.Invalid("the repositories %s (%s) and %s (%s) overlap; mount only the outer one", other.Name, other.Path, repo.Name, source)
			}
		}
		repos = append(repos, Repo{Name: repo.Name, Path: source})
	}
	return repos, nil
}

// repoFolders returns where the box sees each repository, or its clone.
func (box *Sandbox) repoFolders() (folders mounts.Folders) {
	for _, repo := range box.Repos {
		folders = append(folders, mounts.Mount{Source: repo.Path, Target: path.Join(contract.Workspace, repo.Name)})
	}
	return folders
}

// folders are the repositories that are mounted from the host.
func (box *Sandbox) folders() mounts.Folders {
	if box.Clone {
		return nil
	}
	return box.repoFolders()
}
