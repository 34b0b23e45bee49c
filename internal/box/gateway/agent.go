package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// The ssh agent protocol's messages, from OpenSSH's PROTOCOL.agent.
const (
	agentFailure   = 5
	agentList      = 11
	agentSign      = 13
	agentExtension = 27
	// maxAgentMessage is OpenSSH's own limit.
	maxAgentMessage = 256 << 10
)

// sessionBind tells the agent which server a signature is for. Keys added with
// "ssh-add -h" work only with it.
var sessionBind = append([]byte{agentExtension, 0, 0, 0, 24}, "session-bind@openssh.com"...)

// agentAllows permits listing keys and signing. The rest of the protocol would let the box
// delete keys, lock the agent, or have it load a library on the host.
func agentAllows(request []byte) bool {
	return request[0] == agentList || request[0] == agentSign || bytes.HasPrefix(request, sessionBind)
}

func (g *Gateway) serveAgent(ctx context.Context, box net.Conn) {
	e := newEntry(kindAgent)
	defer g.log.record(e)
	agent, err := new(net.Dialer).DialContext(ctx, "unix", g.agent)
	if err != nil {
		e.err = fmt.Errorf("the host's ssh agent does not answer: %w", err)
		return
	}
	defer func() { _ = agent.Close() }()
	defer context.AfterFunc(ctx, func() { _ = agent.Close() })()
	e.err = filterAgent(box, agent, e)
}

// filterAgent passes requests and replies until either side ends. It returns
// the last refusal, if there was one.
func filterAgent(box, agent io.ReadWriter, e *entry) (refused error) {
	for {
		request, err := readAgentMessage(box)
		if _, bad := errors.AsType[*refusal](err); bad {
			return err
		} else if err != nil {
			return refused
		}
		reply := []byte{0, 0, 0, 1, agentFailure}
		if agentAllows(request[4:]) {
			if _, err = agent.Write(request); err == nil {
				reply, err = readAgentMessage(agent)
			}
			if err != nil {
				return fmt.Errorf("the host's ssh agent: %w", err)
			}
			e.sent.Add(int64(len(request)))
			e.received.Add(int64(len(reply)))
		} else if request[4] != agentExtension { // Clients routinely probe for extensions.
			refused = refusef("the box may only list the ssh agent's keys and sign with them")
		}
		if _, err := box.Write(reply); err != nil {
			return refused
		}
	}
}

// readAgentMessage returns a message with its four bytes of length.
func readAgentMessage(r io.Reader) ([]byte, error) {
	message := make([]byte, 4)
	if _, err := io.ReadFull(r, message); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(message)
	if size == 0 || size > maxAgentMessage {
		return nil, refusef("an ssh agent message was empty or over %d KiB", maxAgentMessage>>10)
	}
	message = append(message, make([]byte, size)...)
	_, err := io.ReadFull(r, message[4:])
	return message, err
}
