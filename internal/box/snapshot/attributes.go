package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttributes limits the bytes kept for one file, since a box can set them and a snapshot is held in memory.
const maxAttributes = 256 << 10

// isKeptAttribute selects the extended attributes that a box can set. The others need a privilege.
func isKeptAttribute(name string) bool {
	return strings.HasPrefix(name, "user.") || strings.HasPrefix(name, "system.posix_acl_")
}

// attributeNames lists those of an open file. An ACL comes last, since it can take away the right to set the others.
func attributeNames(fd int) []string {
	names := slices.DeleteFunc(strings.Split(readSized(func(buf []byte) (int, error) { return unix.Flistxattr(fd, buf) }), "\x00"),
		func(name string) bool { return !isKeptAttribute(name) })
	slices.Sort(names)
	slices.Reverse(names)
	return names
}

// readSized calls read for the size, and then for the data. It returns "" after an error, as
// on a file system without attributes.
func readSized(read func(buf []byte) (int, error)) string {
	for range maxTries {
		size, err := read(nil)
		if err != nil || size == 0 {
			break
		}
		buf := make([]byte, size)
		if size, err = read(buf); err == nil {
			return string(buf[:size])
		}
	}
	return ""
}

// readAttributes returns the names and values of an open file's attributes, encoded.
func readAttributes(fd int) string {
	var encoded []byte
	for _, name := range attributeNames(fd) {
		value := readSized(func(buf []byte) (int, error) { return unix.Fgetxattr(fd, name, buf) })
		if len(encoded)+len(name)+len(value) <= maxAttributes {
			encoded = appendString(appendString(encoded, name), value)
		}
	}
	return string(encoded)
}

// readAttributesAt is for a file that is not opened to be copied.
func readAttributesAt(dir int, name string) string {
	fd, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	return readAttributes(fd)
}

// carryAttributes reads the attributes of a file in dir only if its change time has moved since old, which may be nil.
func (n *Node) carryAttributes(dir int, old *Node) {
	if old != nil && old.hasAttributesRead() && old.sameFile(n) && old.Changed == n.Changed {
		n.attributes = old.attributes
	} else if n.IsRegular() {
		n.attributes = readAttributesAt(dir, n.Name)
	}
}

func (n *Node) hasAttributesRead() bool { return n.Kept != NotKept && n.Kept != Skipped }

// sameAttributes is true if they are equal, or were not read for one of the two.
func (n *Node) sameAttributes(other *Node) bool {
	return n.attributes == other.attributes || !n.hasAttributesRead() || !other.hasAttributesRead()
}

// SetAttributes gives an open file just the attributes of n. Even a new file may have others, from its
// folder's default ACL. If that changes anything, the owner can then write to the file, so set the mode next.
func (n *Node) SetAttributes(fd int) error {
	if readAttributes(fd) == n.attributes {
		return nil
	}
	mode := n.Mode&^unix.S_IFMT | Write
	if !n.IsDir() {
		mode &^= unix.S_ISUID | unix.S_ISGID
	}
	unlock := func() { _ = unix.Fchmod(fd, mode) }
	unlock()
	defer unlock()
	for _, name := range attributeNames(fd) {
		if err := unix.Fremovexattr(fd, name); err != nil {
			return fmt.Errorf("cannot remove its attribute %q: %w", name, err)
		}
	}
	for d := (decoder{n.attributes}); d.rest != ""; {
		name, value := d.text(), d.text()
		if err := unix.Fsetxattr(fd, name, []byte(value), 0); err != nil {
			return fmt.Errorf("cannot set its attribute %q: %w", name, err)
		}
	}
	return nil
}
