package gitindex

import (
	"bufio"
	"bytes"
	"crypto"
	"encoding/binary"
	"errors"
	"io"
)

var errDamaged = errors.New("not a git index")

// The parts of an entry, in gitformat-index(5).
const (
	statSize     = 40
	modeOffset   = 24
	extendedFlag = 0x4000
	nameLength   = 0x0fff
	userFlags    = 0xb000 // assume-unchanged and the stage
	regularFile  = 0o10   // the mode's top four bits
	maxPath      = 4096
)

type entry struct {
	path, object []byte
	mode         uint32
	// extended has the flags skip-worktree and intent-to-add.
	flags, extended uint16
}

// blob is nil for a link, a submodule or a sparse folder.
func (e entry) blob() []byte {
	if e.mode>>12 != regularFile {
		return nil
	}
	return e.object
}

// A sink receives the entries of an index. It must copy any bytes that it keeps.
type sink interface {
	// reset comes first, with the number of entries and about the size of their records.
	reset(hash crypto.Hash, count, size int)
	add(entry)
}

// parse reads versions 2 to 4 from a file of this size, and returns the content of the extension
// "link" too. It keeps no part of the file in memory, half of which is times and sizes.
func parse(file io.Reader, size int, hash crypto.Hash, into sink) (link []byte, err error) {
	const headerSize = 12
	r, fixed := bufio.NewReaderSize(io.LimitReader(file, int64(size-hash.Size())), 64<<10), statSize+hash.Size()+2
	head := make([]byte, fixed+2)
	if _, err := io.ReadFull(r, head[:headerSize]); err != nil || string(head[:4]) != "DIRC" {
		return nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(head[4:]), int(binary.BigEndian.Uint32(head[8:]))
	if version < 2 || version > 4 || count > size/fixed || size > maxIndex {
		return nil, errDamaged
	}
	into.reset(hash, count, size-count*(statSize+2-recordHead))
	var e entry
	for paths := 0; count > 0; count, paths = count-1, paths+len(e.path) {
		// Version 4 can name many long paths in few bytes.
		if !e.read(r, head[:fixed], version) || paths > maxIndex {
			return nil, errDamaged
		}
		into.add(e)
	}
	for {
		if _, err := io.ReadFull(r, head[:8]); err == io.EOF {
			return link, nil
		} else if err != nil {
			return nil, errDamaged
		}
		var content bytes.Buffer
		kept := io.Discard
		if string(head[:4]) == "link" {
			kept = &content
		}
		if _, err := io.CopyN(kept, r, int64(binary.BigEndian.Uint32(head[4:]))); err != nil {
			return nil, errDamaged
		} else if content.Len() > 0 {
			link = content.Bytes()
		}
	}
}

// read replaces an entry with the next one, whose object points into head.
func (e *entry) read(r *bufio.Reader, head []byte, version uint32) bool {
	if _, err := io.ReadFull(r, head); err != nil {
		return false
	}
	flags := binary.BigEndian.Uint16(head[len(head)-2:])
	e.object, e.mode, e.flags, e.extended = head[statSize:len(head)-2], binary.BigEndian.Uint32(head[modeOffset:]), flags&userFlags, 0
	length, kept := len(head), 0
	if flags&extendedFlag != 0 {
		if _, err := io.ReadFull(r, head[:2]); err != nil {
			return false
		}
		e.extended, length = binary.BigEndian.Uint16(head), length+2
	}
	if version == 4 {
		next, _ := r.Peek(binary.MaxVarintLen32)
		dropped, size := offset(next)
		_, _ = r.Discard(size)
		kept = len(e.path) - dropped
	}
	name, err := r.ReadSlice(0)
	if err != nil || kept < 0 {
		return false
	}
	e.path = append(e.path[:kept], name[:len(name)-1]...)
	if version != 4 {
		_, err = r.Discard(-(length + len(name)) & 7)
	}
	return err == nil && int(flags&nameLength) == min(len(e.path), nameLength)
}

// offset reads git's variable-length integer.
func offset(data []byte) (value, size int) {
	for value = -1; size < len(data) && value <= maxPath; {
		c := data[size]
		value, size = (value+1)<<7|int(c&0x7f), size+1
		if c&0x80 == 0 {
			break
		}
	}
	return max(value, 0), size
}

// setBits reads an EWAH bitmap, and returns its bits below limit and what follows it.
func setBits(data []byte, limit int) (bits []int, rest []byte) {
	if len(data) < 12 || int(binary.BigEndian.Uint32(data[4:])) > (len(data)-12)/8 {
		return nil, nil
	}
	end := 8 + 8*int(binary.BigEndian.Uint32(data[4:]))
	at, literals := 0, uint64(0)
	for words := data[8:end]; len(words) > 0 && at < limit; words = words[8:] {
		word, length := binary.BigEndian.Uint64(words), 64
		if literals > 0 {
			literals--
		} else {
			// A marker: a run of equal bits, and the number of literal words after it.
			length, literals, word = 64*int(uint32(word>>1)), word>>33, -(word & 1)
		}
		for i := 0; word != 0 && i < length && at+i < limit; i++ {
			if word>>(i%64)&1 != 0 {
				bits = append(bits, at+i)
			}
		}
		at += length
	}
	return bits, data[end+4:]
}

// join applies a split index to the shared one that it builds on.
func join(shared, own []entry, bitmaps []byte) []entry {
	deleted, bitmaps := setBits(bitmaps, len(shared))
	replaced, _ := setBits(bitmaps, len(shared))
	for _, i := range replaced[:min(len(replaced), len(own))] {
		own[0].path = shared[i].path
		shared[i], own = own[0], own[1:]
	}
	for _, i := range deleted {
		shared[i] = entry{}
	}
	return append(shared, own...)
}
