// Package deb822 reads Debian's control format: indexes, dpkg's status file and
// apt's sources. pault.ag/go/debian has a reader too, but it takes about three
// times as long on Debian's index, is case-sensitive about names, and has no limits.
package deb822

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxField bounds a line and a folded field. The longest in Debian 13, a Rust
// library's Provides, is about 75 kB.
const maxField = 4 << 20

var errTooLong = fmt.Errorf("a field is longer than %d MiB", maxField>>20)

// Read fills in fields, which is keyed by lower-case names, from each paragraph
// in turn, and calls each. Fields that the paragraph lacks are empty. Those
// that are not asked for are never copied.
func Read(r io.Reader, fields map[string]*string, each func() error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxField)
	var (
		inParagraph bool
		target      *string
		value       []byte
	)
	// The end of the input reads as one more empty line.
	for n, more := 1, true; more; n++ {
		more = lines.Scan()
		if err := lines.Err(); err != nil {
			if errors.Is(err, bufio.ErrTooLong) {
				return errTooLong
			}
			return err
		}
		line := lines.Bytes()
		blank := !more || len(bytes.TrimSpace(line)) == 0
		switch {
		case blank && !inParagraph, !blank && line[0] == '#':
			continue
		case !blank && (line[0] == ' ' || line[0] == '\t'):
			if !inParagraph {
				return fmt.Errorf("line %d is indented, but follows no field", n)
			}
			value = append(append(value, '\n'), line[1:]...)
			if len(value) > maxField {
				return errTooLong
			}
			continue
		case !inParagraph:
			for _, field := range fields {
				*field = ""
			}
		case target != nil:
			*target = string(bytes.TrimSpace(value))
		}
		inParagraph = !blank
		if blank {
			if err := each(); err != nil {
				return err
			}
			continue
		}
		name, rest, ok := bytes.Cut(line, []byte{':'})
		if !ok {
			return fmt.Errorf("line %d is not a field", n)
		}
		target, value = fields[string(lower(bytes.TrimSpace(name)))], append(value[:0], rest...)
	}
	return nil
}

// lower works in place, since bytes.ToLower would allocate for every line.
func lower(name []byte) []byte {
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	return name
}
