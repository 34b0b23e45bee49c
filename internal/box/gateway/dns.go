package gateway

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"boxbuild/internal/box/contract"
)

const (
	maxQuery = 4096
	// answerTTL makes a client ask again soon, which tells the relay to listen again.
	answerTTL = 5
)

// serveDNS answers one query, which the relay sends as a stream of its own.
func (g *Gateway) serveDNS(box net.Conn) {
	_ = box.SetReadDeadline(time.Now().Add(headerTimeout))
	query, _ := io.ReadAll(io.LimitReader(box, maxQuery))
	if answer := g.answer(query); answer != nil {
		_, _ = box.Write(answer)
	}
}

// answer returns nil for what is no query.
func (g *Gateway) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	q, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	var addr netip.Addr
	if addr, reply.RCode = g.addressFor(q); addr.IsValid() {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	answer, _ := reply.Pack() // It fails only for a name that no client sends.
	return answer
}

// addressFor gives every name an address, allowed or not: a client that connects can be told why it is refused.
func (g *Gateway) addressFor(q dnsmessage.Question) (netip.Addr, dnsmessage.RCode) {
	host, err := parseNameInBox(q.Name.String())
	under := func(domain string) bool { return strings.HasSuffix("."+host.host, "."+domain) }
	switch {
	case err != nil || under("arpa"):
		return netip.Addr{}, dnsmessage.RCodeNameError
	case under("invalid") && len(g.policy.forHost(host)) == 0:
		// Tests count on such a name's failing, by RFC 6761.
		return netip.Addr{}, dnsmessage.RCodeNameError
	case q.Type != dnsmessage.TypeA:
		return netip.Addr{}, dnsmessage.RCodeSuccess
	case under("localhost"):
		return loopbacks[0], dnsmessage.RCodeSuccess
	case host.isOwnLoopback():
		host = target{host: contract.HostName}
	}
	addr, err := g.names.resolve(host)
	if err != nil {
		g.log.refuseName(host.host, err)
		return addr, dnsmessage.RCodeServerFailure
	}
	return addr, dnsmessage.RCodeSuccess
}
