package gateway

// This file lets a client that knows of no proxy reach the gateway. Each name that the box looks
// up gets an address on the box's loopback, and the relay listens there on the name's allowed ports.

import (
	"fmt"
	"hash/fnv"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"boxbuild/internal/box/gateway/mux"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

const (
	// maxNames bounds the relay's descriptors.
	maxNames = 1024
	// firstNumber leaves the lower ones to the sandboxes of earlier releases.
	firstNumber = 256
	// explainTime is how long after a lookup the relay listens on ports that are not allowed, so
	// that a client is told why. It is short, since no server in the box can take such a port on 0.0.0.0.
	explainTime = 10 * time.Second
	// connectTime is how soon a connection follows the lookup that it needed.
	connectTime = time.Second
)

// A place is a port of a name's address, which is 127.77.0.0 plus the name's number. It is also
// the service that the relay asks for.
type place uint32

func placeOf(number, port uint16) place { return place(number)<<16 | place(port) }

func (p place) number() uint16 { return uint16(p >> 16) }
func (p place) port() uint16   { return uint16(p) }

func addressOf(number uint16) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 77, byte(number >> 8), byte(number)})
}

// boxName is a host that has an address in the box.
type boxName struct {
	host   target
	number uint16
	// fixed says that the box has the address without asking.
	fixed bool
	// listening has the ports on which the relay does.
	listening           []uint16
	lookedUp, connected time.Time
	// unused, if set, waits for the connection after a lookup.
	unused *time.Timer
}

// names has the addresses of one box.
type names struct {
	policy *policy
	log    *journal
	// legacy leaves ports 80 and 443 to the box's own servers.
	legacy bool

	mu       sync.Mutex
	byHost   map[string]*boxName
	byNumber map[uint16]*boxName
	session  *mux.Session
	// sameAddress has the listeners for sources on the host's loopback, which the box finds on its own.
	sameAddress []helper.Listener
}

func newNames(p *policy, log *journal, legacy bool) *names {
	return &names{policy: p, log: log, legacy: legacy, byHost: map[string]*boxName{}, byNumber: map[uint16]*boxName{}}
}

// find adds a host that is new. It returns nil if there is no room.
func (ns *names) find(host target) *boxName {
	if n := ns.byHost[host.host]; n != nil {
		return n
	}
	if len(ns.byHost) >= maxNames {
		maps.DeleteFunc(ns.byHost, func(_ string, n *boxName) bool { return !n.fixed && len(n.listening) == 0 && n.unused == nil })
		maps.DeleteFunc(ns.byNumber, func(_ uint16, n *boxName) bool { return ns.byHost[n.host.host] == nil })
	}
	if len(ns.byHost) >= maxNames {
		return nil
	}
	// A client may remember an address for longer than a gateway lives, so it depends only on the name.
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(host.host))
	number := uint16(hash.Sum32() >> 8)
	for number < firstNumber || ns.byNumber[number] != nil {
		number++
	}
	return ns.put(host, number)
}

func (ns *names) put(host target, number uint16) *boxName {
	host.port = 0
	n := &boxName{host: host, number: number}
	ns.byHost[host.host], ns.byNumber[number] = n, n
	return n
}

// addSameAddress serves a source on the host's loopback at the same address in the box, so
// that the links in its pages and in a project's lock work unchanged.
func (ns *names) addSameAddress(t target) {
	addrs := loopbacks
	if t.addr.IsValid() {
		addrs = []netip.Addr{t.addr}
	}
	n := ns.find(t)
	if n == nil {
		return
	}
	n.fixed = true
	for _, addr := range addrs {
		l := helper.Listener{Service: uint32(placeOf(n.number, t.port)), Address: netip.AddrPortFrom(addr, t.port).String()}
		if !slices.ContainsFunc(ns.sameAddress, func(other helper.Listener) bool { return other.Address == l.Address }) {
			ns.sameAddress = append(ns.sameAddress, l)
		}
	}
}

