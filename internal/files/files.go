// Package files is the one place that bounds a read, turns bytes into text and
// replaces a file.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge is matched by the error of a read that passed its limit.
var ErrTooLarge = errors.New("over the limit")

// ErrNotText is matched by the error for bytes that [Text] refuses. Its text is
// meant to follow a file's name.
var ErrNotText = errors.New("is not text, or mixes encodings (PowerShell's >> appends UTF-16); save it as UTF-8")

// Limit returns a reader that fails where r would give more than limit bytes.
func Limit(r io.Reader, limit int64) io.Reader { return &limited{r: r, limit: limit} }

type limited struct {
	r        io.Reader
	n, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.n += int64(n)
	if l.n > l.limit {
		return 0, TooLarge(l.limit)
	}
	return n, err
}

// TooLarge returns an ErrTooLarge that names the limit.
func TooLarge(limit int64) error {
	return fmt.Errorf("%w of %s", ErrTooLarge, units.CustomSize("%.4g %s", float64(limit), 1024, []string{"bytes", "KiB", "MiB", "GiB"}))
}

// ReadAll reads r to its end, and fails once it has given more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(Limit(r, limit))
	if errors.Is(err, ErrTooLarge) {
		return nil, err
	}
	return data, err
}

// Read returns a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	// A buffer that has to grow costs more than the read.
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil {
		data.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	}
	_, err = data.ReadFrom(Limit(f, limit))
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	return data.Bytes(), err
}

// ErrNotRegular is matched by the error of [ReadRegular] for a folder, a pipe or a device.
var ErrNotRegular = errors.New("is neither a file nor a link to one")

// ReadRegular is [Read] for a folder that a box may have written. Opening a pipe
// there would wait for ever. Its error for the limit does not name the file.
func ReadRegular(dir fs.FS, name string, limit int64) ([]byte, error) {
	f, _, err := OpenRegular(dir, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return ReadAll(f, limit)
}

// OpenRegular is [ReadRegular] for a file that is read in parts. It also returns the size.
func OpenRegular(dir fs.FS, name string) (fs.File, int64, error) {
	info, err := fs.Stat(dir, name)
	if err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s %w", name, ErrNotRegular)
	}
	f, err := dir.Open(name)
	return f, info.Size(), err
}

// ReadText is [Read] and then [Text].
func ReadText(path string, limit int64) (string, error) {
	data, err := Read(path, limit)
	if err != nil {
		return "", err
	}
	text, err := Text(data)
	if err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text decodes UTF-8, or UTF-16 with a byte order mark, and ends each line with
// "\n". A NUL marks every other wide encoding, and two encodings in one file.
func Text(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return "", ErrNotText
	} else if !strings.Contains(text, "\r") {
		return text, nil
	}
	return lineEnds.Replace(text), nil
}
