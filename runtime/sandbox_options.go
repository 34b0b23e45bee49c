package runtime

import (
	"io"
	"os"
	"time"
)

// CreateOptions describes a sandbox. Only Spec.Image is required.
type CreateOptions struct {
	Spec Spec
	// Repos are mounted under /workspace, which is itself one of the sandbox's
	// own volumes.
	Repos []Repo
	// Clone gives it a private clone of each repository, named by the workspace's id,
	// in place of the folder.
	Clone bool
	// Disk bounds, in bytes, what the sandbox keeps in its own volumes. A health
	// check stops a sandbox that is over it. The default is 5 GiB.
	Disk int64
	// NATSURL becomes NATS_URL in the box, with host.docker.internal in place of
	// a loopback host. It may list several servers, with commas between.
	NATSURL string
	// Command runs at each start. Its output is the sandbox's logs, and its end
	// is the sandbox's. With none, the sandbox waits for Exec and Attach.
	Command []string
}

// AttachOptions connects a terminal to the agent.
type AttachOptions struct {
	// Stdin and Stdout are the terminal, as in [Streams].
	Stdin  io.Reader
	Stdout io.Writer
	// Dir is the project's folder, as in [ExecOptions]. The default is the
	// sandbox's repository if it has exactly one, and otherwise /workspace.
	Dir string
	// Args are for the agent's TUI, such as "--session", ID. With none, it
	// shows the last session.
	Args []string
	// Env is added to the TUI's environment, for TERM and its like.
	Env map[string]string
	// Signals are passed on to the TUI, as in [ExecOptions].
	Signals <-chan os.Signal
}

// MonitorOptions configures [Sandboxes.Monitor].
type MonitorOptions struct {
	// Interval is the time between two health checks of one sandbox. The default
	// is 30 seconds, and the least is one. [Options.Warn] is told if it is not kept.
	Interval time.Duration
	// Gateway serves the sandboxes whose Network needs one.
	Gateway Gateway
}
