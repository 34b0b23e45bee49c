package hostenv

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// decode returns a file's text with plain line ends. Windows PowerShell's ">"
// writes UTF-16, and Notepad has long written a byte order mark.
func decode(data []byte) (string, error) {
	if wide := wideEncoding(data); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, '\ufffd') {
			return "", errMixed
		}
		data = decoded
	}
	// DOS's end-of-file mark.
	text := strings.TrimRight(string(data), "\x1a")
	if strings.Contains(text, "\x00") {
		return "", errMixed
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text), nil
}

var errMixed = errors.New("is not text, or mixes encodings (PowerShell's >> appends UTF-16); save it as UTF-8")

// wideEncoding goes by the byte order mark, or else by where the NUL of the
// first character lies.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), len(data) > 1 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), len(data) > 1 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
