// Package detached has what the keepers of sandboxes and of editors' boxes share. Such a box
// outlives every command, so its keeper needs its own process.
package detached

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Command starts this program again under another name, since it is the only one that is sure to exist.
// The argument is only for whoever lists the processes.
func Command(name, argument string) (cmd *exec.Cmd, err error) {
	// This path still leads to a program that has been deleted or upgraded.
	program := "/proc/self/exe"
	if _, err := os.Stat(program); err != nil {
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	return &exec.Cmd{Path: program, Args: []string{name, argument}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, nil
}

// Become calls run and exits, if this process is a [Command] of that name. It is for an init
// function, so that the program's main never starts.
func Become(name string, run func()) {
	if os.Args[0] != name {
		return
	}
	// The reader may be gone, and that must not end the keeper.
	signal.Ignore(syscall.SIGPIPE)
	run()
	os.Exit(0)
}
