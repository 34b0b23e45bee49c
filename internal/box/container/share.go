package container

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// sharedDir, among the records, holds what boxbuild itself mounts.
const sharedDir = "mounts-v1"

// share returns a file that holds content and that the engine can mount for any
// uid. It lies with the records because Docker Desktop shares the home folder
// and not /etc, and because a sandbox needs it again at each start.
func (e *Engine) share(content []byte) (string, error) {
	dir := filepath.Join(e.StateDir, sharedDir)
	file := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(content)))
	if info, err := os.Stat(file); err == nil && info.Size() == int64(len(content)) {
		return file, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fault.Records(err)
	}
	temp, err := files.Create(file, 0o444)
	if err != nil {
		return "", fault.Records(err)
	}
	defer func() { _ = temp.Cleanup() }()
	if _, err := temp.Write(content); err != nil {
		return "", fault.Records(err)
	}
	// A rename would take the file from under a run that has just mounted it.
	if err := temp.Link(); err != nil {
		if info, statErr := os.Stat(file); statErr != nil || info.Size() != int64(len(content)) {
			return file, fault.Records(temp.CloseAtomicallyReplace())
		}
	}
	return file, nil
}
