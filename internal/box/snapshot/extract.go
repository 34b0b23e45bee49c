package snapshot

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Extract makes a new file or symlink in an open folder, with the content, mode, attributes and owner of n.
func (s *Store) Extract(ctx context.Context, n *Node, dir int, name string) error {
	var err error
	switch {
	case n.Type() == unix.S_IFLNK:
		if err = unix.Symlinkat(n.Target, dir, name); err == nil {
			n.chown(dir, name)
		}
		return err
	case n.Kept == Linked && s.Has(n):
		err = unix.Linkat(unix.AT_FDCWD, s.blobPath(Linked, n.blob), dir, name, 0)
	default:
		err = s.extractCopy(ctx, n, dir, name)
	}
	if err != nil {
		return err
	}
	return n.setMetadata(dir, name, 0)
}

// MakeFolder makes a new folder with the owner and mode of n, but always writable by its owner.
func (n *Node) MakeFolder(dir int, name string) error {
	if err := unix.Mkdirat(dir, name, 0o700); err != nil {
		return err
	}
	return n.setMetadata(dir, name, Write)
}

// MakeFile makes a new file with the owner and mode of n. After an error there is no file.
func (n *Node) MakeFile(dir int, name, content string) error {
	file, err := openFileAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = cmp.Or(err, file.Close(), n.setMetadata(dir, name, 0)); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}

// setMetadata gives a file the owner and attributes of n, and the mode of n plus the bits in more.
func (n *Node) setMetadata(dir int, name string, more uint32) error {
	mode := n.Mode&^unix.S_IFMT | more
	if !n.chown(dir, name) && n.IsRegular() {
		// The file would run with this user's rights, and not with its owner's.
		mode &^= unix.S_ISUID | unix.S_ISGID
	}
	// Other errors are ignored: a file system without modes needs none, nor does a hard link to a
	// file that was already unreadable.
	var err error
	if fd, openErr := openAt(dir, name, unix.O_RDONLY); openErr == nil {
		err = n.SetAttributes(fd)
		_, _ = unix.Fchmod(fd, mode), unix.Close(fd)
	}
	return err
}

// chown reports whether the file now has the owner of n. Only root can change a file's owner.
func (n *Node) chown(dir int, name string) bool {
	return unix.Fchownat(dir, name, int(n.UID), int(n.GID), unix.AT_SYMLINK_NOFOLLOW) == nil
}

func (s *Store) extractCopy(ctx context.Context, n *Node, dir int, name string) error {
	kept, err := s.open(n)
	if err != nil {
		return err
	}
	defer func() { _ = kept.Close() }()
	if n.Kept == Cloned && cloneFile(kept.file, dir, name) == nil {
		return nil
	}
	target, err := openFileAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	if n.Size >= packLimit {
		return cmp.Or(copySparse(ctx, target, kept.file, n.Size, new(atomic.Int64)), target.Close())
	}
	buf := smallBuffers.Get().(*[packLimit]byte)
	defer smallBuffers.Put(buf)
	if _, err = io.ReadFull(kept, buf[:n.Size]); err == nil {
		_, err = target.Write(buf[:n.Size])
	}
	return cmp.Or(err, target.Close())
}
