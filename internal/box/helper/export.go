package helper

import (
	"strconv"

	"boxbuild/internal/box/contract"
)

// AcceptGateway is the relay of an exported box. It waits for the gateway to connect, and again whenever that has gone.
// It meets Gate.Relay.
func AcceptGateway() []string {
	return verb("restart", "accept", strconv.Itoa(contract.RelayPort), relayFile)
}

// CheckClosed fails, and says why, if the box can connect to its gateway's Pod. Its policy forbids that.
func CheckClosed() []string { return verb("check-closed", strconv.Itoa(contract.RelayPort)) }

// AfterClone holds the command that follows until the workspace has been sent. The name is for its message.
func AfterClone(name string) []string { return verb("after-clone", name) }

// RelayListens succeeds while the relay has a gateway.
func RelayListens() []string { return []string{"/usr/bin/test", "-e", relayFile} }

// Idle keeps an exported box alive.
func Idle() []string { return Shell(": >" + setupFile + "; exec sleep infinity") }

// IsIdle succeeds once [Idle] has begun.
func IsIdle() []string { return []string{"/usr/bin/test", "-e", setupFile} }
