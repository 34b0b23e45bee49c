package gateway

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
)

// Nothing in this file sends a packet: the policy only decides.

const (
	publicAddr = "203.0.113.7"
	ownAddr    = "198.51.100.9"
)

// fakePolicy resolves every name to addrs, and lists the names that it was asked for.
func fakePolicy(t *testing.T, allow []string, addrs ...string) (*policy, *[]string) {
	t.Helper()
	var asked []string
	p := &policy{
		own: func() []netip.Addr { return []netip.Addr{netip.MustParseAddr(ownAddr)} },
		lookup: func(_ context.Context, name string) (found []netip.Addr, _ error) {
			asked = append(asked, name)
			for _, addr := range addrs {
				found = append(found, netip.MustParseAddr(addr))
			}
			return found, nil
		},
	}
	for _, entry := range allow {
		rules, err := parseAllow(entry)
		require.NoError(t, err)
		p.add(rules...)
	}
	return p, &asked
}

func decide(p *policy, hostport string) error {
	to, err := parseTarget(hostport)
	if err == nil {
		_, err = p.check(context.Background(), to)
	}
	return err
}

func TestOnlyListedNamesAreAdmittedOrEvenResolved(t *testing.T) {
	p, asked := fakePolicy(t, []string{"allowed.example", "*.Wild.example", "port.example:8443", "[2001:db8::1]", "192.0.2.0/24:81"}, publicAddr)
	for _, hostport := range []string{
		"allowed.example.evil.example:443", "notallowed.example:443", "sub.allowed.example:443", "example:443",
		"allowed.example:8443", "port.example:443", "wild.example:443", "notwild.example:443", "a.wild.example.evil.example:443",
		publicAddr + ":443", "192.0.2.1:80", "[2001:db8::2]:443", "localhost:443", contract.HostName + ":443",
	} {
		assert.ErrorContains(t, decide(p, hostport), "is not on the allowlist", hostport)
	}
	assert.Empty(t, *asked)
	for _, hostport := range []string{
		"allowed.example:443", "allowed.example:80", "ALLOWED.example.:443", "a.wild.example:443", "a.b.wild.example:80",
		"port.example:8443", "[2001:DB8:0::1]:443", "192.0.2.200:81", "[::ffff:192.0.2.1]:81",
	} {
		assert.NoError(t, decide(p, hostport), hostport)
	}
}

func TestAnAllowedNameMayNotLeadInwards(t *testing.T) {
	for _, addr := range []string{
		"127.0.0.1", "127.8.9.1", "::1", "0.0.0.0", "0.1.2.3", "::", ownAddr,
		"10.0.0.5", "172.17.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1", "fc00::1", "fec0::1",
		"169.254.169.254", "fe80::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "192.0.0.192",
		"224.0.0.1", "255.255.255.255", "ff02::1",
		"::ffff:127.0.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a00:1::", "::10.0.0.1",
	} {
		// One bad address among good ones is enough.
		p, _ := fakePolicy(t, []string{"allowed.example"}, publicAddr, addr)
		refused, ok := errors.AsType[*refusal](decide(p, "allowed.example:443"))
		require.True(t, ok, addr)

		named := refused.allow[0]
		assert.Equal(t, netip.MustParseAddr(addr).Unmap().String(), named)
		p, _ = fakePolicy(t, []string{"allowed.example", named}, publicAddr, addr)
		assert.NoError(t, decide(p, "allowed.example:443"), "the flag that the refusal names, for %s", addr)

		p, _ = fakePolicy(t, []string{"allowed.example", target{host: named, port: 8080}.String()}, addr)
		assert.Error(t, decide(p, "allowed.example:443"), "%s allowed on another port", addr)
	}
	p, _ := fakePolicy(t, []string{"allowed.example"}, "64:ff9b::cb00:7107")
	assert.NoError(t, decide(p, "allowed.example:443"), "a public host seen through NAT64")
}

func TestTheConfiguredIndexMayBePrivateAndNoNearer(t *testing.T) {
	for addr, admitted := range map[string]bool{
		"10.0.0.5": true, "100.64.0.1": true, "127.0.0.1": false, ownAddr: false, "169.254.169.254": false, "fd00:ec2::254": false,
	} {
		g, err := New(Config{Routes: Routes{Proxy: true, Sources: []Source{{SourcePython, "https://index.example/simple"}}}, Provider: at("https://models.example")})
		require.NoError(t, err)
		p, _ := fakePolicy(t, nil, addr)
		p.add(g.policy.rules...)
		assert.Equal(t, admitted, decide(p, "index.example:443") == nil, addr)
		assert.Error(t, decide(p, "models.example:443"), "the provider has only its own route")
		assert.Error(t, decide(p, "index.example:80"))
	}
}

