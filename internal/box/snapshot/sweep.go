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
	// Firm content stays whatever the budget. Of the rest, that of earlier claims goes first.
	Firm bool
	// CopiesOnly claims no hard link, which would keep a deleted file's room taken.
	CopiesOnly bool
}

type blobKey struct {
	how Keeping
	id  uint64
}

// A hold is what the claims make of one file of the store.
type hold struct {
	blobKey
	firm, latest, packed bool
	// rank is that of the last claim.
	rank int
	room int64
}

// Sweep removes the content that neither the latest snapshot nor a claim has. Claims that are not
// firm lose theirs as far as their copies are past the budget, or under a twentieth of the disk is free.
func (s *Store) Sweep(claims iter.Seq2[Claim, error], budget int64) error {
	holds := map[blobKey]*hold{}
	add := func(root *Node, do func(*hold)) {
		for _, folder := range root.eachFolder() {
			for file := range folder.eachFile() {
				if key := (blobKey{file.Kept, file.blob}); file.blob != 0 {
					if holds[key] == nil {
						holds[key] = &hold{blobKey: key, packed: file.packed()}
					}
					do(holds[key])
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
		add(claim.Root, func(h *hold) {
			if h.how != Linked || !claim.CopiesOnly {
				h.rank, h.firm = rank, h.firm || claim.Firm
			}
		})
	}
	if latest, err := Load(s.Latest()); err == nil {
		add(latest, func(h *hold) { h.latest = true })
	}

	loose, err := s.removeUnheld(holds)
	var copies int64
	for _, h := range loose {
		if h.how == Copied {
			copies += h.room
		}
	}
	// One large file takes the room of many runs' small ones, so the packs go last.
	slices.SortFunc(loose, func(a, b *hold) int {
		return cmp.Or(cmp.Compare(a.order(rank), b.order(rank)), cmp.Compare(b.room, a.room))
	})
	free, size := s.space()
	for _, h := range loose {
		if h.how == Copied && copies > budget || !h.packed && free < size/20 {
			if err, free = errors.Join(err, os.Remove(s.blobPath(h.how, h.id))), free+h.room; h.how == Copied {
				copies -= h.room
			}
		}
	}
	s.sizes.Clear()
	return err
}

func (h *hold) order(ranks int) int {
	if h.packed {
		return ranks + h.rank
	}
	return h.rank
}

// removeUnheld returns the holds that may be given up, each with the room that this frees.
func (s *Store) removeUnheld(holds map[blobKey]*hold) (loose []*hold, err error) {
	for how, dir := range blobDirs {
		entries, listErr := os.ReadDir(filepath.Join(s.dir, dir))
		if listErr != nil && !files.Absent(listErr) {
			return nil, listErr
		}
		for _, entry := range entries {
			id, _ := strconv.ParseUint(entry.Name(), 36, 64)
			h, path := holds[blobKey{how, id}], filepath.Join(s.dir, dir, entry.Name())
			if h != nil && (h.firm || h.latest && how != Linked) {
				continue
			}
			room := roomOf(path)
			// A hard link takes room only once its file has been deleted.
			if h == nil || h.rank == 0 && (!h.latest || room > 0) {
				err = errors.Join(err, os.Remove(path))
			} else if h.room = room; room > 0 {
				loose = append(loose, h)
			}
		}
	}
	return loose, err
}

// roomOf is what removing a file would free, at most.
func roomOf(path string) int64 {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Nlink > 1 {
		return 0
	}
	return st.Blocks * 512
}

// Size is the room that the store's content takes, at most: a reflink counts in full.
func (s *Store) Size() (size int64) {
	for _, dir := range blobDirs {
		entries, _ := os.ReadDir(filepath.Join(s.dir, dir))
		for _, entry := range entries {
			size += roomOf(filepath.Join(s.dir, dir, entry.Name()))
		}
	}
	return size
}
