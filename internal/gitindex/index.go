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
	"hash"
	"io/fs"
	"iter"
	"path"
	"slices"
	"sort"

	"boxbuild/internal/files"
)

// Index is the entries of one index file. It never changes.
type Index struct {
	hash crypto.Hash
	// records has each entry's mode, flags, object and path, and starts has where each begins.
	records []byte
	starts  []uint32
}

const recordHead = 8

func (e entry) appendRecord(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(e.mode)<<32|uint64(e.flags)<<16|uint64(e.extended))
	return append(append(b, e.object...), e.path...)
}

func (ix *Index) reset(hash crypto.Hash, count, size int) {
	*ix = Index{hash: hash, records: make([]byte, 0, size), starts: make([]uint32, 0, count)}
}

func (ix *Index) add(e entry) {
	ix.starts, ix.records = append(ix.starts, uint32(len(ix.records))), e.appendRecord(ix.records)
}

func (ix *Index) entry(i int) entry {
	record := ix.records[ix.starts[i]:]
	if i+1 < len(ix.starts) {
		record = ix.records[ix.starts[i]:ix.starts[i+1]]
	}
	head, pathStart := binary.BigEndian.Uint64(record), recordHead+ix.hash.Size()
	return entry{path: record[pathStart:], object: record[recordHead:pathStart], mode: uint32(head >> 32), flags: uint16(head >> 16), extended: uint16(head)}
}

// from yields the entries from one on.
func (ix *Index) from(first int) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for i := first; i < len(ix.starts) && yield(ix.entry(i)); i++ {
		}
	}
}

// Read reads the index file of that name in a git folder. With an error, the index is empty.
func Read(git fs.FS, name string) (*Index, error) {
	var ix Index
	if err := load(git, name, &ix); err != nil {
		return &Index{}, err
	}
	return &ix, nil
}

// Digest covers what an index has staged, and the flags that users set. It leaves out the
// format, and the files' times and sizes, which git refreshes by itself.
func Digest(git fs.FS, name string) (string, error) {
	d := digest{Hash: sha256.New()}
	err := load(git, name, &d)
	return string(d.Sum(nil)), err
}

type digest struct {
	hash.Hash
	record []byte
}

func (d *digest) reset(crypto.Hash, int, int) { d.Reset() }

func (d *digest) add(e entry) {
	d.record = append(e.appendRecord(d.record[:0]), 0)
	_, _ = d.Write(d.record) // Writing to a hash cannot fail.
}

// EachObject calls visit with the name, in hex, of each object that an index has, at least once.
func EachObject(git fs.FS, name string, visit func(object string)) error {
	return load(git, name, objectSink(visit))
}

type objectSink func(string)

func (objectSink) reset(crypto.Hash, int, int) {}
func (visit objectSink) add(e entry)           { visit(hex.EncodeToString(e.object)) }

// load tries both hashes. Only the repository's configuration names the right one, and no index
// parses with the wrong one.
func load(git fs.FS, name string, into sink) error {
	err := loadWith(git, name, crypto.SHA1, into)
	if errors.Is(err, errDamaged) {
		return loadWith(git, name, crypto.SHA256, into)
	}
	return err
}

func loadWith(git fs.FS, name string, hash crypto.Hash, into sink) error {
	link, err := parseFile(git, name, hash, into)
	// A link of zeros says that there is no shared index.
	size := hash.Size()
	if len(link) < size || bytes.Equal(link[:size], make([]byte, size)) {
		return err
	}
	var own, shared Index
	_, ownErr := parseFile(git, name, hash, &own)
	_, sharedErr := parseFile(git, path.Join(path.Dir(name), "sharedindex."+hex.EncodeToString(link[:size])), hash, &shared)
	if err := cmp.Or(ownErr, sharedErr); err != nil {
		return err
	}
	entries := join(slices.Collect(shared.from(0)), slices.Collect(own.from(0)), link[size:])
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(a.path, b.path), cmp.Compare(a.flags, b.flags))
	})
	into.reset(hash, len(entries), len(shared.records))
	for _, e := range entries {
		if len(e.path) > 0 {
			into.add(e)
		}
	}
	return nil
}

func parseFile(git fs.FS, name string, hash crypto.Hash, into sink) (link []byte, err error) {
	file, size, err := files.OpenRegular(git, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return parse(file, int(size), hash, into)
}

// Has reports whether the index has a file, link or submodule at a path of its work tree.
func (ix *Index) Has(name string) bool {
	_, found := ix.search(name)
	return found
}

// Blob returns the hex object ID that the index has for a path, or "".
func (ix *Index) Blob(name string) string {
	if i, found := ix.search(name); found {
		return hex.EncodeToString(ix.entry(i).blob())
	}
	return ""
}

// BlobOf returns the hex object ID of content. If it differs from the index's entry for name
// only in line endings, it returns that entry's ID.
func (ix *Index) BlobOf(name string, content []byte) string {
	if ix.hash == 0 {
		return ""
	} else if unix := hex.EncodeToString(ix.blobHash(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))); unix == ix.Blob(name) {
		return unix
	}
	return hex.EncodeToString(ix.blobHash(content))
}

func (ix *Index) search(name string) (int, bool) {
	return sort.Find(len(ix.starts), func(i int) int { return bytes.Compare([]byte(name), ix.entry(i).path) })
}

// blobHash returns git's object ID for a blob.
func (ix *Index) blobHash(content []byte) []byte {
	h := ix.hash.New()
	_, _ = fmt.Fprintf(h, "blob %d\x00", len(content))
	h.Write(content)
	return h.Sum(nil)
}
