package build

import (
	"path"
	"slices"

	"boxbuild/internal/kind/harness"
	"boxbuild/pins"
)

// ProjectFiles lists the files and folders of the project that a declaration
// names, relative to the project's folder, sorted and with forward slashes.
func ProjectFiles(d pins.Declaration) (paths []string) {
	for _, source := range d.Files {
		if source.Path != "" {
			paths = append(paths, path.Clean(source.Path))
		}
	}
	if harness.IsFolder(d.HarnessSource) {
		paths = append(paths, path.Clean(d.HarnessSource))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
