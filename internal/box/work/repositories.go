package work

import "strings"

// Repositories returns the paths of the repositories that have clones. It needs no engine.
func (c *Clones) Repositories() (paths []string) {
	for _, r := range c.records() {
		paths = append(paths, r.Repository)
	}
	return paths
}

// IsOwner reports whether the owner of some state is a clone, rather than a folder of the host.
func IsOwner(name string) bool { return strings.HasPrefix(name, new(record).owner()) }
