package snapshot

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"unsafe"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// A tree's file holds this line, the root folder, and a CRC-32 of both. A folder is encoded as its own entry,
// the entries of its files as one string, the number of its subfolders, and the subfolders.
const header = "boxbuild tree 1\n"

var laterHeader = text.Regexp(`^boxbuild tree ([2-9]|[1-9]\d+)\n`)

// ErrDamaged is matched by the error for a corrupt tree file.
var ErrDamaged = errors.New("is damaged")

const (
	tornBit       = 1 << 4
	racyBit       = 1 << 5
	attributesBit = 1 << 6
)

func (n *Node) appendEntry(b []byte) []byte {
	flags := uint64(n.Kept)
	if n.Torn {
		flags |= tornBit
	}
	if n.racy {
		flags |= racyBit
	}
	if n.attributes != "" {
		flags |= attributesBit
	}
	b = appendString(appendString(b, n.Name), n.Target)
	for _, number := range [...]uint64{
		flags, uint64(n.Mode), uint64(n.UID), uint64(n.GID), n.Inode, uint64(n.Size), uint64(n.holes),
		uint64(n.Modified), uint64(n.Changed - n.Modified), n.blob, uint64(n.offset),
	} {
		b = binary.AppendUvarint(b, number)
	}
	if n.attributes != "" {
		b = appendString(b, n.attributes)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// A decoder reads data whose checksum has been verified. Its strings share the input's memory.
type decoder struct{ rest string }

func (d *decoder) number() uint64 {
	value, size := binary.Uvarint(bytesOf(d.rest))
	d.rest = d.rest[size:]
	return value
}

func (d *decoder) text() (s string) {
	size := d.number()
	s, d.rest = d.rest[:size], d.rest[size:]
	return s
}

func (d *decoder) entry(n *Node) {
	n.Name, n.Target = d.text(), d.text()
	flags := d.number()
	n.Kept, n.Torn, n.racy = Method(flags%tornBit), flags&tornBit != 0, flags&racyBit != 0
	n.Mode, n.UID, n.GID, n.Inode = uint32(d.number()), uint32(d.number()), uint32(d.number()), d.number()
	n.Size, n.holes, n.Modified = int64(d.number()), int64(d.number()), int64(d.number())
	n.Changed, n.blob, n.offset = n.Modified+int64(d.number()), d.number(), int64(d.number())
	n.attributes = ""
	if flags&attributesBit != 0 {
		n.attributes = d.text()
	}
}

func (d *decoder) folder() *Node {
	n := &Node{}
	d.entry(n)
	n.files = d.text()
	for range d.number() {
		n.folders = append(n.folders, d.folder())
	}
	return n
}

// bytesOf returns the bytes of s without a copy. They must not be modified.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// loaded avoids a second copy of a tree, which may take tens of megabytes.
var loaded files.Parsed[Node]

// Load reads a tree that Save wrote. The caller must not change it.
func Load(path string) (*Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	key, size, err := keyOf(file)
	if err != nil {
		return nil, err
	}
	return loaded.Get(key, func() (*Node, error) {
		data := make([]byte, size)
		if _, err := file.ReadAt(data, 0); err != nil {
			return nil, err
		}
		// What a damaged tree refers to is removed, which must not happen to a newer one.
		if laterHeader().Match(data) {
			return nil, fmt.Errorf("%s was %w; upgrade this one", path, state.ErrNewer)
		}
		end := len(data) - crc32.Size
		body, ok := strings.CutPrefix(unsafe.String(&data[0], end), header)
		if !ok || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
			return nil, fmt.Errorf("%s %w", path, ErrDamaged)
		}
		return (&decoder{body}).folder(), nil
	})
}

// keyOf returns a key that identifies a tree's file, whatever its name.
func keyOf(file *os.File) (key string, size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	} else if info.Size() < crc32.Size {
		return "", 0, fmt.Errorf("%s %w", file.Name(), ErrDamaged)
	}
	var sum [crc32.Size]byte
	_, err = file.ReadAt(sum[:], info.Size()-crc32.Size)
	return fmt.Sprint(sum, info.Size(), info.ModTime().UnixNano()), info.Size(), err
}

// Save atomically replaces a file with a tree.
func Save(path string, root *Node) error {
	file, err := files.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sum := crc32.NewIEEE()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 256<<10)
	// The writer keeps its first error for Flush.
	_, _ = out.WriteString(header)
	for _, n := range root.eachFolder() {
		_, _ = out.Write(binary.AppendUvarint(appendString(n.appendEntry(out.AvailableBuffer()), n.files), uint64(len(n.folders))))
	}
	flushErr := out.Flush()
	if _, err := file.Write(sum.Sum(nil)); cmp.Or(flushErr, err) != nil {
		return cmp.Or(flushErr, err)
	}
	if key, _, err := keyOf(file.File); err == nil {
		_, _ = loaded.Get(key, func() (*Node, error) { return root, nil })
	}
	return file.CloseAtomicallyReplace()
}
