package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"
	"pgregory.net/rapid"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch/web"
)

const token = "ghp/real+value-0123"

var held = Placeholder("TOKEN")

func withToken(routes Routes, hosts ...string) Config {
	routes.Secrets = []Secret{{"TOKEN", hosts}}
	return Config{Routes: routes, Credentials: Credentials{Values: map[string]string{"TOKEN": token}}}
}

func TestASecretGoesToItsHostsAlone(t *testing.T) {
	t.Parallel()
	got := make(chan string, 1)
	r := siteRig(t, withToken(Routes{Allow: []string{"GET other.example.com", "api.example.com:80"}}, "api.example.com"), func(_ http.ResponseWriter, req *http.Request) {
		got <- req.Header.Get("Authorization") + req.Header.Get("Private-Token") + req.URL.RawQuery
	})
	client := r.trustingClient(true)
	for _, c := range [][3]string{
		{"Authorization", "Bearer " + held, "Bearer " + token},
		{"Private-Token", held, token},
		{"Authorization", web.Basic("me", held), web.Basic("me", token)},
		{"Authorization", web.Basic(held, ""), web.Basic(token, "")},
		{"Authorization", "Bearer " + Placeholder("TOKEN2"), "Bearer " + Placeholder("TOKEN2")},
	} {
		send(t, client, "POST", "https://api.example.com/", c[0], c[1])
		assert.Equal(t, c[2], <-got)
		send(t, client, "GET", "https://other.example.com/", c[0], c[1], "Host", "api.example.com")
		assert.Equal(t, c[1], <-got)
	}
	send(t, client, "GET", "https://api.example.com/?"+held)
	assert.Equal(t, held, <-got, "only headers are changed")
	resp, _ := send(t, client, "TRACE", "https://api.example.com/", "Authorization", held)
	assert.Equal(t, http.StatusForbidden, resp.StatusCode)
	r.stop()
	assert.NotContains(t, r.log.String()+r.Summary(), token)
}

func TestASecretCrossesNoNetworkInTheClear(t *testing.T) {
	t.Parallel()
	got := make(chan string, 1)
	server := serve(t, func(_ http.ResponseWriter, req *http.Request) { got <- req.Header.Get("Authorization") })
	r := newRig(t, withToken(Routes{Proxy: true, Allow: []string{named("127.0.0.1", server)}}, named("api.example", server), named("localhost", server)))
	_, body := send(t, r.client(serviceProxy), "GET", "http://"+named("api.example", server), "Authorization", held)
	assert.Contains(t, body, "the secret TOKEN travels only over TLS")
	assert.Empty(t, got)
	send(t, r.client(serviceProxy), "GET", "http://"+named(contract.HostName, server), "Authorization", held)
	assert.Equal(t, token, <-got)
}

func TestAReplyThatQuotesASecretIsBlanked(t *testing.T) {
	t.Parallel()
	r := siteRig(t, withToken(Routes{}, "api.example.com"), func(w http.ResponseWriter, req *http.Request) {
		sent := req.Header.Get("Authorization")
		assert.Empty(t, req.Header.Get("Range"))
		if isWebSocket(req) {
			websocket.Handler(func(conn *websocket.Conn) {
				// The first ends as the secret starts, and must not wait for the second.
				assert.NoError(t, websocket.Message.Send(conn, strings.Repeat("x", 70_000)+sent+token[:3]))
				_, _ = io.Copy(conn, conn)
			}).ServeHTTP(w, req)
			return
		}
		w.Header().Set("X-Echo", sent)
		w.Header().Set("Trailer", "X-Late")
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = fmt.Fprint(packed, sent, " ", token, " ", url.QueryEscape(token), " end")
		assert.NoError(t, packed.Close())
		w.Header().Set("X-Late", sent)
	})
	basic := web.Basic("me", held)
	for _, client := range []*http.Client{r.trustingClient(false), r.trustingClient(true)} {
		for _, login := range []string{"Bearer " + held, basic} {
			resp, body := send(t, client, "GET", "https://api.example.com/", "Authorization", login, "Range", "bytes=0-9")
			assert.Regexp(t, `^\w+ \*+ \*+ \*+ end$`, body)
			assert.Regexp(t, `^\w+ \*+$`, resp.Header.Get("X-Echo"))
			assert.Regexp(t, `^\w+ \*+$`, resp.Trailer.Get("X-Late"))
		}
	}
	conn, err := r.dialWebSocket("api.example.com", "/", http.Header{"Authorization": {held}})
	require.NoError(t, err)
	var message string
	require.NoError(t, websocket.Message.Receive(conn, &message))
	assert.Equal(t, strings.Repeat("*", len(token))+token[:3], strings.TrimLeft(message, "x"))
}

