package runtime

import (
	"context"
	"errors"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// execer is the part of the Engine API that carries the gateway into a box.
type execer interface {
	ExecCreate(context.Context, string, client.ExecCreateOptions) (client.ExecCreateResult, error)
	ExecAttach(context.Context, string, client.ExecAttachOptions) (client.ExecAttachResult, error)
}

// egress is the host's side of one box's Network.
type egress struct{ network Network }

// applyNetwork rewrites a container's finished configuration for n.
func applyNetwork(n Network, _ Gateway, _ *container.Config, host *container.HostConfig) (*egress, error) {
	if err := n.Validate(); err != nil {
		return nil, err
	}
	if n.closed() {
		host.NetworkMode = "none"
	}
	return &egress{network: n}, nil
}

// resumeEgress rebuilds the egress of an existing container from its labels.
func resumeEgress(map[string]string, Gateway) (*egress, error) { return &egress{}, nil }

// needed reports whether the box depends on serve.
func (e *egress) needed() bool { return e.network.Mode == NetworkAllowlist || e.network.SSHAgent }

// holdCommand makes the entrypoint wait for serve before it starts the command.
func (e *egress) holdCommand(*container.Config) {}

// open takes what serve needs from the host, so that a busy port fails early.
func (e *egress) open() error { return nil }

// close gives back what open took.
func (e *egress) close() {}

// serve connects a started container until ctx ends or the container stops.
func (e *egress) serve(context.Context, execer, string) error {
	if e.needed() {
		return errors.New("the gateway is not available in this build")
	}
	return nil
}

// summary names the hosts that were refused. It is empty if there were none.
func (e *egress) summary() string { return "" }
