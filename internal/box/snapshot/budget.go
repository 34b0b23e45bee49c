package snapshot

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// maxPacks limits the number of small packs, since each scan checks that they all exist.
	maxPacks = 64
	// maxSingly is how many files of a folder are listed one by one.
	maxSingly = 20
)

// A group is the files of one folder that have about the same size. Data forms groups with a large total and
// source code groups with a small one, even where a single image is smaller than a single module.
type group struct {
	folder *Node
	class  int
}

func groupOf(folder, file *Node) group {
	return group{folder, bits.Len64(uint64(file.diskUsage())) / 2}
}

func (n *Node) diskUsage() int64 { return n.Size - n.holes }

// A copyPlan says which files of a scan to copy.
type copyPlan struct {
	// over has the groups that exceed the budget.
	over map[group]bool
	// wasteful has the packs whose remaining files are copied again, so that the packs can be deleted.
	wasteful map[uint64]bool
}

// planCopies spends the budget on the smallest groups. It uses at most half of the free disk space.
func (s *Store) planCopies(root *Node, budget int64) copyPlan {
	weights, packs := map[group]int64{}, map[uint64]int64{}
	var total, copied int64
	for _, folder := range root.eachFolder() {
		for file := range folder.eachFile() {
			if !file.IsRegular() || file.Size == 0 || file.Kept == Skipped || file.Kept == Cloned {
				continue
			}
			weights[groupOf(folder, file)] += file.diskUsage()
			total += file.diskUsage()
			if file.Kept != Copied {
				continue
			}
			copied += file.diskUsage()
			if file.packed() {
				packs[file.blob] += file.Size
			}
		}
	}
	free, _ := s.space()
	budget = min(budget, copied+free/2)

	a := copyPlan{map[group]bool{}, map[uint64]bool{}}
	if total > budget {
		// The order must not depend on the map's, or equal groups would be chosen alternately.
		for _, g := range slices.SortedFunc(maps.Keys(weights), func(a, b group) int {
			return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a.folder.Inode, b.folder.Inode), a.class-b.class)
		}) {
			if total <= budget {
				break
			}
			a.over[g], total = true, total-weights[g]
		}
	}
	for pack, used := range packs {
		size := s.sizeOf(Copied, pack)
		a.wasteful[pack] = 2*used < size || len(packs) > maxPacks && size < packLimit
	}
	return a
}

// space returns the free and total bytes of the store's disk.
func (s *Store) space() (free, size int64) {
	var fs unix.Statfs_t
	if unix.Statfs(s.dir, &fs) != nil {
		return 0, 0
	}
	return int64(fs.Bavail) * int64(fs.Bsize), int64(fs.Blocks) * int64(fs.Bsize)
}

// Paths lists the files below a snapshot's root that are stored by one method. A folder
// with many such files is listed instead of them.
func (n *Node) Paths(how Method) []string { return n.paths(".", how) }

func (n *Node) paths(path string, how Method) (found []string) {
	if n.Kept == how {
		return []string{path}
	}
	for file := range n.eachFile() {
		if file.Kept == how {
			found = append(found, Join(path, file.Name))
		}
	}
	for _, sub := range n.folders {
		found = append(found, sub.paths(Join(path, sub.Name), how)...)
	}
	if len(found) > maxSingly && path != "." {
		return []string{path}
	}
	return found
}
