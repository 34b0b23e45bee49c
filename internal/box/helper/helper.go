// Package helper knows the command lines and the output of boxbuild's helper in
// the box, which relays, forwards, supervises and waits. It runs nothing itself.
//
// The helper comes with the image, where it is pinned, compiled ahead and needs no
// mount: see llb/rootfs/usr/local/libexec/boxbuild/helper. So a box has the helper of
// the release that built its image, and [Commands] says which that is. Only
// [Exec], [Signal] and [KillMarked] bring their scripts along, and so work in any box.
//
// A box's command waits behind one [Gate]. The relay's frames are in gateway/mux.
package helper

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"boxbuild/internal/box/contract"
)

func verb(name string, args ...string) []string {
	return append([]string{contract.Helper, name}, args...)
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

// Shell is the command that runs a script with these arguments.
func Shell(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", script, "boxbuild"}, args...)
}

// Commands are those that the host runs in a box that exists, or beside it. The
// zero value suits an image that has the helper, and [Legacy] any older one.
type Commands struct {
	// replaced has, by verb, what runs in place of the verb and its fixed arguments.
	replaced map[string][]string
}

func (c Commands) verb(name string, fixed ...string) []string {
	if command, ok := c.replaced[name]; ok {
		return slices.Clone(command)
	}
	return verb(name, fixed...)
}

// A Listener is where the relay takes connections for one of the gateway's services.
type Listener struct {
	Service uint32
	// Address is HOST:PORT, udp:HOST:PORT, or the path of a socket.
	Address string
}

// Relay is the box's end of the gateway. It opens the gate for Gate.Relay once it listens.
func (c Commands) Relay(listeners []Listener) []string {
	return append(c.verb("relay", relayFile), ListenerArgs(listeners)...)
}

// ListenerArgs returns the relay's arguments for the listeners.
func ListenerArgs(listeners []Listener) (words []string) {
	for _, l := range listeners {
		words = append(words, fmt.Sprint(l.Service, "=", l.Address))
	}
	return words
}

// These are the names in [contract.RelayFolder].
const (
	DialSocketName   = "socket"
	DialSettingsName = "settings"
)

// DialSettings has the arguments of a relay on its first line, and then the gateway's certificate.
func DialSettings(listeners []Listener, certificate string) string {
	return relayFile + " " + strings.Join(ListenerArgs(listeners), " ") + "\n" + certificate
}

// AwaitRelay ends once the relay listens.
func (c Commands) AwaitRelay() []string { return c.verb("await-open", relayFile) }
