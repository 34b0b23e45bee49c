package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/moby/moby/client"
)

// maxExecReply has room for the longest command line that Linux takes.
const maxExecReply = 16 << 20

// ExecInspect replaces the library's, which cannot decode Podman's reply: there
// DetachKeys is plain text, where Docker has base64.
func (c *Client) ExecInspect(ctx context.Context, id string, opts client.ExecInspectOptions) (client.ExecInspectResult, error) {
	if c.Podman() {
		if result, err := c.podmanExecInspect(ctx, id); err == nil {
			return result, nil
		}
		// Asked again, the library gives the failure its usual type and words.
	}
	return c.Client.ExecInspect(ctx, id, opts)
}

func (c *Client) podmanExecInspect(ctx context.Context, id string) (result client.ExecInspectResult, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet,
		fmt.Sprintf("http://%s/v%s/exec/%s/json", client.DummyHost, c.ClientVersion(), url.PathEscape(id)), nil)
	if err != nil {
		return result, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.Dialer()(ctx)
	}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return result, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return result, fmt.Errorf("status %d", resp.StatusCode)
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxExecReply)).Decode(&result)
	return result, err
}
