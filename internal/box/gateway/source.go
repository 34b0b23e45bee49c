package gateway

// This file says what counts as reading from a source.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
)

var (
	reads = []string{http.MethodGet, http.MethodHead}
	posts = []string{http.MethodPost}
)

// source is a [Source] that has been read.
type source struct {
	kind SourceKind
	url  *url.URL
	// target has the domain, for a wildcard.
	target   target
	wildcard bool
	// token is zero unless url has a masked one.
	token pathToken
}

func parseSource(s Source) (*source, error) {
	address := strings.Replace(s.URL, "://*.", "://", 1)
	u, t, err := parseURL("the address of a registry or remote", address)
	if err != nil {
		return nil, err
	}
	u.Path = cmp.Or(u.Path, "/")
	return &source{kind: s.Kind, url: t.url(u.Scheme, u), target: t, wildcard: address != s.URL}, nil
}

// hosts admits all of its server. A company's is usually on its private network, and the
// user has chosen it for the host as well as for the box.
func (s *source) hosts() []rule {
	rules := rulesFor(s.target, zonePrivate)
	rules[0].wildcard = s.wildcard
	return rules
}

// base is its path, as a pattern with no final slash.
func (s *source) base() string {
	return strings.TrimRight(literalPattern(removeDotSegments(s.url.EscapedPath())), "/")
}

// reading limits rules to some reads of s.
func (s *source) reading(rules []rule, methods []string, path string, query *string) []rule {
	return limitedTo(rules, path, &requests{methods: methods, query: query, source: s})
}

// limitedTo limits rules to those of some requests whose path matches a pattern.
func limitedTo(rules []rule, path string, only *requests) []rule {
	if path != "/**" {
		var err error
		if only.path, err = parsePattern(path); err != nil {
			return nil // No request with such a path would match either.
		}
	}
	return limited(rules, only)
}

func (s *source) rules() []rule {
	hosts, base := s.hosts(), s.base()
	switch s.kind {
	case SourceGit:
		return s.fetching(hosts, base)
	case SourceNPM:
		return slices.Concat(
			s.reading(hosts, reads, base+"/**", nil),
			// GitLab and Azure keep a package's file under its project, and not under the registry.
			s.reading(hosts, reads, "/**/npm/**/-/**/*.tgz", nil),
			s.reading(hosts, posts, base+"/-/npm/v1/security/advisories/bulk", nil),
			s.reading(hosts, posts, base+"/-/npm/v1/security/audits", nil),
			s.reading(hosts, posts, base+"/-/npm/v1/security/audits/quick", nil))
	case SourcePython:
		// Most indexes have their files beside their pages, and PyPI has what Poetry reads there.
		if strings.HasSuffix(base, "simple") {
			parent := strings.TrimSuffix(path.Dir(base), "/")
			return slices.Concat(s.reading(hosts, reads, base+"/**", nil), s.distributions(parent+"/**"), s.reading(hosts, reads, parent+"/pypi/**/json", nil))
		}
	}
	return s.reading(hosts, reads, base+"/**", nil)
}

// distributions admits Python's packages in the folders of a pattern. The index's login may be
// good for more of its server, which stays closed.
func (s *source) distributions(folders string) (rules []rule) {
	for _, name := range []string{"*.whl", "*.tar.*", "*.tgz", "*.zip", "*.metadata"} {
		rules = append(rules, s.reading(s.hosts(), reads, folders+"/"+name, nil)...)
	}
	return rules
}

// spellingsOfRepository are a path with and without ".git".
func spellingsOfRepository(base string) []string {
	base = strings.TrimSuffix(base, ".git")
	return []string{base, base + ".git"}
}

// fetching limits hosts to a fetch of the repository at base.
func (s *source) fetching(hosts []rule, base string) (rules []rule) {
	for _, base := range spellingsOfRepository(base) {
		rules = slices.Concat(rules,
			s.reading(hosts, reads, base+"/info/refs", new("service=git-upload-pack")),
			s.reading(hosts, posts, base+"/git-upload-pack", new("")),
			// These are for a server that has only files.
			s.reading(hosts, reads, base+"/HEAD", new("")),
			s.reading(hosts, reads, base+"/objects/**", new("")))
	}
	return rules
}

// pushing admits a push to a remote. That is no read, and so gets no registry's login.
func (s *source) pushing() (rules []rule) {
	for _, base := range spellingsOfRepository(s.base()) {
		rules = slices.Concat(rules,
			limitedTo(s.hosts(), base+"/info/refs", &requests{methods: reads, query: new("service=git-receive-pack")}),
			limitedTo(s.hosts(), base+"/git-receive-pack", &requests{methods: posts, query: new("")}))
	}
	return rules
}

