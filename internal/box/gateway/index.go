package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/html"
)

const (
	maxIndexPage = 4 << 20
	// maxIndexHosts bounds the hosts that one index can add to the allowlist.
	maxIndexHosts = 8
	maxRedirects  = 5
	learnTimeout  = 15 * time.Second
	// learnPause keeps an index that is down from slowing every refusal.
	learnPause = time.Minute
)

var errNoPage = errors.New("the index has no such page")

// index is a Python index. Its files are often on other hosts, which no setting
// names, so the gateway asks the index for a project and sees where the links
// lead. The box has no influence on these requests.
type index struct {
	url    *url.URL
	target target

	hosts   []target
	learned bool
	failed  time.Time
}

// learnFileHosts runs when the box first wants a host that no rule names, so a
// box that installs nothing never waits for it.
func (g *Gateway) learnFileHosts(ctx context.Context) {
	g.learning.Lock()
	defer g.learning.Unlock()
	for _, ix := range g.indexes {
		if ix.learned || time.Since(ix.failed) < learnPause {
			continue
		}
		// A client that disconnects must not cancel the lookup for the next one.
		session := sessionOf(ctx)
		ctx, cancel := context.WithTimeout(session, learnTimeout)
		err := g.learn(ctx, ix)
		cancel()
		ix.learned = err == nil
		if err != nil && session.Err() == nil {
			ix.failed = time.Now()
			g.log.warn(fmt.Sprintf("could not learn where the Python index at %s keeps its files: %v", ix.target, err))
		}
	}
}

func (g *Gateway) learn(ctx context.Context, ix *index) error {
	// Every mirror has pip. A company's own index is asked for its first project.
	files, err := g.links(ctx, ix, ix.url.JoinPath("pip/"))
	if errors.Is(err, errNoPage) || err == nil && len(files) == 0 {
		var projects []*url.URL
		projects, err = g.links(ctx, ix, ix.url.JoinPath("/"))
		if len(projects) > 0 {
			files, err = g.links(ctx, ix, projects[0])
		}
	}
	if err != nil {
		return err
	}
	// The newest file on each host shows whether that host redirects to another.
	var tried []string
	for _, file := range slices.Backward(files) {
		if slices.Contains(tried, file.Host) || len(tried) == maxIndexHosts {
			continue
		}
		tried = append(tried, file.Host)
		resp, fileErr := g.follow(ctx, ix, file, http.Header{"Range": {"bytes=0-0"}})
		err = errors.Join(err, fileErr)
		if fileErr == nil {
			_ = resp.Body.Close()
		}
	}
	return err
}

// links returns the links of a page of the simple API (PEP 503).
func (g *Gateway) links(ctx context.Context, ix *index, page *url.URL) ([]*url.URL, error) {
	resp, err := g.follow(ctx, ix, page, http.Header{"Accept": {"application/vnd.pypi.simple.v1+html, text/html"}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	switch resp.StatusCode {
	case http.StatusOK:
		return parseLinks(io.LimitReader(resp.Body, maxIndexPage), resp.Request.URL)
	case http.StatusNotFound, http.StatusForbidden:
		return nil, fmt.Errorf("%w (%d)", errNoPage, resp.StatusCode)
	}
	return nil, fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
}

func parseLinks(page io.Reader, base *url.URL) (links []*url.URL, err error) {
	tokens := html.NewTokenizer(page)
	for tokens.Next() != html.ErrorToken {
		tag := tokens.Token()
		for _, attr := range tag.Attr {
			if attr.Key != "href" {
				continue
			}
			link, err := base.Parse(attr.Val)
			switch {
			case err != nil, link.Scheme != "http" && link.Scheme != "https":
			case tag.Data == "base":
				base = link
			case tag.Data == "a":
				links = append(links, link)
			}
		}
	}
	if err := tokens.Err(); err != io.EOF {
		return nil, err
	}
	return links, nil
}

// follow fetches u, and allows each host that it redirects to.
func (g *Gateway) follow(ctx context.Context, ix *index, u *url.URL, header http.Header) (*http.Response, error) {
	for range maxRedirects {
		t, err := urlTarget(u)
		if err != nil {
			return nil, err
		}
		if err := g.admitFileHost(ctx, ix, t); err != nil {
			return nil, err
		}
		r, err := g.plan(ctx, u.Scheme, t)
		if err != nil {
			return nil, err
		}
		req := (&http.Request{Method: http.MethodGet, URL: u, Header: header.Clone()}).WithContext(r.addTo(ctx))
		req.Header.Set("User-Agent", "boxbuild")
		if user := ix.url.User; user != nil && u.Scheme == ix.url.Scheme && u.Host == ix.url.Host {
			password, _ := user.Password()
			req.SetBasicAuth(user.Username(), password)
		}
		resp, err := g.routed.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if u, err = resp.Location(); err != nil || resp.StatusCode/100 != 3 {
			return resp, nil
		}
		_ = resp.Body.Close()
	}
	return nil, fmt.Errorf("more than %d redirects", maxRedirects)
}

// admitFileHost allows a host for an index's files, but in no zone more private than the
// index's own: a public index cannot open the user's own network to the box.
func (g *Gateway) admitFileHost(ctx context.Context, ix *index, t target) error {
	if t == ix.target || slices.Contains(ix.hosts, t) {
		return nil
	}
	if len(ix.hosts) == maxIndexHosts {
		return fmt.Errorf("its links lead to more than %d hosts", maxIndexHosts)
	}
	own, reach := g.policy.own(), zonePublic
	if r, err := g.plan(ctx, ix.url.Scheme, ix.target); err == nil && len(r.addrs) > 0 {
		reach = min(zoneOf(r.addrs[0], own), zoneHost)
	}
	literal := t.addr
	if t.isHostLoopback() {
		literal = loopbacks[0]
	}
	if literal.IsValid() && zoneOf(literal, own) > reach {
		return nil // The policy refuses it, unless the user has allowed it.
	}
	ix.hosts = append(ix.hosts, t)
	g.indexHosts.Store(t, true)
	g.policy.add(rulesFor(t, reach)...)
	return nil
}

// CheckIndex reports what is wrong with an entry of Config.Indexes.
func CheckIndex(address string) error {
	_, _, err := parseURL("the Python index", address)
	return err
}
