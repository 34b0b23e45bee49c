package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/files"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/secret"
)

// maxProjects bounds the records that a box can cause by planting files.
const maxProjects = 1000

// For returns the rules of each project that one of these real folders holds or is part of,
// except the one whose file is at the real path skip.
func For(walks listing.Source, folders []string, skip string) (all []Rules, err error) {
	paths, err := find(walks, folders)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if path == skip {
			continue
		}
		r, err := read(path)
		if err != nil {
			return nil, err
		} else if r.File != "" {
			all = append(all, r)
		}
	}
	return all, nil
}

func find(walks listing.Source, folders []string) (paths []string, err error) {
	known, err := trust.Known()
	if err != nil {
		return nil, err
	}
	// A box may have deleted or moved these, or made their folders inaccessible.
	for _, path := range known {
		record, err := trust.For(path)
		if err == nil && filepath.Base(path) == root.FileName && files.Overlap(folders, append(record.LostIn(), filepath.Dir(path))) {
			paths = append(paths, path)
		}
	}
	for _, folder := range folders {
		for _, r := range root.Around(folder) {
			if !r.Foreign {
				paths = append(paths, r.File())
			}
		}
		found, complete := walks.Tree(folder, "projects", Mark).Walk()
		if !complete {
			return nil, fmt.Errorf("%s has more than %d folders, too many to search for projects; mount a part of it", folder, listing.MaxFolders)
		}
		for _, f := range found {
			path := filepath.Join(f.Path, root.FileName)
			// A file among other people's packages counts only if it is on record.
			isInstalled := slices.ContainsFunc(strings.Split(f.Path[len(folder):], "/"), func(name string) bool { return name == ".git" || secret.Installed(name) })
			if info, err := os.Lstat(path); err == nil && !info.IsDir() && !isInstalled {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > maxProjects {
		return nil, fmt.Errorf("the box would hold more than %d projects, such as %s; mount a part of that folder", maxProjects, paths[maxProjects])
	}
	return paths, nil
}

// Mark matches a project's file in upper or lower case, as a Mac's disk does.
func Mark(name string) (string, bool) { return root.FileName, strings.EqualFold(name, root.FileName) }
