package snapshot

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

const (
	// Files below packLimit share packs of up to packSize, which avoids creating a file for each.
	packLimit = 1 << 20
	packSize  = 64 << 20
	// chunkSize is how much is copied between two checks of the context.
	chunkSize = 16 << 20
)

func (n *Node) packed() bool { return n.Kept == Copied && n.Size < packLimit }

// newBlob names a new file of the store, and records it for cleanup if the snapshot fails.
func (s *Store) newBlob(how Method) (id uint64, path string) {
	id = 1 + rand.Uint64N(1<<55)
	path = s.blobPath(how, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made[path] = true
	return id, path
}

// syncMade comes before the tree is saved, so that a power cut leaves no tree whose content is missing.
func (s *Store) syncMade() error {
	paths := map[string]bool{}
	for path := range s.made {
		paths[filepath.Dir(path)] = true
		// A link has no content of its own.
		if filepath.Base(filepath.Dir(path)) != blobDirs[Linked] {
			paths[path] = true
		}
	}
	return files.Sync(slices.Collect(maps.Keys(paths))...)
}

// drop deletes a copy that is not needed after all, if its file is new and is not a pack.
func (s *Store) drop(n *Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := s.blobPath(n.Kept, n.blob); !n.packed() && s.made[path] {
		_ = os.Remove(path)
	}
}

// A packer appends small files to packs. It is safe for concurrent use.
type packer struct {
	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
	id   uint64
	size int64
}

func (p *packer) add(s *Store, n *Node, content []byte) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil || p.size >= packSize {
		if err := p.close(); err != nil {
			return err
		}
		id, path := s.newBlob(Copied)
		if p.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		p.out, p.id, p.size = bufio.NewWriterSize(p.file, 256<<10), id, 0
	}
	n.blob, n.offset = p.id, p.size
	p.size += int64(len(content))
	_, err = p.out.Write(content)
	return err
}

func (p *packer) close() error {
	file := p.file
	p.file = nil
	if file == nil {
		return nil
	}
	return cmp.Or(p.out.Flush(), file.Close())
}

var errNoClones = errors.New("the file system has no reflinks")

func (s *Store) clone(source *os.File, n *Node) error {
	if s.noClones.Load() {
		return errNoClones
	}
	id, path := s.newBlob(Cloned)
	if err := cloneFile(source, unix.AT_FDCWD, path); err != nil {
		s.noClones.Store(true)
		return errNoClones
	}
	n.Kept, n.blob, n.offset = Cloned, id, 0
	return nil
}

// link leaves n as it is unless the store has a hard link to that very file.
func (s *Store) link(dir int, n *Node) {
	id, path := s.newBlob(Linked)
	if unix.Linkat(dir, n.Name, unix.AT_FDCWD, path, 0) != nil {
		return
	}
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = os.Remove(path)
		return
	}
	*n = nodeOf(n.Name, &st)
	n.Kept, n.blob, n.attributes = Linked, id, readAttributesAt(unix.AT_FDCWD, path)
}

func (s *Store) copyLarge(ctx context.Context, source *os.File, n *Node, done *atomic.Int64) error {
	id, path := s.newBlob(Copied)
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	n.blob, n.offset = id, 0
	return cmp.Or(copySparse(ctx, target, source, n.Size, done), target.Close())
}

// copySparse copies the first size bytes of a file, and leaves its holes as holes.
func copySparse(ctx context.Context, target, source *os.File, size int64, done *atomic.Int64) error {
	for start, length := range extents(source, size) {
		_, sourceErr := source.Seek(start, io.SeekStart)
		_, targetErr := target.Seek(start, io.SeekStart)
		if err := cmp.Or(context.Cause(ctx), sourceErr, targetErr); err != nil {
			return err
		} else if _, err := io.CopyN(target, source, length); err != nil && err != io.EOF {
			return err
		}
		done.Add(length)
	}
	return target.Truncate(size)
}

// extents yields the start and length of a file's data between its holes, in chunks.
func extents(file *os.File, size int64) iter.Seq2[int64, int64] {
	return func(yield func(start, length int64) bool) {
		for at := int64(0); at < size; {
			end := size
			if data, err := file.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
				return
			} else if hole, holeErr := file.Seek(data, unix.SEEK_HOLE); err == nil && holeErr == nil && hole > data {
				at, end = data, min(hole, size)
			}
			for ; at < end; at = min(at+chunkSize, end) {
				if !yield(at, min(chunkSize, end-at)) {
					return
				}
			}
		}
	}
}
