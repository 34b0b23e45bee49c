package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

// ErrNotKept is the error for content that a store never had, or has deleted.
var ErrNotKept = errors.New("its content is not kept")

// Has reports whether the store can restore a node.
func (s *Store) Has(n *Node) bool {
	switch {
	case n.Kept == Linked:
		var st unix.Stat_t
		return unix.Lstat(s.blobPath(Linked, n.blob), &st) == nil && n.stillLinked(new(nodeOf(n.Name, &st)))
	case !n.hasCopy():
		return false
	case n.IsRegular() && n.Size > 0:
		// A copy may have been cut short, as by a damaged disk.
		return n.offset+n.Size <= s.sizeOf(n.Kept, n.blob)
	}
	return n.IsRegular() || n.IsDir() || n.Type() == unix.S_IFLNK
}

func (s *Store) sizeOf(how Method, blob uint64) int64 {
	if size, known := s.sizes.Load(blob); known {
		return size.(int64)
	}
	var st unix.Stat_t
	_ = unix.Lstat(s.blobPath(how, blob), &st)
	s.sizes.Store(blob, st.Size)
	return st.Size
}

// A content is a stored file, open for reading.
type content struct {
	*io.SectionReader
	file *os.File
}

func (c content) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

func (s *Store) open(n *Node) (content, error) {
	if !n.IsRegular() || !s.Has(n) {
		return content{}, ErrNotKept
	} else if n.Size == 0 {
		return content{io.NewSectionReader(bytes.NewReader(nil), 0, 0), nil}, nil
	}
	file, err := openFileAt(unix.AT_FDCWD, s.blobPath(n.Kept, n.blob), unix.O_RDONLY)
	return content{io.NewSectionReader(file, n.offset, n.Size), file}, err
}

// Same reports whether two nodes are known to have the same type, mode, attributes and content. It
// does not look into folders. Either may be nil.
func (s *Store) Same(a, b *Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Mode != b.Mode || a.Target != b.Target || a.IsRegular() && a.Size != b.Size || !a.sameAttributes(b):
		return false
	case !a.IsRegular() || a.Size == 0, a.blob != 0 && a.blob == b.blob && a.offset == b.offset:
		return true
	case (a.Kept == Linked || b.Kept == Linked) && a.stillLinked(b), a.sameFile(b) && a.Changed == b.Changed && !a.racy:
		return true
	}
	other, err := s.open(b)
	defer func() { _ = other.Close() }()
	if err != nil {
		return false
	} else if b.Size >= packLimit {
		return s.equalTo(a, other.file)
	}
	one, err := s.open(a)
	defer func() { _ = one.Close() }()
	return err == nil && equalRange(one, other, 0, a.Size)
}

// equalTo compares a stored file with the start of another file, skipping the holes that both have.
func (s *Store) equalTo(n *Node, other *os.File) bool {
	kept, err := s.open(n)
	if err != nil {
		return false
	}
	defer func() { _ = kept.Close() }()
	if n.holes == 0 {
		return equalRange(kept, other, 0, n.Size)
	}
	for _, file := range []*os.File{kept.file, other} {
		for start, length := range extents(file, n.Size) {
			if !equalRange(kept, other, start, length) {
				return false
			}
		}
	}
	return true
}

func equalRange(a, b io.ReaderAt, start, length int64) bool {
	buf := smallBuffers.Get().(*[packLimit]byte)
	defer smallBuffers.Put(buf)
	const step = packLimit / 4
	for end := start + length; start < end; start += step {
		size := min(step, end-start)
		one, other := buf[:size], buf[step:step+size]
		_, oneErr := a.ReadAt(one, start)
		if _, err := b.ReadAt(other, start); cmp.Or(oneErr, err) != nil || !bytes.Equal(one, other) {
			return false
		}
	}
	return true
}

// Read returns the content of a file of at most limit bytes.
func (s *Store) Read(n *Node, limit int64) ([]byte, error) {
	kept, err := s.open(n)
	if err != nil {
		return nil, err
	}
	defer func() { _ = kept.Close() }()
	return files.ReadAll(kept, limit)
}
