package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"
)

const (
	maxIndexPage = 4 << 20
	// maxIndexHosts bounds the hosts that one index can add to the allowlist.
	maxIndexHosts = 8
	maxHops       = 5
	learnTimeout  = 15 * time.Second
	// learnPause keeps an index that is down from slowing every refusal.
	learnPause = time.Minute
)

var errNoPage = errors.New("the index has no such page")

// index is a Python index, or cargo's. Its files are often on other hosts, which no setting
// names, so the gateway asks the index for a project and sees where the links
// lead. The box has no influence on these requests.
type index struct {
	*source

	fileHosts []target
	learned   bool
	failed    time.Time
}

// withFileHosts calls decide, and again if it refuses what an index may turn out to need.
func (g *Gateway) withFileHosts(ctx context.Context, decide func() error) error {
	err := decide()
	if refused, ok := errors.AsType[*refusal](err); ok && refused.unlisted && len(g.indexes) > 0 {
		g.learnFileHosts(ctx)
		return decide()
	}
	return err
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
			g.log.warn(fmt.Sprintf("could not learn where the index at %s keeps its files: %v", ix.target, err))
		}
	}
}

func (g *Gateway) learn(ctx context.Context, ix *index) error {
	if ix.kind == SourceCargo {
		return g.learnCrates(ctx, ix)
	}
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
	var tried []string
	for _, file := range slices.Backward(files) {
		if slices.Contains(tried, file.Host) || len(tried) == maxIndexHosts {
			continue
		}
		tried = append(tried, file.Host)
		err = errors.Join(err, g.admitFiles(ctx, ix, file))
	}
	return err
}

// admitFiles admits the place of an index's newest file on one host.
func (g *Gateway) admitFiles(ctx context.Context, ix *index, file *url.URL) error {
	if g.authority == nil {
		// In a tunnel the gateway sees no redirect, so it follows one itself.
		resp, err := g.follow(ctx, ix, file, http.Header{"Range": {"bytes=0-0"}})
		if err == nil {
			_ = resp.Body.Close()
		}
		return err
	}
	t, err := urlTarget(file)
	if err != nil || t != ix.target {
		return cmp.Or(err, g.admitFileHost(ctx, ix, t, ""))
	}
	g.policy.add(ix.distributions(branchOff(ix.base(), literalPattern(removeDotSegments(file.EscapedPath()))))...)
	return nil
}

// branchOff returns a pattern for the folders below the first of file's that is not on the way
// to base. If there is none, it returns the file's own folder.
func branchOff(base, file string) (folder string) {
	segments := strings.Split(file, "/")
	for _, segment := range segments[1 : len(segments)-1] {
		if folder += "/" + segment; !strings.HasPrefix(base+"/", folder+"/") {
			return folder + "/**"
		}
	}
	return folder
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

// follow fetches u, and admits each address that it redirects to. A tunnel can only have its whole host.
func (g *Gateway) follow(ctx context.Context, ix *index, u *url.URL, header http.Header) (*http.Response, error) {
	for range maxHops {
		t, err := urlTarget(u)
		if err != nil {
			return nil, err
		}
		if g.authority != nil {
			g.admitAddress(ctx, ix.source, u)
		} else if err := g.admitFileHost(ctx, ix, t, ""); err != nil {
			return nil, err
		}
		r, err := g.plan(ctx, u.Scheme, t)
		if err != nil {
			return nil, err
		}
		req := (&http.Request{Method: http.MethodGet, URL: u, Header: header.Clone()}).WithContext(r.addTo(ctx))
		req.Header.Set("User-Agent", "boxbuild")
		if login := g.loginFor(ix.source, t, u); login != "" {
			req.Header.Set("Authorization", login)
		}
		resp, err := g.wayTo(t, req, ix.source).RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if u, err = resp.Location(); err != nil || resp.StatusCode/100 != 3 {
			return resp, nil
		}
		_ = resp.Body.Close()
	}
	return nil, fmt.Errorf("more than %d redirects", maxHops)
}

// admitFileHost admits downloads from below a folder of another host than the index's own.
func (g *Gateway) admitFileHost(ctx context.Context, ix *index, t target, folder string) error {
	if t == ix.target || slices.Contains(ix.fileHosts, t) {
		return nil
	}
	if len(ix.fileHosts) == maxIndexHosts {
		return fmt.Errorf("its links lead to more than %d hosts", maxIndexHosts)
	}
	rules := g.rulesBeside(ctx, ix.source, t)
	if g.authority != nil {
		rules = ix.reading(rules, reads, folder+"/**", nil)
	}
	ix.fileHosts = append(ix.fileHosts, t)
	if ix.kind == SourcePython {
		g.indexHosts.Store(t, true)
	}
	g.policy.add(rules...)
	return nil
}
