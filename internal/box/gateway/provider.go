package gateway

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

// UpgradeFix is what to do when the provider answers 426.
var UpgradeFix = fault.Messagef("pass %s with a newer one, or in a project run 'boxbuild pins update agent'",
	fault.Field("Choice.Overrides").Is(agent.Default.VersionPin+"=VERSION"))

// siblingPrefix marks, in the box, the requests for the provider's sibling.
const siblingPrefix = "/~go"

// siblingOf is the address of p's sibling. It is nil if p's address does not have the usual path.
func siblingOf(p provider.Provider, base *url.URL) *url.URL {
	root, found := strings.CutSuffix(strings.TrimSuffix(base.Path, "/"), p.Path)
	if !found || p.Path == "" {
		return nil
	}
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: root + p.SiblingPath}
}

// plainPath has no dot segments, escapes or parameters, which could reach outside the provider's base path.
var plainPath = text.Regexp(`^(/[\w~:@+=,-][\w~:@+=,.-]*)*/?$`)

// keyHeaders are where agents put a key. Which one depends on the protocol.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}

// providerRoute puts the real key on the box's requests to the model provider.
type providerRoute struct {
	row       provider.Provider
	base      *url.URL
	target    target
	key       string
	transport transport
	meter     *meter
	// relaysLogin is for a sandbox of an earlier release, whose agent has no other way to use its login.
	relaysLogin bool
}

// CheckProvider reports what is wrong with a provider's address.
func CheckProvider(address string) error {
	_, _, err := parseProvider(address)
	return err
}

// OnLoopback reports whether a provider's address is on the host's loopback.
func OnLoopback(address string) bool {
	_, t, err := parseProvider(address)
	return err == nil && onLoopback(t)
}

func parseProvider(address string) (*url.URL, target, error) {
	setting := fault.Field("Network.ProviderURL")
	u, t, err := parseURL(setting, address)
	if err == nil && (u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		err = fault.Errorf("%s takes no user, password or query: put the key in the provider's variable", setting)
	}
	return u, t, err
}

func (g *Gateway) configureProvider(c Config) error {
	if err := g.Allow(slices.Concat(c.AgentLogin, c.AgentReads)...); err != nil {
		return err
	}
	if c.Provider.URL == "" {
		return nil
	}
	base, t, err := parseProvider(c.Provider.URL)
	if err != nil {
		return err
	}
	if c.Legacy && c.MaxTokens == 0 {
		// Such a sandbox has no AgentLogin, and its agent's login needs this host.
		g.policy.add(rulesFor(t, zonePrivate)...)
	}
	meter, err := newMeter(c.MaxTokens, c.Ledger)
	if err != nil {
		return err
	}
	meter.takeOver(c.Succession.meter)
	c.Succession.meter = meter
	g.provider = &providerRoute{
		row: c.Provider, base: base, target: t, key: c.Credentials.Values[c.Provider.KeyVariable],
		transport: newTransport(g.roots, g.dialer), meter: meter, relaysLogin: c.Legacy,
	}
	g.provider.transport.Proxy = func(req *http.Request) (*url.URL, error) { return g.companyProxy(req.URL) }
	return nil
}

// passesLimit reports whether a connection to t could run a model that the token limit does not count.
func (g *Gateway) passesLimit(t target) bool {
	p := g.provider
	if p == nil || p.meter.limit == 0 {
		return false
	}
	return provider.ServesModels(t.host) || t == p.target || t.port == p.target.port && onLoopback(t) && onLoopback(p.target)
}

func refuseUncounted(t target) error {
	return refusef("%s cannot count calls to %s, so no entry allows it: call the provider at the address that the agent was given, or start the box without the limit", limitSetting, t)
}

// addKey replaces the placeholder. Another key, or an agent's "public" for the free models, is passed unchanged.
func (p *providerRoute) addKey(header http.Header) error {
	for _, name := range keyHeaders {
		scheme, held := strings.CutSuffix(header.Get(name), placeholderKey)
		if !held || scheme != "" && scheme != "Bearer " {
			continue
		}
		if p.key == "" {
			return refusef("the gateway has no key: set %s on the host, and run or create the box again", p.row.KeyVariable)
		}
		if p.row.Header != "" {
			header.Del(name)
			name, scheme = p.row.Header, ""
			if strings.EqualFold(name, "Authorization") {
				scheme = "Bearer "
			}
		}
		header.Set(name, scheme+p.key)
	}
	return nil
}

// resolve returns the base address that a path from the box is meant for, and the path below it.
func (p *providerRoute) resolve(path string) (*url.URL, string) {
	if sibling := siblingOf(p.row, p.base); sibling != nil && strings.HasPrefix(path, siblingPrefix+"/") {
		return sibling, strings.TrimPrefix(path, siblingPrefix)
	}
	// Some agents add the API's version themselves.
	if _, version := provider.SplitVersion(p.base.String()); version != "" && strings.HasPrefix(path, "/"+version+"/") {
		path = strings.TrimPrefix(path, "/"+version)
	}
	return p.base, path
}

func (p *providerRoute) handle(w http.ResponseWriter, req *http.Request, e *entry) error {
	e.Target = p.target.String()
	// TRACE, above all, would send the key back.
	if req.Method != http.MethodGet && req.Method != http.MethodHead && req.Method != http.MethodPost {
		return refusef("only GET, HEAD and POST reach the provider")
	}
	if req.URL.Host != "" || !plainPath().MatchString(req.URL.Path) {
		return refusef("only plain paths below its base address reach the provider")
	}
	if provider.HasLoginToken(req.Header) && !p.relaysLogin {
		return refusef("the gateway does not relay a subscription's login: set %s, or start the box with no key and without %s and %s",
			p.row.KeyVariable, limitSetting, fault.Field("Network.ProviderURL"))
	}
	if err := p.addKey(req.Header); err != nil {
		return err
	}
	var via http.RoundTripper = p
	if req.Method == http.MethodPost && !provider.IsFree(req.URL.Path) {
		call, err := p.meter.begin(req, e, p)
		if err != nil {
			return &tokenLimitError{err, req.URL.Path}
		}
		defer call.end()
		via = call
	}
	return forward(w, req, e, via, func(r *httputil.ProxyRequest) {
		base, path := p.resolve(req.URL.Path)
		r.Out.URL.Path, r.Out.URL.RawPath = path, ""
		r.SetURL(base)
		r.Out.Header.Set("Accept-Encoding", "identity")
		// What follows an upgrade could not be counted.
		r.Out.Header.Del("Upgrade")
	})
}

// RoundTrip redacts the key in the reply, since an error message may quote it.
func (p *providerRoute) RoundTrip(req *http.Request) (*http.Response, error) {
	via := redacting{via: p.transport}
	if len(p.key) >= minSecret {
		via.secrets = spellingsOf(p.key)
	}
	return via.RoundTrip(req)
}
