package snapshot

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

// A Claim keeps the content of a snapshot in its store.
type Claim struct {
	Root *Node
	// Required content stays whatever the budget. Of the rest, the content of earlier claims is deleted first.
	Required bool
	// CopiesOnly claims no hard link, which would keep a deleted file's disk space in use.
	CopiesOnly bool
}

type blobKey struct {
	how Method
	id  uint64
}

// A blobUse sums up the claims on one file of the store.
type blobUse struct {
	blobKey
	required, latest, packed bool
	// rank is the position of the last claim on it.
	rank      int
	diskUsage int64
}

// Sweep deletes the content that is in neither the latest snapshot nor a claim. It also deletes content that
// is not Required while its copies exceed the budget, or less than 5% of the disk is free.
func (s *Store) Sweep(claims iter.Seq2[Claim, error], budget int64) error {
	uses := map[blobKey]*blobUse{}
	add := func(root *Node, do func(*blobUse)) {
		for _, folder := range root.eachFolder() {
			for file := range folder.eachFile() {
				if file.blob != 0 {
					key := blobKey{file.Kept, file.blob}
					if uses[key] == nil {
						uses[key] = &blobUse{blobKey: key, packed: file.packed()}
					}
					do(uses[key])
				}
			}
		}
	}
	rank := 0
	for claim, err := range claims {
		if err != nil {
			return err
		}
		rank++
		add(claim.Root, func(h *blobUse) {
			if h.how != Linked || !claim.CopiesOnly {
				h.rank, h.required = rank, h.required || claim.Required
			}
		})
	}
	if latest, err := Load(s.Latest()); err == nil {
		add(latest, func(h *blobUse) { h.latest = true })
	}

	evictable, err := s.removeUnclaimed(uses)
	var copies int64
	for _, h := range evictable {
		if h.how == Copied {
			copies += h.diskUsage
		}
	}
	// One large file takes as much space as the small files of many runs, so packs are deleted last.
	slices.SortFunc(evictable, func(a, b *blobUse) int {
		return cmp.Or(cmp.Compare(a.order(rank), b.order(rank)), cmp.Compare(b.diskUsage, a.diskUsage))
	})
	free, size := s.space()
	for _, h := range evictable {
		if h.how == Copied && copies > budget || !h.packed && free < size/20 {
			err = errors.Join(err, os.Remove(s.blobPath(h.how, h.id)))
			free += h.diskUsage
			if h.how == Copied {
				copies -= h.diskUsage
			}
		}
	}
	s.sizes.Clear()
	return err
}

func (h *blobUse) order(ranks int) int {
	if h.packed {
		return ranks + h.rank
	}
	return h.rank
}

// removeUnclaimed deletes the unclaimed files. It returns the others that may be
// deleted, each with the space that this would free.
func (s *Store) removeUnclaimed(uses map[blobKey]*blobUse) (evictable []*blobUse, err error) {
	for how, dir := range blobDirs {
		entries, listErr := os.ReadDir(filepath.Join(s.dir, dir))
		if listErr != nil && !files.Absent(listErr) {
			return nil, listErr
		}
		for _, entry := range entries {
			id, _ := strconv.ParseUint(entry.Name(), 36, 64)
			h, path := uses[blobKey{how, id}], filepath.Join(s.dir, dir, entry.Name())
			if h != nil && (h.required || h.latest && how != Linked) {
				continue
			}
			diskUsage := spaceFreedBy(path)
			// A hard link takes space only once the original has been deleted.
			if h == nil || h.rank == 0 && (!h.latest || diskUsage > 0) {
				err = errors.Join(err, os.Remove(path))
				continue
			}
			h.diskUsage = diskUsage
			if diskUsage > 0 {
				evictable = append(evictable, h)
			}
		}
	}
	return evictable, err
}

// spaceFreedBy returns the most space that deleting a file would free.
func spaceFreedBy(path string) int64 {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Nlink > 1 {
		return 0
	}
	return st.Blocks * 512
}

// Size is an upper bound of the disk space that the store's content takes: a reflink counts in full.
func (s *Store) Size() (size int64) {
	for _, dir := range blobDirs {
		entries, _ := os.ReadDir(filepath.Join(s.dir, dir))
		for _, entry := range entries {
			size += spaceFreedBy(filepath.Join(s.dir, dir, entry.Name()))
		}
	}
	return size
}
