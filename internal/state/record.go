package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/internal/files"
)

// The errors of a file that exists and cannot be used. They follow its name and "was" or "is".
var (
	ErrNewer   = errors.New("written by a newer boxbuild")
	ErrDamaged = errors.New("damaged")
)

// A Format describes one kind of record, which is a file of JSON.
type Format struct {
	// Version is the newest that this program reads. It is 0 for records that have none.
	Version int
	MaxSize int64
	// Indent is for records that people may read.
	Indent bool
	// Repair tells the user what to do about a damaged record.
	Repair string
}

// Read decodes the file at path into record. version points to the record's own field for
// that, or is nil. The error is [files.Absent] if there is no such file, and otherwise may
// match [ErrNewer] or [ErrDamaged].
func (f Format) Read(path string, record any, version *int) error {
	data, err := files.Read(path, f.MaxSize)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, record)
	switch {
	// First, since a newer record need not fit this program's types.
	case version != nil && *version > f.Version:
		return fmt.Errorf("%s was %w; upgrade this one", path, ErrNewer)
	case err != nil, version != nil && *version < 1:
		return f.Damaged(path)
	}
	return nil
}

// Damaged returns the error for a record whose content makes no sense.
func (f Format) Damaged(path string) error {
	if f.Repair == "" {
		return fmt.Errorf("%s is %w", path, ErrDamaged)
	}
	return fmt.Errorf("%s is %w; %s", path, ErrDamaged, f.Repair)
}

// Write is [WriteFile] for a record.
func (f Format) Write(path string, record any) error {
	data, err := f.encode(record)
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// WriteUnsynced is Write without the wait for the disk, which would slow down each run. Only
// a power cut can damage such a record. No other process may write it at the same time.
func (f Format) WriteUnsynced(path string, record any) error {
	return f.writeDraft(path, record, os.Rename)
}

// Create is WriteUnsynced for a new record. If the path is taken, the error matches fs.ErrExist.
func (f Format) Create(path string, record any) error {
	return f.writeDraft(path, record, func(draft, path string) error {
		err := os.Link(draft, path)
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
			// The file system has no hard links.
			return os.Rename(draft, path)
		}
		return err
	})
}

const draftSuffix = ".new"

func (f Format) writeDraft(path string, record any, place func(draft, path string) error) error {
	data, err := f.encode(record)
	if err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+draftSuffix)
	// A draft that a killed process left may still be linked to the record.
	_ = os.Remove(draft)
	defer func() { _ = os.Remove(draft) }()
	if err := inFolder(path, func() error { return os.WriteFile(draft, data, 0o600) }); err != nil {
		return err
	}
	return Unwritable(place(draft, path))
}

// IsDraft reports whether a file's name is that of a record which is being written, or was when its process was killed.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, draftSuffix)
}

func (f Format) encode(record any) (data []byte, err error) {
	if f.Indent {
		data, err = json.MarshalIndent(record, "", "  ")
	} else {
		data, err = json.Marshal(record)
	}
	return append(data, '\n'), err
}

// WriteFile replaces a file completely or not at all, and returns once it is on the disk.
// It makes the folders above it.
func WriteFile(path string, data []byte) error {
	return inFolder(path, func() error { return files.Write(path, data, 0o600) })
}

// inFolder calls create, and again if the folder of path had to be made first.
func inFolder(path string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = create()
		}
	}
	return Unwritable(err)
}

// List returns the names in dir that end in suffix, sorted and without the suffix. It
// leaves out files that are still being written. A missing folder is empty.
func List(dir, suffix string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if files.Absent(err) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, err
}

// Remove deletes files, and folders with all that is in them. A missing one is no error.
func Remove(paths ...string) (err error) {
	for _, path := range paths {
		if failed := os.RemoveAll(path); !files.Absent(failed) {
			err = errors.Join(err, failed)
		}
	}
	return Unwritable(err)
}

// Due reports whether a periodic job should run now, and notes that in the time of the file stamp.
func Due(stamp string, interval time.Duration) bool {
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < interval {
		return false
	}
	return os.WriteFile(stamp, nil, 0o600) == nil
}
