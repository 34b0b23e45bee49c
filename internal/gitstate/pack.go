package gitstate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

var errDamaged = errors.New("damaged")

// The parts of a pack's index, version 2, in gitformat-pack(5).
const (
	indexMagic = "\xfftOc\x00\x00\x00\x02"
	namesStart = int64(len(indexMagic) + 256*4)
	largeFlag  = 1 << 31
)

type file interface {
	fs.File
	io.ReaderAt
}

// pack searches its index in place, since only a few of up to millions of objects are needed.
type pack struct {
	index, data file
	idSize      int64
	// fanout[i] counts the objects whose first byte is at most i.
	fanout [256]uint32
}

// openPack fails with errDamaged if the two files are truncated or do not belong together.
func openPack(git fs.FS, stem string, idSize int) (_ *pack, err error) {
	p := &pack{idSize: int64(idSize)}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	var indexEnd, dataEnd []byte
	if p.index, indexEnd, err = openWithEnd(git, stem+".idx", 2*p.idSize); err != nil {
		return nil, err
	}
	if p.data, dataEnd, err = openWithEnd(git, stem+".pack", p.idSize); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(indexEnd, dataEnd) {
		return nil, errDamaged
	}
	head := readAt(p.index, 0, namesStart)
	if !bytes.HasPrefix(head, []byte(indexMagic)) {
		return nil, errors.ErrUnsupported
	}
	_, err = binary.Decode(head[len(indexMagic):], binary.BigEndian, &p.fanout)
	return p, err
}

func openWithEnd(git fs.FS, name string, size int64) (file, []byte, error) {
	opened, err := git.Open(name)
	if err != nil {
		return nil, nil, err
	}
	f, ok := opened.(file)
	info, err := opened.Stat()
	if !ok || err != nil {
		_ = opened.Close()
		return nil, nil, errors.ErrUnsupported
	}
	if info.Size() < size {
		return f, nil, errDamaged
	}
	return f, readAt(f, info.Size()-size, size), nil
}

func (p *pack) close() {
	for _, f := range []file{p.index, p.data} {
		if f != nil {
			_ = f.Close()
		}
	}
}

// readAt gives zeros for what is not there, which name no object and no offset.
func readAt(f io.ReaderAt, offset, size int64) []byte {
	data := make([]byte, size)
	_, _ = f.ReadAt(data, offset)
	return data
}

func (p *pack) count() int64 { return int64(p.fanout[255]) }

func (p *pack) name(i int64) id { return id(readAt(p.index, namesStart+i*p.idSize, p.idSize)) }

// find returns an object's offset, or 0.
func (p *pack) find(object id) int64 {
	low, high := int64(0), int64(p.fanout[object[0]])
	if object[0] > 0 {
		low = int64(p.fanout[object[0]-1])
	}
	i := low + int64(sort.Search(int(high-low), func(i int) bool { return p.name(low+int64(i)) >= object }))
	if i >= high || p.name(i) != object {
		return 0
	}
	offsets := namesStart + p.count()*(p.idSize+4)
	offset := int64(binary.BigEndian.Uint32(readAt(p.index, offsets+4*i, 4)))
	if offset&largeFlag != 0 {
		offset = int64(binary.BigEndian.Uint64(readAt(p.index, offsets+4*p.count()+8*(offset-largeFlag), 8)))
	}
	return max(offset, 0)
}

// seek leaves r at the compressed content of the entry at offset. For a delta, base is
// the offset of the entry that it changes.
func (p *pack) seek(r *bufio.Reader, offset int64) (kind plumbing.ObjectType, base int64, err error) {
	if offset <= 0 {
		return 0, 0, errDamaged
	}
	r.Reset(io.NewSectionReader(p.data, offset, math.MaxInt64-offset))
	// The kind is in bits 4 to 6 of a number whose other bits are the size.
	header, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, err
	}
	kind = plumbing.ObjectType(header >> 4 & 7)
	switch kind {
	case plumbing.OFSDeltaObject:
		base, err = gitbinary.ReadVariableWidthInt(r)
		base = offset - base
	case plumbing.REFDeltaObject:
		name := make([]byte, p.idSize)
		_, err = io.ReadFull(r, name)
		base = p.find(id(name))
	}
	return kind, base, err
}
