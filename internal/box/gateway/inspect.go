package gateway

// This file serves the connections whose requests the gateway reads.

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// methodOverrides make some servers take a request for another method or path than the one that was judged.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}

// inspect ends the box's TLS, if it has any, and judges each request. A connection that
// is refused comes here too, with the reason as verdict: only a reply can tell a client why.
func (g *Gateway) inspect(ctx context.Context, box readAhead, t target, e *entry, verdict error) error {
	_ = box.SetReadDeadline(time.Now().Add(headerTimeout))
	if t.port == sshPort || box.startsWithSSH() {
		return g.refuseSSH(box, t, verdict)
	}
	scheme, conn := "http", newServedConn(box)
	if g.authority != nil && box.startsWithHello() {
		scheme, conn = "https", newServedConn(newBatchedConn(box))
		if err := conn.endTLS(ctx, g.authority, t); err != nil {
			if verdict == nil && strings.Contains(err.Error(), "certificate") {
				g.log.warn(fmt.Sprintf("a client in the box does not trust the gateway's certificate for %s; have it read $SSL_CERT_FILE, or allow that host with no rule or secret", t))
			}
			return cmp.Or(verdict, fmt.Errorf("the box's TLS handshake failed: %w", err))
		}
	} else if !box.startsWithHTTP() && box.ahead.Buffered() > 0 {
		return cmp.Or[error](verdict, &refusal{reason: fault.Messagef("%s takes only HTTP requests from this box, and got something else", t), allow: []string{t.allowEntry()}})
	}
	_ = box.SetReadDeadline(time.Time{})
	served := g.serveRequests(ctx, conn, kindHTTP, func(w http.ResponseWriter, req *http.Request, e *entry) error {
		if req.Method == http.MethodConnect {
			return refusef("the tunnel to %s cannot contain another tunnel", t)
		}
		req.URL.Scheme = scheme
		return g.pass(w, req, t, e)
	})
	// Each request has its own line in the log.
	e.silent = served || verdict == nil
	return verdict
}

func (g *Gateway) refuseSSH(box readAhead, t target, verdict error) error {
	if verdict == nil {
		verdict = refusef("%s takes only HTTP requests from this box, and no ssh", t)
	}
	message := g.explain(verdict)
	if g.agent == "" {
		message += g.log.namer.Sprintf(" (ssh has no key in this box either: use https, or start the box with %s)", fault.Field("Network.SSHAgent"))
	}
	_, _ = box.Write(sshDisconnect(message))
	// The client reads it only after it has sent its own greeting.
	_ = box.SetReadDeadline(time.Now().Add(connectTime))
	_, _ = io.Copy(io.Discard, box)
	return verdict
}

// pass sends one request to t if the rules admit it, with the credentials that are t's. req.URL has its scheme.
func (g *Gateway) pass(w http.ResponseWriter, req *http.Request, t target, e *entry) error {
	e.Target = t.String()
	ctx := req.Context()
	// The box's own Host header could pick another site on the same server.
	req.URL = t.url(req.URL.Scheme, req.URL)
	var from *source
	err := g.withFileHosts(ctx, func() (err error) {
		from, err = g.policy.judge(req, t)
		return err
	})
	if from == nil && g.passesLimit(t) {
		return refuseUncounted(t)
	} else if err != nil {
		return err
	}
	r, err := g.plan(ctx, req.URL.Scheme, t)
	if err != nil {
		return err
	}
	if !g.policy.admitsWhole(t) {
		for _, name := range methodOverrides {
			req.Header.Del(name)
		}
		// After any other upgrade, further requests would go unjudged.
		if !isWebSocket(req) {
			req.Header.Del("Upgrade")
		}
	}
	via, err := g.withCredentials(req, t, from)
	if err != nil {
		return err
	}
	if from != nil {
		via = followed{via, func(resp *http.Response) { g.admitRedirect(from, resp) }}
	}
	err = forward(w, req.WithContext(r.addTo(ctx)), e, via, func(p *httputil.ProxyRequest) { p.Out.Host = req.URL.Host })
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refusef("the certificate of %s does not verify (%v); if its CA is your own, add that to SSL_CERT_FILE on the host", t, unverified.Err)
	}
	return err
}

// withCredentials adds to a request those that are for t, and returns its way there.
func (g *Gateway) withCredentials(req *http.Request, t target, from *source) (http.RoundTripper, error) {
	via := g.wayTo(t, req, from)
	sensitive, err := g.swapSecrets(req, t)
	if own := req.Header.Get("Authorization"); from != nil && (own == "" || own == PlaceholderLogin) {
		if login := g.loginFor(from, t, req.URL); login != "" {
			req.Header.Set("Authorization", login)
		}
	}
	switch {
	case err != nil || len(sensitive)+len(g.tokensHiddenFrom(req, t)) == 0:
		return via, err
	case req.Method == http.MethodTrace:
		return nil, refusef("TRACE would send the secret of %s back", t)
	}
	// The reply has to be unpacked here, which pays only on a real network.
	encoding, archive := "identity", isArchive(req, from)
	if !archive && !onLoopback(t) && slices.Contains(text.List(req.Header.Get("Accept-Encoding")), "gzip") {
		encoding = "gzip"
	}
	req.Header.Set("Accept-Encoding", encoding)
	if len(sensitive) == 0 {
		return via, nil // It masks the path's tokens already.
	}
	return redacting{via: via, secrets: sensitive, archive: archive}, nil
}

// isArchive reports whether a request is for a source's compressed file.
func isArchive(req *http.Request, from *source) bool {
	return from != nil && slices.Contains([]string{".gz", ".tgz", ".crate"}, path.Ext(req.URL.Path))
}

// followed shows each reply to seen, before the box gets it.
type followed struct {
	via  http.RoundTripper
	seen func(*http.Response)
}

func (f followed) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := f.via.RoundTrip(req)
	if err == nil {
		f.seen(resp)
	}
	return resp, err
}
