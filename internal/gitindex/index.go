package gitindex

import (
	"bytes"
	"cmp"
	"crypto"
	_ "crypto/sha1" // for crypto.SHA1
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"boxbuild/internal/files"
)

// Index is the entries of one index file.
type Index struct {
	entries []entry
	hash    crypto.Hash
	// stamp identifies, for a Cache, the state of the file that was read.
	stamp string
}

// Read reads the index file of that name in a git folder. With an error, the index is empty.
// Only the repository's configuration names its hash, and no index parses with the wrong one.
func Read(git fs.FS, name string) (*Index, error) {
	ix, err := load(git, name, crypto.SHA1)
	if errors.Is(err, errDamaged) {
		return load(git, name, crypto.SHA256)
	}
	return ix, err
}

func load(git fs.FS, name string, hash crypto.Hash) (*Index, error) {
	ix := &Index{hash: hash}
	size := ix.hash.Size()
	parseFile := func(name string) ([]entry, []byte, error) {
		data, err := files.ReadRegular(git, name, maxIndex)
		if err != nil {
			return nil, nil, err
		}
		return parse(data, size)
	}
	entries, link, err := parseFile(name)
	// A link of zeros says that there is no shared index.
	if len(link) >= size && !bytes.Equal(link[:size], make([]byte, size)) {
		shared, _, err := parseFile(path.Join(path.Dir(name), "sharedindex."+hex.EncodeToString(link[:size])))
		if err != nil {
			return ix, err
		}
		entries = slices.DeleteFunc(join(shared, entries, link[size:]), func(e entry) bool { return len(e.path) == 0 })
		slices.SortStableFunc(entries, func(a, b entry) int {
			return cmp.Or(bytes.Compare(a.path, b.path), cmp.Compare(a.flags, b.flags))
		})
	}
	ix.entries = entries
	return ix, err
}

// Has reports whether the index has a file, link or submodule at a path of its work tree.
func (ix *Index) Has(name string) bool {
	_, found := ix.search(name)
	return found
}

// Holds reports whether this content is what the index has at a path.
func (ix *Index) Holds(name string, content []byte) bool {
	i, found := ix.search(name)
	return found && bytes.Equal(ix.entries[i].blob(), ix.name(content))
}

// Digest covers what is staged and the flags that users set. It leaves out the format,
// and the files' times and sizes, which git refreshes unasked.
func (ix *Index) Digest() [sha256.Size]byte {
	h := sha256.New()
	var record []byte
	for _, e := range ix.entries {
		record = append(append(append(record[:0], e.path...), 0), e.object...)
		record = binary.BigEndian.AppendUint64(record, uint64(e.mode)<<32|uint64(e.flags)<<16|uint64(e.extended))
		h.Write(record)
	}
	return [sha256.Size]byte(h.Sum(nil))
}

func (ix *Index) search(name string) (int, bool) {
	return slices.BinarySearchFunc(ix.entries, []byte(name), func(e entry, name []byte) int { return bytes.Compare(e.path, name) })
}

// name is what git calls a blob.
func (ix *Index) name(content []byte) []byte {
	h := ix.hash.New()
	_, _ = fmt.Fprintf(h, "blob %d\x00", len(content))
	h.Write(content)
	return h.Sum(nil)
}
