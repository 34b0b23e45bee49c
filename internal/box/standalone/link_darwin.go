package standalone

import "syscall"

// The gateway's image is for Linux.
func setUserTimeout(_, _ string, _ syscall.RawConn) error { return nil }
