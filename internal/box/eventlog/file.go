package eventlog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"boxbuild/internal/state"
)

// maxLine bounds a line. The longest is a header, at about 1 KiB a sandbox.
const maxLine = 64 << 20

// maxSegment is more than a header and two full lines, which no segment exceeds.
const maxSegment = 3 * maxLine

// header is the first line of every file.
type header struct {
	Format int             `json:"format"`
	State  json.RawMessage `json:"state,omitempty"`
}

// file is a segment, or a history: what is kept of several old segments.
type file struct {
	path  string
	first uint64 // no entry in it has a lower Seq
}

var fileName = regexp.MustCompile(`^(events|history)-([0-9]{16})\.jsonl$`)

func newFile(dir, kind string, first uint64) file {
	return file{filepath.Join(dir, fmt.Sprintf("%s-%016d.jsonl", kind, first)), first}
}

// list returns the log's files, oldest first.
func list(dir string) (histories, segments []file, err error) {
	names, err := os.ReadDir(dir)
	for _, name := range names {
		m := fileName.FindStringSubmatch(name.Name())
		if m == nil {
			continue
		}
		first, _ := strconv.ParseUint(m[2], 10, 64) // 16 digits always fit
		f := file{filepath.Join(dir, m[0]), max(first, 1)}
		if m[1] == "history" {
			histories = append(histories, f)
		} else {
			segments = append(segments, f)
		}
	}
	return histories, segments, err
}

// extent is where a file's complete entries lie. Beyond end is a torn write.
type extent struct {
	start, end int64
	entries    int
	last       uint64 // the Seq of the last one
}

func scanFile(path string, onEntry func(Entry) error) (extent, error) {
	f, err := os.Open(path)
	if err != nil {
		return extent{}, err
	}
	defer func() { _ = f.Close() }()
	return scan(path, f, nil, onEntry)
}

// scan parses one file. Whatever follows the last entry is a write that never
// finished, and is ignored. Anything else that is not an entry is damage.
func scan(path string, r io.Reader, onState func(json.RawMessage) error, onEntry func(Entry) error) (extent, error) {
	lines := splitLines(r)
	var h header
	if lines.Scan() && json.Unmarshal(lines.Bytes(), &h) == nil && h.Format > Format {
		return extent{}, fmt.Errorf("%s was %w (format %d; this one reads format %d): upgrade boxbuild", path, state.ErrNewer, h.Format, Format)
	}
	if err := lines.Err(); err != nil {
		return extent{}, fmt.Errorf("read %s: %w", path, err)
	}
	if h.Format != Format || onState != nil && onState(h.State) != nil {
		return extent{}, fmt.Errorf("%s: its first line is %w: restore the file, or move it away to go on without its events", path, state.ErrDamaged)
	}

	size := int64(len(lines.Bytes()))
	return scanEntries(path, lines, extent{start: size, end: size}, onEntry)
}

// scanEntries parses the lines that follow at.
func scanEntries(path string, lines *bufio.Scanner, at extent, onEntry func(Entry) error) (extent, error) {
	for bad := false; lines.Scan(); {
		var e Entry
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.Seq <= at.last || e.Type == "" {
			bad = true
			continue
		}
		if bad {
			return at, fmt.Errorf("%s: line %d is %w: delete that line to go on without it", path, at.entries+2, state.ErrDamaged)
		}
		if err := onEntry(e); err != nil {
			return at, err
		}
		at.last, at.entries = e.Seq, at.entries+1
		at.end += int64(len(lines.Bytes()))
	}
	if err := lines.Err(); err != nil {
		return at, fmt.Errorf("read %s: %w", path, err)
	}
	return at, nil
}

// splitLines splits after each newline, and drops a last line that has none.
func splitLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i+1], nil
		}
		return 0, nil, nil
	})
	return lines
}

func marshalLine(v any) ([]byte, error) {
	line, err := json.Marshal(v)
	if len(line) >= maxLine {
		return nil, fmt.Errorf("a line of the event log would exceed %d MiB", maxLine>>20)
	}
	return append(line, '\n'), err
}

// appendAt durably replaces whatever follows offset with data, or with nothing.
func appendAt(path string, offset int64, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = f.Truncate(offset); err == nil {
		_, err = f.WriteAt(data, offset)
	}
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		_ = f.Truncate(offset)
	}
	return errors.Join(err, f.Close())
}

// TempSuffix ends the name under which WriteFile prepares a file.
const TempSuffix = ".new"

// WriteFile durably replaces a file, all at once. The caller holds a lock that
// covers it, so the temporary name is fixed and crashes cannot pile them up. A
// file of that name is overwritten in place, so its space serves on a full disk.
func WriteFile(path string, data []byte) error {
	temp := path + TempSuffix
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = errors.Join(f.Truncate(int64(len(data))), f.Sync())
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	d, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
