package gateway

import (
	"errors"
	"os"
	"path/filepath"

	"boxbuild/internal/files"
)

const (
	// maxLogSize is about 100,000 connections.
	maxLogSize  = 16 << 20
	maxLogFiles = 100
	maxLogTotal = 256 << 20
)

// LogFile is one box's log, at this path in a folder that holds only such logs. It is
// created with its first line. When full, it is renamed with the suffix ".1". Creating a
// file deletes the oldest ones over the folder's limits.
type LogFile string

// Write reopens the file each time, so a log that was pruned, or that the user deleted, is recreated.
func (l LogFile) Write(line []byte) (int, error) {
	path := string(l)
	info, err := os.Stat(path)
	full := err == nil && info.Size()+int64(len(line)) > maxLogSize
	if full {
		if err := os.Rename(path, path+".1"); err != nil {
			return 0, err
		}
	}
	if full || err != nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return 0, err
		}
		pruneLogs(filepath.Dir(path))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}

// pruneLogs ignores errors: other boxes prune the same folder at the same time.
func pruneLogs(dir string) {
	var total int64
	for i, log := range files.NewestFirst(dir) {
		total += log.Size()
		if i >= maxLogFiles-1 || total > maxLogTotal {
			_ = os.Remove(filepath.Join(dir, log.Name()))
		}
	}
}
