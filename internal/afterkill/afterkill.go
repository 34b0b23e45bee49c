// Package afterkill lets a program act on its own death, even by SIGKILL.
package afterkill

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"boxbuild/internal/wait"
)

// These are not on the command line, where 'pkill -f' for the program's name would match them.
const (
	programVariable = "AFTERKILL_PROGRAM"
	jobVariable     = "AFTERKILL_JOB"
)

// script outlives the signals with which a logout ends every process.
const script = `trap '' HUP INT TERM; read -r line; exec "$` + programVariable + `" "--$0"`

// Start runs this program again if this process dies before it calls cancel. That program calls [Become],
// and gets job as JSON. What waits meanwhile is a shell, which costs far less to start, and is replaced if it is killed.
func Start(name string, job any) (cancel func(), err error) {
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	shell, err := startShell(ctx, name, encoded)
	if err != nil {
		stop()
		return nil, err
	}
	var replacing sync.WaitGroup
	replacing.Go(func() {
		for shell != nil {
			_ = shell.Wait()
			shell = nil
			for range wait.Tries(ctx, time.Second) {
				if shell, _ = startShell(ctx, name, encoded); shell != nil {
					break
				}
			}
		}
	})
	return func() {
		stop()
		replacing.Wait()
	}, nil
}

// startShell starts a shell that is killed when ctx ends.
func startShell(ctx context.Context, name string, job []byte) (*exec.Cmd, error) {
	// The open file outlasts a program that has been deleted or upgraded.
	program, inherited := "/proc/self/fd/3", []*os.File(nil)
	if self, err := os.Open("/proc/self/exe"); err == nil {
		defer func() { _ = self.Close() }()
		inherited = append(inherited, self)
	} else if program, err = os.Executable(); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script, name)
	cmd.Env = append(os.Environ(), programVariable+"="+program, jobVariable+"="+string(job))
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", inherited, &syscall.SysProcAttr{Setsid: true}
	// Nothing is written. The kernel closes the pipe when this process dies.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd, nil
}

// Become calls run and exits, if [Start] has run this process under that name. It is for an init
// function, so that the program's main never starts.
func Become[Job any](name string, run func(Job)) {
	var job Job
	if len(os.Args) > 1 && os.Args[1] == "--"+name && json.Unmarshal([]byte(os.Getenv(jobVariable)), &job) == nil {
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
		run(job)
		os.Exit(0)
	}
}