func TestASecretThatIsSplitOverFragmentsIsBlanked(t *testing.T) {
	t.Parallel()
	const text, continuation, last, ping = 0x01, 0x00, 0x80, 0x89
	r := siteRig(t, withToken(Routes{}, "api.example.com"), func(w http.ResponseWriter, req *http.Request) {
		// The library's server cannot send fragments.
		raw, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer func() { _ = raw.Close() }()
		accept := sha1.Sum([]byte(req.Header.Get("Sec-Websocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		_, _ = fmt.Fprintf(raw, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n", base64.StdEncoding.EncodeToString(accept[:]))
		sent := req.Header.Get("Authorization")
		for _, frame := range []struct {
			kind    byte
			payload string
		}{{text, strings.Repeat("x", 300) + sent[:4]}, {ping, "p"}, {continuation, sent[4:5]}, {continuation, ""}, {last, sent[5:] + " end"}} {
			_, err := raw.Write(append(frameHeader(frame.kind, int64(len(frame.payload))), frame.payload...))
			assert.NoError(t, err)
		}
		_, _ = io.Copy(io.Discard, raw)
	})
	conn, err := r.dialWebSocket("api.example.com", "/", http.Header{"Authorization": {held}})
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	want := strings.Repeat("x", 300) + strings.Repeat("*", len(token)) + " end"
	got := make([]byte, len(want))
	_, err = io.ReadFull(conn, got)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestASecretAdmitsItsHostUnlessARuleLimitsThat(t *testing.T) {
	g := newGateway(t, withToken(Routes{
		Proxy: true, Allow: []string{"GET *.ruled.example"},
		Sources: []Source{{SourceNPM, "https://npm.acme.example"}, {SourceGit, "https://git.example/acme/shop.git"}},
	}, "plain.example", "api.ruled.example", "*.acme.example", "git.example"))
	for host, whole := range map[string]bool{
		"plain.example": true, "git.example": true, "api.acme.example": true, "api.ruled.example": false, "npm.acme.example": false,
	} {
		assert.Equal(t, whole, g.policy.admitsWhole(target{host: host, port: 443}), host)
		assert.False(t, g.policy.admitsWhole(target{host: host, port: 80}), host)
	}

	g.policy.lookup = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("10.99.2.3")}, nil
	}
	_, err := g.policy.check(t.Context(), target{host: "api.ruled.example", port: 443})
	assert.NoError(t, err, "a secret's host may be private")
}

func TestASecretPushesToARemoteOnARegistrysHost(t *testing.T) {
	routes := Routes{Proxy: true, Sources: []Source{{SourceNPM, "https://api.example/npm"}, {SourceGit, "https://api.example/acme/shop.git"}}}
	g := newGateway(t, withToken(routes, "api.example"))
	for request, admitted := range map[string]bool{
		"GET /acme/shop.git/info/refs?service=git-receive-pack": true, "POST /acme/shop.git/git-receive-pack": true,
		"POST /other/shop.git/git-receive-pack": false, "PUT /npm/a": false,
	} {
		method, uri, _ := strings.Cut(request, " ")
		from, err := g.policy.judge(requestTo(method, uri), api)
		assert.Equal(t, admitted, err == nil, request)
		assert.Nil(t, from, "no registry's login goes with %s", request)
	}

	routes.Allow = []string{"GET api.example"}
	_, err := newGateway(t, withToken(routes, "api.example")).policy.judge(requestTo("POST", "/acme/shop.git/git-receive-pack"), api)
	assert.ErrorContains(t, err, "no rule for api.example:443 admits this push")
}

func TestABadSecretNamesTheFixAndNeverItsValue(t *testing.T) {
	for host, want := range map[string]string{
		"*": "whichever host the box chose", "*:443": "whichever host", "*.com": "anyone can have a name under com", "*.github.io": "anyone can",
		"https://a.example": "no scheme", "0.0.0.0/0": "no scheme", "GET a.example": "no scheme", "": "host name",
	} {
		assert.ErrorContains(t, CheckSecretHost(host), want)
	}
	for value, want := range map[string]string{"": "TOKEN has no value", "s3c": "under 6 characters", "s3cret\nvalue": "line break", "s3cret-value ": "space at one end"} {
		err := CheckSecretValue("TOKEN", value)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3c")
	}
}

func TestRedactingDoesNotDependOnHowAStreamIsCut(t *testing.T) {
	secrets := []string{"abcabd", "cabbage"}
	rapid.Check(t, func(r *rapid.T) {
		parts := rapid.SliceOf(rapid.SampledFrom(append([]string{"a", "ab", "abc", "cab", "d", " "}, secrets...))).Draw(r, "parts")
		var pieces []io.Reader
		for _, part := range parts {
			pieces = append(pieces, strings.NewReader(part))
		}
		got, err := io.ReadAll(iotest.HalfReader(newRedactor(io.NopCloser(io.MultiReader(pieces...)), secrets...)))
		require.NoError(r, err)
		require.Len(r, got, len(strings.Join(parts, "")))
		require.NotRegexp(r, strings.Join(secrets, "|"), string(got))
		if whole := strings.Join(parts, ""); !strings.Contains(whole, secrets[0]) && !strings.Contains(whole, secrets[1]) {
			require.Equal(r, whole, string(got))
		}
	})
}

func FuzzSwap(f *testing.F) {
	for _, seed := range []string{held, "Basic " + base64.StdEncoding.EncodeToString([]byte(held)), "basic ====", "Basic", "Bearer " + held + held} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		g := newGateway(t, withToken(Routes{}, "api.example"))
		req := &http.Request{URL: &url.URL{Scheme: "https"}, Header: http.Header{"Authorization": {header}}}
		sensitive, err := g.swapSecrets(req, api)
		require.NoError(t, err)
		// A server that quotes the header shows the box nothing, however that is decoded.
		quoted, err := io.ReadAll(newRedactor(io.NopCloser(strings.NewReader(req.Header.Get("Authorization"))), sensitive...))
		require.NoError(t, err)
		_, login, _ := decodeBasic(string(quoted))
		_, given, _ := decodeBasic(header)
		require.False(t, bytes.Contains(quoted, []byte(token)))
		require.Equal(t, strings.Contains(given, token) && !strings.Contains(given, held), strings.Contains(login, token))
	})
}
