package owner

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

func isMountRoot(dir string) bool {
	var st, above unix.Stat_t
	return unix.Stat(dir, &st) != nil || unix.Stat(filepath.Dir(dir), &above) != nil || st.Dev != above.Dev
}

func inMemory(string) bool { return false }
