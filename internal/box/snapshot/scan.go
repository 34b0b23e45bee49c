package snapshot

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

// maxPath limits the depth of a scan, which a box controls. It is Linux's own limit.
const maxPath = 4096

// A scanner lists a folder without reading its files. Files that are unchanged since the last
// snapshot keep their place in the store, and the others start as NotKept.
type scanner struct {
	store *Store
	dir   *Dir
	rules *filter
	// lists has the folders to look into. The others are taken from the last snapshot.
	lists folderSet
	// differs, if set, is called for each folder that has changed.
	differs func()

	workers chan struct{}
	wg      sync.WaitGroup
	// unkept says that a file has no copy, or a folder could not be listed.
	unkept atomic.Bool
}

type scratch struct {
	dirents [32 << 10]byte
	names   []string
	files   []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scanner) scan(ctx context.Context, old *Node) (*Node, error) {
	s.workers = make(chan struct{}, runtime.GOMAXPROCS(0)-1)
	fd, err := s.dir.Open(".")
	if err != nil {
		return nil, err
	}
	root := new(nodeOf(".", &s.dir.Status))
	s.visit(ctx, fd, ".", root, old)
	s.wg.Wait()
	return root, context.Cause(ctx)
}

// visit fills in a folder, and closes fd.
func (s *scanner) visit(ctx context.Context, fd int, path string, n, old *Node) {
	defer func() { _ = unix.Close(fd) }()
	if ctx.Err() != nil {
		return
	}
	statuses := s.list(fd, path, n, old)
	if n.Kept == NotKept {
		s.unkept.Store(true)
	}
	for i, sub := range n.folders {
		subpath, before := Join(path, sub.Name), old.folder(sub.Name)
		if sub.Kept == Skipped {
			s.store.leaveOut(subpath, sub)
			continue
		} else if !s.lists.has(subpath) {
			sub.Kept = Copied
			n.folders[i] = cmp.Or(before, sub)
			continue
		}
		subfd, err := -1, error(unix.ENAMETOOLONG)
		if len(subpath) <= maxPath {
			subfd, err = s.dir.enter(fd, sub.Name, subpath, &statuses[i])
		}
		switch err {
		case nil:
			s.maybeInParallel(before != nil && len(before.folders) == 0, func() { s.visit(ctx, subfd, subpath, sub, before) })
		case unix.ENOENT:
			sub.Kept = Copied // It was deleted meanwhile, so it counts as empty.
		default:
			s.unkept.Store(true)
		}
	}
}

// maybeInParallel runs work on an idle worker, unless the job is too small or none is idle.
func (s *scanner) maybeInParallel(small bool, work func()) {
	if !small {
		select {
		case s.workers <- struct{}{}:
			s.wg.Go(func() {
				work()
				<-s.workers
			})
			return
		default:
		}
	}
	work()
}

// list fills in a folder's direct entries, and returns the stat result of each
// subfolder. The folder stays NotKept unless all entries were read.
func (s *scanner) list(fd int, path string, n, old *Node) (statuses []unix.Stat_t) {
	buf := scratches.Get().(*scratch)
	defer scratches.Put(buf)
	if buf.readNames(fd) != nil {
		return nil
	} else if path != "." && s.rules.regenerable(fd, path, buf.names, old) {
		s.store.leaveOut(path, n)
		return nil
	}
	var earlier cursor
	if old != nil {
		earlier.rest = old.files
	}
	var st unix.Stat_t
	var folders []*Node
	buf.files = buf.files[:0]
	for _, name := range buf.names {
		if s.rules.ignores(path, name) {
			continue
		} else if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); files.Absent(err) {
			continue
		} else if err != nil {
			return nil
		}
		entry := nodeOf(name, &st)
		if s.rules.skips(path, &entry, old) {
			entry.Kept = Skipped
		}
		if entry.IsDir() {
			folders, statuses = append(folders, new(entry)), append(statuses, st)
			continue
		} else if entry.Kept != Skipped {
			s.carryOver(fd, &entry, earlier.seek(name), buf.dirents[:])
		}
		buf.files = entry.appendEntry(buf.files)
	}
	// A folder's change time is not recorded, since each temporary file in it would then count as a change.
	n.Kept, n.folders, n.attributes = Copied, folders, readAttributes(fd)
	if old != nil && old.files == string(buf.files) {
		n.files = old.files
		return statuses
	}
	n.files = string(buf.files)
	if s.differs != nil && (old != nil || n.files != "") {
		s.differs()
	}
	return statuses
}

func (buf *scratch) readNames(fd int) error {
	buf.names = buf.names[:0]
	for {
		size, err := unix.ReadDirent(fd, buf.dirents[:])
		if err == unix.EINTR {
			continue
		} else if size <= 0 {
			slices.Sort(buf.names)
			// A folder that changes meanwhile can give a name twice.
			buf.names = slices.Compact(buf.names)
			return err
		}
		_, _, buf.names = unix.ParseDirent(buf.dirents[:size], -1, buf.names)
	}
}

// carryOver reuses a file's stored content from the last snapshot, if it is still valid.
func (s *scanner) carryOver(fd int, n, old *Node, buf []byte) {
	switch {
	case n.Type() == unix.S_IFLNK:
		if size, err := unix.Readlinkat(fd, n.Name, buf); err == nil {
			n.Kept, n.Target = Copied, string(buf[:size])
		}
		return
	case !n.IsRegular() || n.Size == 0:
		n.Kept = Copied
		n.carryAttributes(fd, old)
		return
	case old == nil || old.Size != n.Size:
	case old.Kept == Linked:
		if old.stillLinked(n) && (old.Changed == n.Changed || s.store.Has(old)) {
			n.Kept, n.blob = Linked, old.blob
			n.carryAttributes(fd, old)
		}
	case old.hasCopy() && s.store.Has(old):
		looksSame := old.sameFile(n) && old.Changed == n.Changed && !old.Torn
		untouched := looksSame && !old.racy
		n.racy = looksSame && old.racy
		if untouched || old.Kept == Copied {
			// A file that was only touched keeps this copy, once the two have been compared.
			n.blob, n.offset = old.blob, old.offset
		}
		if untouched {
			n.Kept, n.attributes = old.Kept, old.attributes
			return
		}
	}
	s.unkept.Store(true)
}

// A cursor looks up the files of a folder, in sorted order.
type cursor struct {
	decoder
	file Node
}

func (c *cursor) seek(name string) *Node {
	for c.file.Name < name && c.rest != "" {
		c.entry(&c.file)
	}
	if c.file.Name != name {
		return nil
	}
	return &c.file
}
