package gateway

// This file keeps from the box a token that is in the path of a source's address. The box, the
// rules and the refusals have the masked address. Only the request that leaves has the real one.

import (
	"net/http"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
)

// pathToken has the start of a source's escaped path, up to the end of its last token.
type pathToken struct{ masked, real string }

// addPathToken has the reads of s go to its real address.
func (g *Gateway) addPathToken(s, real *source) {
	masked, path := s.url.EscapedPath(), real.url.EscapedPath()
	server, end := serverOf(s.target), 0
	for _, token := range web.PathTokens(real.url.String()) {
		if !strings.Contains(masked, token) && len(masked) == len(path) {
			g.pathTokens[server] = append(g.pathTokens[server], token)
			end = max(end, strings.LastIndex(path, token)+len(token))
		}
	}
	s.token = pathToken{masked[:end], path[:end]}
}

// tokensHiddenFrom returns those that t may quote in its reply. A request that has one came from
// a project that names it, whose lock must keep it.
func (g *Gateway) tokensHiddenFrom(req *http.Request, t target) []string {
	return slices.DeleteFunc(slices.Clone(g.pathTokens[serverOf(t)]), func(token string) bool {
		return strings.Contains(req.URL.EscapedPath(), token)
	})
}

// wayTo returns the way to t for a request, which reads from a source unless that is nil.
func (g *Gateway) wayTo(t target, req *http.Request, from *source) http.RoundTripper {
	var via http.RoundTripper = g.routed.to(t, req)
	// Another server that the source leads to may be a cloud's storage, where anyone can read their own logs.
	if from != nil && from.token.masked != "" && serverOf(t) == serverOf(from.target) {
		via = unmasking{via, from.token}
	}
	if tokens := g.tokensHiddenFrom(req, t); len(tokens) > 0 {
		via = redacting{via: via, secrets: tokens, mask: web.TokenMask, archive: isArchive(req, from)}
	}
	return via
}

// unmasking puts a token into the path of a request.
type unmasking struct {
	via   http.RoundTripper
	token pathToken
}

func (u unmasking) RoundTrip(req *http.Request) (*http.Response, error) {
	rest, masked := strings.CutPrefix(req.URL.EscapedPath(), u.token.masked)
	if !masked {
		return u.via.RoundTrip(req)
	}
	sent := req.Clone(req.Context())
	if err := setPath(sent.URL, u.token.real+rest); err != nil {
		return nil, err
	}
	resp, err := u.via.RoundTrip(sent)
	if err == nil {
		resp.Request = req // A relative link or redirect is resolved against it.
	}
	return resp, err
}
