package runtime

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/work"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
)

// RunOptions describes one command in a box of its own.
type RunOptions struct {
	Spec Spec
	// Workspace is mounted at /workspace, and found as by [FindWorkspace].
	Workspace string
	// Dir is the folder in which the command starts, relative to the workspace. With
	// no Workspace either, it is the current folder if the workspace holds that.
	Dir string
	// Clone names a private clone of the workspace's repository, which the box gets in
	// its place. The first run with a name makes the clone, and later ones continue it.
	Clone string
	// Command defaults to the image's own, which is the agent.
	Command []string
	Streams Streams
	// Gateway serves Spec.Network for as long as the command runs.
	Gateway Gateway
	// Signals are passed on to the command's process group. The box is killed if
	// it outlives a SIGTERM or SIGHUP by ten seconds, or gets a third SIGINT.
	Signals <-chan os.Signal
}

// Streams connects a command in a box to the caller.
type Streams struct {
	// Stdin is read until it ends, which the command sees as the end of its input.
	// Nil is no input. A Read that blocks may outlive the command.
	Stdin io.Reader
	// Stdout and Stderr are never written to at once. Nil discards. One that is the
	// *os.File of a terminal gets no request to read the clipboard.
	Stdout, Stderr io.Writer
	// TTY gives the command a terminal, all of whose output goes to Stdout. Where
	// Stdin and Stdout are a terminal themselves, it is put in raw mode, its size
	// is followed, and it is restored at the end.
	TTY bool
}

// Gateway is what the process that serves a box's Network keeps to itself.
// None of it is stored with the box. The zero value is ready to use.
type Gateway struct {
	// APIKey is put on a run's requests to the provider. The box has only a
	// placeholder. Empty means the provider's variable in Spec.Env. A monitor refuses it.
	APIKey string
	// Keys gives a monitor the value of a provider's variable. Nil means its own
	// environment. A sandbox that was made without that variable gets no key.
	Keys interface{ Key(variable string) string }
	// SSHAuthSock is the ssh agent's socket. Empty means $SSH_AUTH_SOCK.
	SSHAuthSock string
	// Log takes one Write, of one JSON line, for each connection. The writes of
	// one Run or Monitor do not overlap. Nil means a file of bounded size for each
	// box, in the folder egress-v1 of Options.StateDir.
	Log io.Writer
}

// Result is how a command ended.
type Result struct {
	// ExitCode follows the shell: 126 for a command that cannot be run, 127 for
	// one that is not found, and 128 plus the number of a fatal signal.
	ExitCode int
	// OOMKilled says that the memory limit killed a process of the box, which
	// need not have been the command itself.
	OOMKilled bool
}

// Run runs one command in a new box, and removes the box. Only the workspace
// and its state volume last. A command that fails is a Result and no error.
// Cancelling ctx kills the box. If the engine then does not answer, or does not
// after a signal that ends the box, Run gives it up with [ErrUnavailable].
//
// The box gets the restrictions of each boxbuild.toml in or above a folder that it mounts
// or clones: hidden and private files, network, provider, runtime and limits. A field that
// the Spec sets, such as Network.Mode, wins. Sandboxes and exports do likewise.
//
// If this process is killed, your program is started once more to kill the box. That
// process never reaches main. The next Run removes such a box.
func (e *Engine) Run(ctx context.Context, opts RunOptions) (Result, error) {
	dir, err := workspace.Find(opts.Workspace)
	if err != nil {
		return Result{}, err
	}
	start := opts.Dir
	if start == "" && opts.Workspace == "" {
		start = workspace.CurrentFolderIn(dir)
	}
	if start != "" && !filepath.IsLocal(start) {
		return Result{}, fault.Invalid("cannot start in %q: %s takes a folder inside the workspace, relative to that", start, fault.Field("RunOptions.Dir"))
	}
	req := request{
		Kind: plan.Run, Folders: mounts.Folders{{Source: dir, Target: contract.Workspace}}, Clone: opts.Clone,
		Command: opts.Command, Dir: path.Join(contract.Workspace, start), APIKey: opts.Gateway.APIKey,
	}
	clones := work.New(e.boxes).Use()
	defer clones.End()
	result, err := e.boxes.Run(ctx, container.RunOptions{
		Workspace: dir, Clone: opts.Clone, Streams: container.Streams(opts.Streams), Signals: opts.Signals,
		Gateway: container.Gateway{SSHAuthSock: opts.Gateway.SSHAuthSock, Log: opts.Gateway.Log},
		Draft:   func(ctx context.Context) (*container.Draft, error) { return e.draft(ctx, opts.Spec, req, clones) },
		Started: clones.CopyRest,
	})
	settling, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-opts.Signals:
			cancel()
		case <-settling.Done():
		}
	}()
	clones.Settle(settling)
	return Result(result), err
}

// FindWorkspace returns the real, absolute path of the folder that a run mounts: dir,
// or for "" the root of the project that the current folder is in. A boxbuild.toml above
// that folder counts once it is approved. Outside a project it is ./workspace, if git
// tracks nothing there, or else the current folder. The home folder and the folders
// above it are refused.
func FindWorkspace(dir string) (string, error) { return workspace.Find(dir) }
