package snapshot

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes a new file that shares the blocks of source. After an error there is no file.
func cloneFile(source *os.File, dir int, name string) error {
	return unix.Fclonefileat(int(source.Fd()), dir, name, unix.CLONE_NOOWNERCOPY)
}
