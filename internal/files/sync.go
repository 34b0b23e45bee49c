package files

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Sync returns once these files and folders are on the disk, and skips those that do not exist.
// It asks for several at once, which a journal answers with one commit.
func Sync(paths ...string) error {
	var syncing errgroup.Group
	syncing.SetLimit(16)
	for _, path := range paths {
		syncing.Go(func() error {
			f, err := os.Open(path)
			if Absent(err) {
				return nil
			} else if err != nil {
				return err
			}
			defer func() { _ = f.Close() }()
			// Some file systems cannot sync a folder.
			if err := f.Sync(); !errors.Is(err, unix.EINVAL) {
				return err
			}
			return nil
		})
	}
	return syncing.Wait()
}
