package projectfile

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"boxbuild/internal/text"
)

// lineEnd matches what files.Text reads as the end of a line.
var lineEnd = text.Regexp(`\r\r\n|\r\n|\r|\n`)

// asSaved returns the bytes of an edited text, with the encoding of the file and the end that each of its lines had.
func (p *Project) asSaved(edited string) ([]byte, error) {
	saved := encoding.Nop
	switch {
	case bytes.HasPrefix(p.Data, []byte("\ufeff")):
		saved = unicode.UTF8BOM
	case bytes.HasPrefix(p.Data, []byte{0xff, 0xfe}):
		saved = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(p.Data, []byte{0xfe, 0xff}):
		saved = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	raw, err := saved.NewDecoder().String(string(p.Data))
	if err != nil {
		return nil, err
	}
	ends := lineEnd().FindAllString(raw, -1)
	before, after := strings.Split(p.text, "\n"), strings.Split(edited, "\n")
	// Lines are counted from the top as far as the edit, and after it from the bottom.
	tail := 0
	for tail < min(len(before), len(after)) && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	var out strings.Builder
	for i, line := range after[:len(after)-1] {
		was := min(i, len(before)-tail-1)
		if i >= len(after)-tail {
			was = i + len(before) - len(after)
		}
		end := "\n"
		if len(ends) > 0 {
			end = ends[max(0, min(was, len(ends)-1))]
		}
		out.WriteString(line + end)
	}
	return saved.NewEncoder().Bytes([]byte(out.String() + after[len(after)-1]))
}
