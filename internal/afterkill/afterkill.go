// Package afterkill lets a program act on its own death, even by SIGKILL.
package afterkill

import (
	"os"
	"os/exec"
	"syscall"
)

// Start runs this program again if this process dies before it calls cancel. That program calls [Become].
// What waits meanwhile is a shell, which costs far less to start.
func Start(name string, arguments ...string) (cancel func(), err error) {
	// The open file outlasts a program that has been deleted or upgraded.
	program, inherited := "/proc/self/fd/3", []*os.File(nil)
	if self, err := os.Open("/proc/self/exe"); err == nil {
		defer func() { _ = self.Close() }()
		inherited = append(inherited, self)
	} else if program, err = os.Executable(); err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", append([]string{"-c", `read -r line; exec "$@"`, name, program, "--" + name}, arguments...)...)
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", inherited, &syscall.SysProcAttr{Setsid: true}
	// Nothing is written. The kernel closes the pipe when this process dies.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// Become calls run and exits, if [Start] has run this process under that name. It is for an init
// function, so that the program's main never starts.
func Become(name string, run func(arguments []string)) {
	if len(os.Args) > 1 && os.Args[1] == "--"+name {
		run(os.Args[2:])
		os.Exit(0)
	}
}
