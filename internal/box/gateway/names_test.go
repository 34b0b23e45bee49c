package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
)

func query(t require.TestingT, name string, kind dnsmessage.Type) []byte {
	packed, err := (&dnsmessage.Message{Header: dnsmessage.Header{ID: 7}, Questions: []dnsmessage.Question{
		{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET},
	}}).Pack()
	require.NoError(t, err)
	return packed
}

// ask returns the address in the gateway's answer, or else its code.
func ask(t *testing.T, g *Gateway, name string, kind dnsmessage.Type) string {
	var answer dnsmessage.Message
	require.NoError(t, answer.Unpack(g.answer(query(t, name, kind))))
	if len(answer.Answers) == 0 {
		return answer.RCode.String()
	}
	return netip.AddrFrom4(answer.Answers[0].Body.(*dnsmessage.AResource).A).String()
}

// connectByName makes the connection that the relay would pass on.
func connectByName(t *testing.T, g *Gateway, hostport string) net.Conn {
	to, err := parseTarget(hostport)
	require.NoError(t, err)
	addr := netip.MustParseAddr(ask(t, g, to.host, dnsmessage.TypeA)).As4()
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go g.dispatch(t.Context(), uint32(placeOf(uint16(addr[2])<<8|uint16(addr[3]), to.port)), theirs)
	return ours
}

func TestNamesAreAnsweredWithoutAskingAnyone(t *testing.T) {
	g := newGateway(t, Config{Routes: Routes{Proxy: true, Allow: []string{"allowed.example"}}})
	g.policy.lookup = func(_ context.Context, name string) ([]netip.Addr, error) {
		t.Errorf("%s was looked up outside", name)
		return nil, io.EOF
	}
	allowed := ask(t, g, "allowed.example", dnsmessage.TypeA)
	assert.Regexp(t, `^127\.77\.`, allowed)
	assert.Equal(t, allowed, ask(t, g, "Allowed.EXAMPLE", dnsmessage.TypeA))
	assert.NotEqual(t, allowed, ask(t, g, "data.to.smuggle.example", dnsmessage.TypeA))
	assert.Equal(t, allowed, ask(t, newGateway(t, Config{}), "allowed.example", dnsmessage.TypeA), "the next gateway agrees")
	assert.Equal(t, "127.0.0.1", ask(t, g, "app.localhost", dnsmessage.TypeA))
	assert.Equal(t, "RCodeSuccess", ask(t, g, "allowed.example", dnsmessage.TypeAAAA))
	assert.Equal(t, "RCodeSuccess", ask(t, g, "data.example", dnsmessage.TypeTXT))
	for _, name := range []string{"a.invalid", "1.0.0.10.in-addr.arpa", "a b.example"} {
		assert.Equal(t, "RCodeNameError", ask(t, g, name, dnsmessage.TypeA))
	}

	conn := connectByName(t, g, "unlisted.example:80")
	_, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	require.NoError(t, err)
	answer, _ := io.ReadAll(conn)
	assert.Contains(t, string(answer), "boxbuild allow unlisted.example")

	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, g.Summary(), "data.to.smuggle.example was looked up, and is not on the allowlist (Network.Allow=data.to.smuggle.example:PORT)")
		assert.Contains(c, g.Summary(), "allowed.example was looked up, and no connection came on its allowed ports [80 443]")
	}, timeout, tick)
	assert.NotContains(t, g.Summary(), "unlisted.example was looked up")
}

func TestAFloodOfNamesIsBounded(t *testing.T) {
	g := newGateway(t, Config{Routes: Routes{Proxy: true, Allow: []string{"*.example", "late.test"}}})
	seen := map[string]bool{}
	for i := range 2 * maxNames {
		seen[ask(t, g, fmt.Sprint("n", i, ".example"), dnsmessage.TypeA)] = true
	}
	assert.Len(t, seen, maxNames+1)
	assert.True(t, seen["RCodeServerFailure"])
	assert.Contains(t, g.Summary(), "has looked up more than 1024 names")
}

