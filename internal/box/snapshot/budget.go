package snapshot

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// maxPacks is how many small packs may pile up, since each scan looks for them all.
	maxPacks = 64
	// maxSingly is how many files of a folder are named singly.
	maxSingly = 20
)

// A group is the files of one folder that have about one size. Data comes in heavy groups and
// source code in light ones, even where a single image is smaller than a single module.
type group struct {
	folder *Node
	class  int
}

func groupOf(folder, file *Node) group { return group{folder, bits.Len64(uint64(file.room())) / 2} }

func (n *Node) room() int64 { return n.Size - n.holes }

// An allotment says which files of a scan to copy.
type allotment struct {
	// over has the groups past the budget.
	over map[group]bool
	// wasteful has the packs whose remaining files are copied anew, so that they can go.
	wasteful map[uint64]bool
}

// allot gives the budget to the lightest groups. It leaves half of the free space alone.
func (s *Store) allot(root *Node, budget int64) allotment {
	weights, packs := map[group]int64{}, map[uint64]int64{}
	var total, copied int64
	for _, folder := range root.eachFolder() {
		for file := range folder.eachFile() {
			if !file.IsRegular() || file.Size == 0 || file.Kept == Skipped || file.Kept == Cloned {
				continue
			}
			weights[groupOf(folder, file)] += file.room()
			if total += file.room(); file.Kept != Copied {
				continue
			}
			if copied += file.room(); file.packed() {
				packs[file.blob] += file.Size
			}
		}
	}
	free, _ := s.space()
	budget = min(budget, copied+free/2)

	a := allotment{map[group]bool{}, map[uint64]bool{}}
	if total > budget {
		// The order must not depend on the map's, or equal groups would take turns.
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

// space is in bytes, of the store's disk.
func (s *Store) space() (free, size int64) {
	var fs unix.Statfs_t
	if unix.Statfs(s.dir, &fs) != nil {
		return 0, 0
	}
	return int64(fs.Bavail) * int64(fs.Bsize), int64(fs.Blocks) * int64(fs.Bsize)
}

// Paths lists what is kept in one way below a snapshot's root. A folder stands for its files, if
// there are many of them.
func (n *Node) Paths(how Keeping) []string { return n.paths(".", how) }

func (n *Node) paths(path string, how Keeping) (found []string) {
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
