// Package terminal connects the user's terminal to a box, and restores it to a usable state however the box left it.
package terminal

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/containerd/console"
	"golang.org/x/sys/unix"
)

func of(stream any) (console.Console, bool) {
	file, ok := stream.(*os.File)
	if !ok || file == nil {
		return nil, false
	}
	c, err := console.ConsoleFromFile(file)
	return c, err == nil
}

// Is reports whether a reader or writer is a terminal.
func Is(stream any) bool {
	_, ok := of(stream)
	return ok
}

// Background reports whether this process is a background job of that terminal,
// and so would be stopped for reading from it.
func Background(stream any) bool {
	c, ok := of(stream)
	if !ok {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(c.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != 0 && foreground != syscall.Getpgrp()
}

// Size is the size of a terminal. It is 24 by 80 for anything else, and for a
// terminal whose size nobody has set.
func Size(stream any) (rows, cols uint) {
	if c, ok := of(stream); ok {
		if size, err := c.Size(); err == nil && size.Height > 0 && size.Width > 0 {
			return uint(size.Height), uint(size.Width)
		}
	}
	return 24, 80
}

// Raw passes every key through, Ctrl-C included, until restore is called. It
// does nothing to what is not a terminal.
func Raw(stream any) (restore func(), err error) {
	c, ok := of(stream)
	if !ok {
		return func() {}, nil
	}
	if err := c.SetRaw(); err != nil {
		return nil, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	// SetRaw leaves this on, and a lone line feed is a cursor movement to a
	// full-screen program.
	_ = console.ClearONLCR(c.Fd())
	// A terminal that cannot be reset has hung up.
	return sync.OnceFunc(func() { _ = c.Reset() }), nil
}

// OnResize calls resized after each change of the window, until stop is called.
func OnResize(resized func()) (stop func()) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			resized()
		}
	}()
	return sync.OnceFunc(func() {
		signal.Stop(changes)
		close(changes)
	})
}