// allowedPorts are those of a name's address that lead somewhere.
func (ns *names) allowedPorts(n *boxName) (ports []uint16) {
	if n.host.isOwnLoopback() {
		return nil // It has only sameAddress.
	}
	for _, r := range ns.policy.forHost(n.host) {
		ports = append(ports, r.ports()...)
	}
	switch {
	case ns.legacy:
		ports = slices.DeleteFunc(ports, func(port uint16) bool { return port == 80 || port == 443 })
	case ns.policy.open && !n.host.isHostLoopback():
		ports = append(ports, sshPort, 443)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// update has the relay listen where a name needs it, and nowhere else.
func (ns *names) update(n *boxName) {
	wanted := ns.allowedPorts(n)
	if time.Since(n.lookedUp) < explainTime {
		if len(wanted) == 0 {
			wanted = []uint16{80, 443}
		}
		if !slices.Contains(wanted, sshPort) {
			wanted = append(wanted, sshPort)
		}
	}
	// A broken pipe ends the session, and the next relay gets these as its listeners.
	for _, port := range wanted {
		if ns.session != nil && !slices.Contains(n.listening, port) {
			_ = ns.session.Listen(uint32(placeOf(n.number, port)), true)
		}
	}
	for _, port := range n.listening {
		if ns.session != nil && !slices.Contains(wanted, port) {
			_ = ns.session.Listen(uint32(placeOf(n.number, port)), false)
		}
	}
	n.listening = wanted
}

// updateAll follows a change of the rules or of the relay.
func (ns *names) updateAll() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for _, n := range ns.byHost {
		ns.update(n)
	}
}

// listeners are those that a new relay starts with.
func (ns *names) listeners() []helper.Listener {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	all := slices.Clone(ns.sameAddress)
	for _, number := range slices.Sorted(maps.Keys(ns.byNumber)) {
		n := ns.byNumber[number]
		n.listening = ns.allowedPorts(n)
		for _, port := range n.listening {
			all = append(all, helper.Listener{Service: uint32(placeOf(number, port)), Address: netip.AddrPortFrom(addressOf(number), port).String()})
		}
	}
	return all
}

// attach tells the relay of session about later changes, until detach is called.
func (ns *names) attach(session *mux.Session) (detach func()) {
	ns.mu.Lock()
	ns.session = session
	ns.mu.Unlock()
	ns.updateAll()
	return func() {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		ns.session = nil
		for _, n := range ns.byHost {
			ns.reportUnused(n)
		}
	}
}

// resolve returns a host's address in the box. It asks no one.
func (ns *names) resolve(host target) (netip.Addr, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n := ns.find(host)
	if n == nil {
		return netip.Addr{}, refusef("the box has looked up more than %d names; a client that uses the proxy needs no lookup", maxNames)
	}
	n.lookedUp = time.Now()
	ns.update(n)
	if n.unused == nil {
		n.unused = ns.after(connectTime, func() {
			ns.reportUnused(n)
			ns.after(explainTime, func() { ns.update(n) })
		})
	}
	return addressOf(n.number), nil
}

func (ns *names) after(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		f()
	})
}

// reportUnused explains a lookup that no connection followed. Its client was most likely
// turned away by the box's own kernel, from a port that the gateway never learns of.
func (ns *names) reportUnused(n *boxName) {
	waiting := n.unused != nil
	if n.unused = nil; !waiting || time.Since(n.connected) < 2*connectTime {
		return
	}
	anyPort := strings.TrimSuffix(n.host.String(), "0") + "PORT"
	if ports := ns.allowedPorts(n); len(ports) > 0 {
		ns.log.warn(ns.log.namer.Sprintf("%s was looked up, and no connection came on its allowed ports %v; another port needs %s", n.host.host, ports, allowSetting.Is(text.ShellQuote(anyPort))))
		return
	}
	ns.log.refuseName(n.host.host, &refusal{reason: fault.Messagef("%s was looked up, and is not on the allowlist", n.host.host), allow: []string{anyPort}})
}

// targetOf returns where a connection to a place is meant to go.
func (ns *names) targetOf(p place) (_ target, known bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n := ns.byNumber[p.number()]
	if n == nil || p.port() == 0 {
		return target{}, false
	}
	n.connected = time.Now()
	t := n.host
	t.port = p.port()
	return t, true
}

// reportBusy is for a place where the relay could not listen.
func (ns *names) reportBusy(p place) {
	if p == serviceDNS {
		ns.log.warn("names do not resolve in the box, whose relay cannot listen on " + dnsAddr + "; only clients that use the proxy can connect")
	} else if t, known := ns.targetOf(p); known && len(ns.policy.forTarget(t)) > 0 {
		ns.log.warn(fmt.Sprintf("a server in the box has port %d, and so gets the connections that are meant for %s; have it listen on 127.0.0.1, or on another port", t.port, t))
	}
}
