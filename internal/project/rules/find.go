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
)

// maxProjects bounds the records that a box can cause by planting files.
const maxProjects = 1000

// installed are the folders of other people's packages. A file in one counts only if it is on record.
var installed = []string{".git", "node_modules", "site-packages"}

// For returns the rules of each project that one of these real folders holds or is part of,
// but for the one whose file is at the real path skip. state is the folder for saved walks.
func For(state string, folders []string, skip string) (all []Rules, err error) {
	paths, err := find(state, folders)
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

func find(state string, folders []string) (paths []string, err error) {
	known, err := trust.Known()
	if err != nil {
		return nil, err
	}
	// A box may have deleted or moved these, or closed their folders.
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
		found, complete := listing.New(state, folder, "projects", mark).Walk()
		if !complete {
			return nil, fmt.Errorf("%s has more than %d folders, too many to search for projects; mount a part of it", folder, listing.MaxFolders)
		}
		for _, f := range found {
			path := filepath.Join(f.Path, root.FileName)
			isInstalled := slices.ContainsFunc(strings.Split(f.Path[len(folder):], "/"), func(name string) bool { return slices.Contains(installed, name) })
			if info, err := os.Lstat(path); err == nil && !info.IsDir() && !isInstalled {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) > maxProjects {
		return nil, fmt.Errorf("the box would hold more than %d projects, such as %s; mount a part of that folder", maxProjects, paths[maxProjects])
	}
	return paths, nil
}

// mark takes either case, as a Mac's disk does.
func mark(name string) (string, bool) { return root.FileName, strings.EqualFold(name, root.FileName) }