func TestAConnectionByNameKeepsThePolicy(t *testing.T) {
	t.Parallel()
	greeter := accept(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { _, _ = io.WriteString(conn, "the server speaks first") })
	port := fmt.Sprint(":", greeter.Addr().(*net.TCPAddr).Port)
	g := newGateway(t, Config{Routes: Routes{Proxy: true, Allow: []string{"*.db.test" + port}}})
	refused := connectByName(t, g, "eu.db.test"+port)
	_, _ = io.WriteString(refused, "PING\r\n")
	answer, _ := io.ReadAll(refused)
	assert.NotContains(t, string(answer), "speaks")
	assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Contains(c, g.Summary(), "an address of the host") }, timeout, tick)

	require.NoError(t, g.Allow("127.0.0.1"+port))
	for _, host := range []string{"eu.db.test", contract.HostName} {
		answer, _ = io.ReadAll(connectByName(t, g, host+port))
		assert.Equal(t, "the server speaks first", string(answer), host)
	}

	server := serveTLS(t, sayHost)
	require.NoError(t, g.Allow(allowing("db.test", server)...))
	for name, passes := range map[string]bool{"db.test": true, "other.test": false} {
		err := tls.Client(connectByName(t, g, named("db.test", server)), &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
		assert.Equal(t, passes, err == nil, name)
	}
}

func TestWithTheAgentAnAllowedHostTakesSSH(t *testing.T) {
	routes := Routes{Proxy: true, Allow: []string{"whole.example", "GET ruled.example"}}
	with, without := newGateway(t, Config{Routes: routes, Agent: "a socket"}), newGateway(t, Config{Routes: routes})
	assert.True(t, with.policy.admitsWhole(target{host: "whole.example", port: sshPort}))
	assert.Empty(t, with.policy.forTarget(target{host: "ruled.example", port: sshPort}))
	assert.Empty(t, without.policy.forTarget(target{host: "whole.example", port: sshPort}))
}

func TestAnAddressHasAName(t *testing.T) {
	for _, address := range []string{"10.1.2.3", "fd00::1"} {
		at := addrTarget(netip.MustParseAddr(address), 0)
		again, err := parseNameInBox(at.nameInBox() + ".")
		require.NoError(t, err)
		assert.Equal(t, at, again)
	}
}

func TestWhereARelayListensFromTheStart(t *testing.T) {
	addresses := func(routes Routes) (all []string) {
		for _, l := range newGateway(t, Config{Routes: routes, Provider: at("https://models.example"), Credentials: withToken(routes).Credentials}).Listeners() {
			if l.Service > serviceDNS {
				all = append(all, l.Address)
			}
		}
		return all
	}
	released := Routes{
		Proxy: true, Legacy: true, Allow: []string{"db.test", "db.test:5432", "db.test:6379", "localhost:5432", "10.1.2.3:81"},
		Hosts: []string{"box:127.0.0.1", "db.test:127.77.0.1", "host.docker.internal:127.77.0.2", "ip-10-1-2-3:127.77.0.3"},
	}
	assert.Equal(t, []string{"127.77.0.1:5432", "127.77.0.1:6379", "127.77.0.2:5432", "127.77.0.3:81"}, addresses(released))
	assert.NotContains(t, newGateway(t, Config{Routes: released}).Listeners(), helper.Listener{Service: serviceDNS, Address: "udp:" + dnsAddr})

	open := Routes{Open: true, Secrets: []Secret{{"TOKEN", []string{"git.test"}}}, Sources: []Source{{SourceNPM, "http://localhost:4873"}}}
	var err error
	open.Hosts, err = open.FixedHosts()
	require.NoError(t, err)
	require.Len(t, open.Hosts, 1)
	at := open.Hosts[0][len("git.test:"):]
	assert.Equal(t, []string{"127.0.0.1:4873", "[::1]:4873", at + ":22", at + ":443"}, addresses(open))

	open.Secrets[0].Hosts = []string{"*.git.test"}
	_, err = open.FixedHosts()
	assert.ErrorContains(t, err, "name each host")
}

func TestAnOpenBoxGainsNoReachFromItsGateway(t *testing.T) {
	for addr, admitted := range map[string]bool{publicAddr: true, "10.0.0.5": true, ownAddr: true, "127.0.0.1": false, "169.254.169.254": false} {
		p, _ := fakePolicy(t, nil, addr)
		p.open = true
		assert.Equal(t, admitted, decide(p, "any.example:5432") == nil, addr)
		assert.Equal(t, admitted, decide(p, addr+":80") == nil, addr)
		assert.Error(t, decide(p, contract.HostName+":80"))
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(query(f, "a.example", dnsmessage.TypeA))
	f.Add(query(f, "ip-10-1-2-3", dnsmessage.TypeAAAA))
	f.Add([]byte("\x00\x07\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		g := newGateway(t, Config{})
		g.policy.lookup = nil
		packed := g.answer(sent)
		if packed == nil {
			return
		}
		var answer dnsmessage.Message
		require.NoError(t, answer.Unpack(packed))
		for _, record := range answer.Answers {
			require.True(t, netip.AddrFrom4(record.Body.(*dnsmessage.AResource).A).IsLoopback())
		}
	})
}
