package helper

import (
	"strings"
	"time"

	"boxbuild/internal/box/contract"
)

// A need is met once its file exists. The helper words its messages by the last word.
const (
	coversFile   = "/tmp/.boxbuild-covers"
	servicesFile = "/tmp/.boxbuild-services"
	relayFile    = "/tmp/.boxbuild-relay"
)

// RelayTimeout is how long a run's command waits for its relay.
const RelayTimeout = time.Minute

// A Gate lists what a box's command waits for. Each need is met by a command that the
// host runs in the box. Services and Relay have timeouts, which only end a box whose host has
// gone: a host that is alive gives up earlier, and says why. Covers waits for the sandbox's next keeper.
type Gate struct {
	// Covers is met by [OpenForCovers], once the secrets that appeared after a sandbox was created are hidden.
	Covers bool `json:"covers,omitempty"`
	// Services is met by [Commands.OpenForServices].
	Services bool `json:"services,omitempty"`
	// Relay is met by [Commands.Relay].
	Relay bool `json:"relay,omitempty"`
}

func (g Gate) needs() string {
	var needs []string
	if g.Covers {
		needs = append(needs, coversFile+"=")
	}
	if g.Services {
		needs = append(needs, servicesFile+"="+seconds(2*ServicesTimeout))
	}
	if g.Relay {
		needs = append(needs, relayFile+"="+seconds(RelayTimeout))
	}
	return strings.Join(needs, " ")
}

// Env is the variable, as NAME=value, that makes the image's entrypoint wait at the gate.
func (g Gate) Env() string { return contract.EnvGate + "=" + g.needs() }

// Before puts the gate in front of an entrypoint that does not read [Gate.Env].
func (g Gate) Before(entrypoint []string) []string {
	return append(verb("gate", g.needs()), entrypoint...)
}

// OpenForCovers meets Gate.Covers.
func OpenForCovers() []string { return verb("open", coversFile) }
