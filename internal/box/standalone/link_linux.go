package standalone

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// setUserTimeout bounds the wait for an acknowledgement. Keepalive covers only a connection that is idle.
func setUserTimeout(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		// A sandboxed runtime may lack the option.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silentTime.Milliseconds()))
	})
}