// pushedRepository returns the escaped path of the repository to which a request begins or sends a push.
func pushedRepository(req *http.Request) (path string, isPush bool) {
	if req.URL.RawQuery == "service=git-receive-pack" {
		return strings.CutSuffix(req.URL.EscapedPath(), "/info/refs")
	}
	return strings.CutSuffix(req.URL.EscapedPath(), "/git-receive-pack")
}

func (g *Gateway) addSources(c Config) error {
	for _, given := range c.Sources {
		s, err := g.addSource(given)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(c.Credentials.Logins, func(login web.Credential) bool { return login.Prefix == given.URL && login.Real != "" })
		if i < 0 {
			continue
		}
		// A project may name the real address itself.
		real, err := g.addSource(Source{given.Kind, c.Credentials.Logins[i].Real})
		if err != nil {
			return err
		}
		g.addPathToken(s, real)
	}
	for _, login := range c.Credentials.Logins {
		if err := cmp.Or(g.addLogin(login.Prefix, login.Authorization), g.addLogin(login.Real, login.Authorization)); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gateway) addSource(given Source) (*source, error) {
	s, err := parseSource(given)
	if err != nil {
		return nil, err
	}
	if s.target.isOwnLoopback() && !g.routes.Legacy {
		g.names.addSameAddress(s.target)
	}
	g.policy.add(s.rules()...)
	if g.routes.Open || g.routes.Legacy {
		g.policy.add(s.hosts()...)
	}
	if s.kind == SourceGit {
		g.remotes = append(g.remotes, s)
	}
	if s.kind == SourcePython || s.kind == SourceCargo {
		g.indexes = append(g.indexes, &index{source: s})
	}
	if s.kind == SourcePython {
		g.indexHosts.Store(s.target, true)
	}
	return s, nil
}

func (g *Gateway) addLogin(prefix, authorization string) error {
	if prefix == "" || authorization == "" {
		return nil
	}
	u, t, err := parseURL("the address of a registry's login", prefix)
	if err == nil && isSafeForSecrets(u.Scheme, t) {
		g.logins[serverOf(t)] = append(g.logins[serverOf(t)], web.Credential{Prefix: serverOf(t).url(u.Scheme, u).String(), Authorization: authorization})
	}
	return err
}

// loginFor returns the Authorization of a read from s at the address u, or "". A file that
// lies outside the source's address, and on its server, gets the source's login.
func (g *Gateway) loginFor(s *source, t target, u *url.URL) string {
	server := serverOf(t)
	login := web.LoginFor(g.logins[server], server.url(u.Scheme, u))
	if login == "" && server == serverOf(s.target) {
		return web.LoginFor(g.logins[server], server.url(u.Scheme, s.url))
	}
	return login
}

// rulesBeside admits a host that a source leads to, but in no zone more private than the
// source's own: a public registry cannot open the user's own network to the box.
func (g *Gateway) rulesBeside(ctx context.Context, s *source, t target) []rule {
	own, reach := g.policy.own(), zonePublic
	if r, err := g.plan(ctx, s.url.Scheme, s.target); err == nil && len(r.addrs) > 0 {
		reach = min(zoneOf(r.addrs[0], own), zoneHost)
	}
	literal := serverOf(t).addr
	if literal.IsValid() && zoneOf(literal, own) > reach {
		return nil // The policy refuses it, unless the user has allowed it.
	}
	return rulesFor(t, reach)
}

// admitRedirect admits the one address to which a source sends a read. That is often in a
// cloud's storage, the rest of which stays closed.
func (g *Gateway) admitRedirect(s *source, resp *http.Response) {
	to, err := resp.Location()
	if err != nil || resp.StatusCode/100 != 3 {
		return
	}
	g.admitAddress(resp.Request.Context(), s, to)
}

func (g *Gateway) admitAddress(ctx context.Context, s *source, to *url.URL) {
	t, err := urlTarget(to)
	if err != nil {
		return
	}
	hosts, path := g.rulesBeside(ctx, s, t), literalPattern(removeDotSegments(to.EscapedPath()))
	// Git sends the rest of a fetch to where a repository has moved.
	if moved, isRefs := strings.CutSuffix(path, "/info/refs"); isRefs && s.kind == SourceGit {
		g.policy.addRedirect(s.fetching(hosts, moved)...)
		return
	}
	g.policy.addRedirect(s.reading(hosts, reads, path, new(canonicalQuery(to)))...)
}

func setPath(u *url.URL, escaped string) (err error) {
	u.RawPath = escaped
	if u.Path, err = url.PathUnescape(escaped); err != nil {
		return fmt.Errorf("the request's path is not valid: %w", err)
	}
	return nil
}
