package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
)

// defaultProvider is where opencode's own provider is.
const defaultProvider = "https://opencode.ai/zen/v1"

// goPrefix marks, in the box, the requests for OpenCode Go: a second provider in
// opencode, on the same server and with the same key.
const goPrefix = "/~go"

// goBase is OpenCode Go's address. It is nil for a provider of another layout.
func goBase(base *url.URL) *url.URL {
	root, found := strings.CutSuffix(strings.TrimSuffix(base.Path, "/"), "/zen/v1")
	if !found {
		return nil
	}
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: root + "/zen/go/v1"}
}

// keyHeaders are where opencode puts the key. Which one depends on the model.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}

// plainPath has no dot segments, escapes or parameters, with which a server
// could be led out of the provider's base path.
var plainPath = regexp.MustCompile(`^(/[\w~:@+=,-][\w~:@+=,.-]*)*/?$`)

// provider puts the real key on the box's requests to the model provider.
type provider struct {
	base      *url.URL
	target    target
	key       string
	transport transport
}

// CheckProvider reports what is wrong with a value of Config.Provider.
func CheckProvider(address string) error {
	_, _, err := parseProvider(address)
	return err
}

func parseProvider(address string) (*url.URL, target, error) {
	if address == "" {
		address = defaultProvider
	}
	u, t, err := parseURL("--provider-url", address)
	if err == nil && (u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		err = fmt.Errorf("--provider-url takes no user, password or query: put the key in %s", KeyVariable)
	}
	return u, t, err
}

func (p *provider) handle(w http.ResponseWriter, req *http.Request, e *entry) error {
	e.Target = p.target.String()
	// TRACE, above all, would send the key back.
	if req.Method != http.MethodGet && req.Method != http.MethodPost {
		return refusef("only GET and POST reach the provider")
	}
	if req.URL.Host != "" || !plainPath.MatchString(req.URL.Path) {
		return refusef("only plain paths below its base address reach the provider")
	}
	for _, name := range keyHeaders {
		// Another key, or opencode's "public" for the free models, passes as it is.
		scheme, held := strings.CutSuffix(req.Header.Get(name), placeholderKey)
		if !held || scheme != "" && scheme != "Bearer " {
			continue
		}
		if p.key == "" {
			return refusef("the gateway has no key: set %s both when the box is made and for 'boxbuild sandbox monitor'", KeyVariable)
		}
		req.Header.Set(name, scheme+p.key)
	}
	return forward(w, req, e, p, func(r *httputil.ProxyRequest) {
		base, path := p.base, req.URL.Path
		if other := goBase(base); other != nil && strings.HasPrefix(path, goPrefix+"/") {
			base, path = other, strings.TrimPrefix(path, goPrefix)
		}
		r.Out.URL.Path, r.Out.URL.RawPath = path, ""
		r.SetURL(base)
		// Each of these would let a reply pass that cannot be searched for the key.
		r.Out.Header.Set("Accept-Encoding", "identity")
		for _, name := range []string{"Connection", "Upgrade", "Range"} {
			r.Out.Header.Del(name)
		}
	})
}

// RoundTrip blanks the key in the reply, since an error message may quote it.
func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return nil, errors.New(replaceSecret(err.Error(), p.key, placeholderKey))
	}
	if len(p.key) < minSecret {
		return resp, nil
	}
	if encoding := resp.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		_ = resp.Body.Close()
		return nil, errors.New("the provider compressed its reply unasked, so it cannot be searched for the key")
	}
	for _, values := range resp.Header {
		for i := range values {
			values[i] = replaceSecret(values[i], p.key, placeholderKey)
		}
	}
	// A copy, so that the trailers which the transport adds later stay behind.
	clean := *resp
	clean.Body, clean.Trailer = newRedactor(resp.Body, p.key), nil
	return &clean, nil
}
