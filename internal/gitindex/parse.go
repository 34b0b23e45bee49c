package gitindex

import (
	"bytes"
	"encoding/binary"
	"errors"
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
func (e *entry) blob() []byte {
	if e.mode>>12 != regularFile {
		return nil
	}
	return e.object
}

// parse reads versions 2 to 4, and returns the content of the extension "link" too.
func parse(data []byte, hashSize int) (entries []entry, link []byte, err error) {
	const headerSize = 12
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return nil, nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	rest, fixed := data[headerSize:len(data)-hashSize], statSize+hashSize+2
	if version < 2 || version > 4 || count > len(rest)/fixed {
		return nil, nil, errDamaged
	}
	entries = make([]entry, 0, count)
	var previous []byte
	for budget := maxIndex; len(entries) < count; {
		if len(rest) < fixed+2 {
			return nil, nil, errDamaged
		}
		flags := binary.BigEndian.Uint16(rest[fixed-2:])
		e := entry{object: rest[statSize : statSize+hashSize], mode: binary.BigEndian.Uint32(rest[modeOffset:]), flags: flags & userFlags}
		start, kept := fixed, 0
		if flags&extendedFlag != 0 {
			e.extended = binary.BigEndian.Uint16(rest[fixed:])
			start += 2
		}
		if version == 4 {
			dropped, size := offset(rest[start:])
			start, kept = start+size, len(previous)-dropped
		}
		length := bytes.IndexByte(rest[start:], 0)
		end := start + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		// Version 4 can name many long paths in few bytes.
		if budget -= kept; length < 0 || kept < 0 || end > len(rest) || budget < 0 {
			return nil, nil, errDamaged
		}
		if e.path = rest[start : start+length]; kept > 0 {
			e.path = append(previous[:kept:kept], e.path...)
		}
		if int(flags&nameLength) != min(len(e.path), nameLength) {
			return nil, nil, errDamaged
		}
		entries, previous, rest = append(entries, e), e.path, rest[end:]
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return nil, nil, errDamaged
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "link" {
			link = rest[8:end]
		}
		rest = rest[end:]
	}
	return entries, link, nil
}

// offset reads git's number of variable width.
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
