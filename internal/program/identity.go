package program

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity differs for any two programs on this machine, also for two builds of one version. It is known only on
// Linux: elsewhere the program can be found only by its path, where an upgrade may have put another.
func Identity() (id string, known bool) {
	var st unix.Stat_t
	if unix.Stat("/proc/self/exe", &st) != nil {
		return "", false
	}
	return fmt.Sprint(st.Dev, st.Ino, st.Size, st.Ctim.Nano()), true
}