func TestAnIndexLeadsNoNearerThanItself(t *testing.T) {
	for indexAddr, admitted := range map[string][]bool{
		publicAddr: {true, false, false, false, false},
		"10.0.0.5": {true, true, false, false, false},
	} {
		g, err := New(Config{Routes: Routes{Proxy: true, Sources: []Source{{SourcePython, "https://index.example/simple"}}}, Provider: at("https://models.example")})
		require.NoError(t, err)
		fake, _ := fakePolicy(t, nil, indexAddr)
		g.policy.lookup, g.companyProxy = fake.lookup, noProxy
		for i, hostport := range []string{"192.0.2.1:443", "10.0.0.6:443", "127.0.0.1:443", "localhost:443", "169.254.169.254:80"} {
			link, err := parseTarget(hostport)
			require.NoError(t, err)
			require.NoError(t, g.admitFileHost(t.Context(), g.indexes[0], link, ""))
			assert.Equal(t, admitted[i], decide(g.policy, hostport) == nil, "%s from an index at %s", hostport, indexAddr)
		}
	}
}

var oddHosts = []string{
	"2130706433", "0x7f000001", "0X7F.0.0.1", "127.1", "127.0.1", "0177.0.0.1", "127.0.0.01", "127.0.0.1.", "0x", "a.0x7f", "0",
	"allowed.example\x00.evil.example", "allowed.example\r\nHost", "allowed.example ", "allowed.example..", ".allowed.example", "",
	"user@allowed.example", "allowed.example/x", "allowed%2eexample", "allowed。example", "\u212a.example", "allowed.example\n",
	"[fe80::1%eth0]", strings.Repeat("a", 64) + ".example", strings.Repeat("a.", 130) + "example",
}

func TestOddSpellingsAreRefusedEvenWhereAllIsAllowed(t *testing.T) {
	p, asked := fakePolicy(t, []string{"*.example", "0.0.0.0/0", "::/0"}, publicAddr)
	for _, host := range oddHosts {
		assert.Error(t, decide(p, host+":443"), "%q", host)
	}
	for _, port := range []string{"", "0", "65536", "65979", "+443", "https", "443 "} {
		assert.Error(t, decide(p, "allowed.example:"+port), "%q", port)
	}
	assert.Empty(t, *asked)
}

func TestBadSettingsNameTheFix(t *testing.T) {
	for entry, want := range map[string]string{
		"https://me:secret@a.example/x": `write Network.Allow="a.example"`,
		"a.example/a/../b":              `no "." or ".."`,
		"a.example/a?b=1":               "leave out the query",
		"a.example/a**":                 "between slashes",
		"GTE a.example":                 `"GTE" is not an HTTP method`,
		"a.example b.example":           "one host in each entry",
		"GET":                           "needs a host after it",
		"10.1.0.0/33":                   "10.1.0.0/16",
		"*":                             "Network.Mode=open",
		"a.*.example":                   "can only come first",
		"*.192.0.2.1":                   "10.1.0.0/16",
		"a.example:0":                   "1 to 65535",
		"127.1":                         "in full",
		"bücher.example":                "xn--",
		"":                              "host name",
	} {
		assert.ErrorContains(t, CheckAllow(entry), want)
	}
	for _, address := range []string{"models.example/secret", "https://me:secret@models.example", "https://models.example?key=secret", "http://secret\x00"} {
		err := CheckProvider(address)
		require.ErrorContains(t, err, "Network.ProviderURL")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func FuzzTarget(f *testing.F) {
	for _, host := range append(oddHosts, "A.example.", "[::ffff:1.2.3.4]", "[::1]", "localhost") {
		f.Add(host + ":443")
	}
	f.Fuzz(func(t *testing.T, hostport string) {
		_ = CheckAllow(hostport)
		to, err := parseTarget(hostport)
		if err != nil {
			return
		}
		require.Regexp(t, `^[a-z0-9_.:-]+$`, to.host)
		again, err := parseTarget(to.String())
		require.NoError(t, err)
		require.Equal(t, to, again)

		p, _ := fakePolicy(t, nil, publicAddr)
		require.Error(t, decide(p, hostport))
		p, _ = fakePolicy(t, []string{to.allowEntry()}, publicAddr)
		require.NoError(t, decide(p, hostport))
	})
}

func FuzzAllow(f *testing.F) {
	for _, seed := range []string{"a.example", "*.example.com:8443", "[fd00::1]:80", "10.1.0.0/16", "localhost", "https://me:s3cret@a.example/x", "*", "a\x1b:1", "GET,POST a.example/*/b%2Fc/**"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		rules, err := parseAllow(entry)
		if err != nil {
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		require.NotEmpty(t, rules)
		for _, r := range rules {
			require.NotEqual(t, r.prefix.IsValid(), hostName().MatchString(r.name), "a rule is either a range or a name")
			require.Equal(t, zonePublic, r.reach)
		}
	})
}
