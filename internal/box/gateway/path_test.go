package gateway

import (
	"bufio"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"boxbuild/internal/box/contract"
)

var api = target{host: "api.example", port: 443}

// requestTo parses a request as the gateway's server does. It is nil if that would answer 400.
func requestTo(method, uri string) *http.Request {
	req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(method + " " + uri + " HTTP/1.1\r\nHost: x\r\n\r\n")))
	if err != nil || req.URL.Opaque != "" || req.Method != method {
		return nil
	}
	return req
}

func TestRulesByMethodAndPath(t *testing.T) {
	for entry, requests := range map[string]map[string]bool{
		"GET api.example":         {"GET /a/../b": true, "HEAD /": true, "POST /": false, "get /": false},
		"put, post api.example":   {"PUT /": true, "POST /": true, "GET /": false},
		"api.example/one":         {"DELETE /one": true, "GET /one/": true, "GET /one?x=/two": true, "GET /one/two": false, "GET /One": false, "GET /ones": false},
		"api.example/*/x/*.json":  {"GET /a/x/b.json": true, "GET /a/b/x/c.json": false, "GET //x/b.json": false, "GET /a%2Fb/x/c.json": false, "GET /a/x/bajson": false},
		"api.example/@acme/**":    {"GET /@acme%2fleft-pad": true, "GET /%40acme/a": true, "GET /@acme-not%2fa": false},
		"api.example/p/a%2Fb/**":  {"GET /p/a%2fb/issues": true, "GET /p/a/b/issues": false},
		"api.example/star%2A/a.b": {"GET /star*/a.b": true, "GET /stars/a.b": false, "GET /star*/aXb": false},
		"GET,POST api.example/repos/acme/**": {
			"GET /repos/acme": true, "POST /repos/acme/a/b": true, "GET /repos/%61cme/a": true, "GET /repos/x/../acme/a": true,
			"GET /repos/acme/a...b": true, "GET /repos/acme/.github": true, "GET /repos/acme/heads%2Fmain": true,
			"PUT /repos/acme/a": false, "GET /repos/acme-not": false, "GET /repos%2Facme/a": false, "GET //repos/acme/a": false,
			"GET /repos/acme/../other": false, "GET /repos/acme/%2e%2E/other": false, "GET /repos/acme/..%2Fother": false,
			"GET /repos/acme/..;/other": false, `GET /repos/acme/..\other`: false, "GET /repos/acme/%252e%252e/other": false,
			"GET /repos/acme/a%00": false, "GET /repos/acme/%c0%ae%c0%ae/other": false, "GET /repos/acme/..%20/other": false,
		},
	} {
		p, _ := fakePolicy(t, []string{entry})
		for request, admitted := range requests {
			method, uri, _ := strings.Cut(request, " ")
			_, err := p.judge(requestTo(method, uri), api)
			assert.Equal(t, admitted, err == nil, "%s under %q", request, entry)
		}
		assert.False(t, p.admitsWhole(api))
	}
}

func TestAListOfEntriesKeepsEachWithItsMethods(t *testing.T) {
	assert.Equal(t, []string{"a.example", "GET,POST b.example/v1/**", "c.example:22", "PUT"}, SplitAllow("a.example,GET,POST b.example/v1/**\n c.example:22 PUT"))
}

func oddPaths() *rapid.Generator[string] {
	part := rapid.SampledFrom([]string{"/", "/", "/", "repos", "acme", "other", "a", ".", "..", "%2e", "%2E", "%2f", "%5C", `\`, ";", "%25", "2e", "*", "'", "%20", "@", "8"})
	return rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"/", "/repos/", "/repos/acme/", "/repos/acme/"}).Draw(t, "start")
		return start + strings.Join(rapid.SliceOfN(part, 0, 10).Draw(t, "parts"), "")
	})
}

// serverReadings are the paths that different servers would take an escaped one for.
func serverReadings(escaped string) (all []string) {
	once, _ := url.PathUnescape(escaped)
	all = []string{once}
	if twice, err := url.PathUnescape(once); err == nil {
		all = append(all, twice)
	}
	for _, p := range slices.Clone(all) {
		var bare []string
		for segment := range strings.SplitSeq(p, "/") {
			segment, _, _ = strings.Cut(segment, ";")
			bare = append(bare, strings.TrimRight(segment, " "))
		}
		all = append(all, strings.ReplaceAll(p, `\`, "/"), strings.Join(bare, "/"))
	}
	return all
}

func checkStaysBelowItsRule(t require.TestingT, p *policy, uri string) {
	req := requestTo("GET", uri)
	if req == nil {
		return
	}
	if _, err := p.judge(req, api); err != nil {
		return
	}
	for _, read := range serverReadings(req.URL.EscapedPath()) {
		require.True(t, strings.HasPrefix(path.Clean(read)+"/", "/repos/acme/"), "%s is sent as %s, and read as %s", uri, req.URL.EscapedPath(), read)
	}
}

func TestNoServerReadsAnAdmittedPathAsOneOutsideItsRule(t *testing.T) {
	p, _ := fakePolicy(t, []string{"api.example/repos/acme/**"})
	rapid.Check(t, func(r *rapid.T) { checkStaysBelowItsRule(r, p, oddPaths().Draw(r, "path")) })
}

func FuzzRequestPath(f *testing.F) {
	for _, seed := range []string{"/repos/acme/a", "/repos/acme/%2e%2e/x", "/repos/acme/..;/x", "/repos/acme/%25%32%65%25%32%65/x", "*", "http://h/repos/acme/a/../.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		p, _ := fakePolicy(t, []string{"api.example/repos/acme/**"})
		checkStaysBelowItsRule(t, p, uri)
	})
}

func TestTheEntryThatARefusalNamesAdmitsThatRequestAndNoOtherHost(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		to := rapid.SampledFrom([]target{api, addrTarget(loopbacks[1], 443), addrTarget(loopbacks[0], 80), {host: contract.HostName, port: 8443}}).Draw(r, "to")
		method, uri := rapid.SampledFrom([]string{"POST", "PUT", "BREW"}).Draw(r, "method"), oddPaths().Draw(r, "path")
		req := requestTo(method, uri)
		if req == nil {
			return
		}
		p, _ := fakePolicy(t, []string{"GET " + to.String()})
		_, err := p.judge(req, to)
		refused, ok := errors.AsType[*refusal](err)
		require.True(r, ok)
		require.Len(r, refused.allow, 1)
		require.NotContains(r, refused.allow[0], "*")

		p, _ = fakePolicy(t, refused.allow)
		_, err = p.judge(requestTo(method, uri), to)
		require.NoError(r, err)
		for _, added := range p.rules {
			require.True(r, added.name != "" || added.prefix.IsSingleIP())
		}
	})
}

func TestAnotherRuleNeverRefusesMore(t *testing.T) {
	entries := rapid.SampledFrom([]string{"api.example", "GET api.example", "POST *.example/repos/**", "api.example/repos/*/a", "GET api.example:80", "PUT other.example"})
	rapid.Check(t, func(r *rapid.T) {
		some, more := rapid.SliceOf(entries).Draw(r, "some"), rapid.SliceOf(entries).Draw(r, "more")
		method, uri := rapid.SampledFrom([]string{"GET", "POST"}).Draw(r, "method"), oddPaths().Draw(r, "path")
		admits := func(entries []string) bool {
			p, _ := fakePolicy(t, entries)
			req := requestTo(method, uri)
			if req == nil {
				return false
			}
			_, err := p.judge(req, api)
			return err == nil
		}
		require.Equal(r, admits(some) || admits(more), admits(slices.Concat(more, some)))
	})
}
