package apt

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxLine bounds a line and a folded field. The longest in Debian 13, a Rust
// library's Provides, is about 75 kB.
const maxLine = 4 << 20

// scanStanzas reads Debian's control format. For each field, slot says where
// its value goes, or returns nil to skip it, so that the two thirds of an index
// that nobody needs are never copied. end is called after each stanza.
func scanStanzas(r io.Reader, slot func(key []byte) *string, end func() error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	var (
		open   bool
		target *string
		key    []byte
		value  []byte
	)
	flush := func() {
		if target != nil {
			*target = string(bytes.TrimSpace(value))
		}
		target = nil
	}
	for n := 1; lines.Scan(); n++ {
		line := lines.Bytes()
		switch {
		case len(bytes.TrimSpace(line)) == 0:
			if !open {
				continue
			}
			flush()
			open = false
			if err := end(); err != nil {
				return err
			}
		case line[0] == ' ' || line[0] == '\t':
			if !open {
				return fmt.Errorf("line %d continues no field", n)
			}
			if target != nil {
				if value = append(append(value, '\n'), line[1:]...); len(value) > maxLine {
					return fmt.Errorf("line %d: a field is longer than %d MiB", n, maxLine>>20)
				}
			}
		default:
			flush()
			name, rest, ok := bytes.Cut(line, []byte{':'})
			if !ok {
				return fmt.Errorf("line %d is not a field", n)
			}
			// Field names are not case-sensitive.
			key = key[:0]
			for _, c := range name {
				if 'A' <= c && c <= 'Z' {
					c += 'a' - 'A'
				}
				key = append(key, c)
			}
			open = true
			if target = slot(key); target != nil {
				value = append(value[:0], rest...)
			}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than %d MiB", maxLine>>20)
	} else if err != nil {
		return err
	}
	if !open {
		return nil
	}
	flush()
	return end()
}
