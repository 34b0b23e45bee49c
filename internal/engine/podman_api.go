package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/moby/moby/client"

	"boxbuild/internal/files"
)

// maxReply has room for an exec with the longest command line that Linux takes.
const maxReply = 16 << 20

// ExecInspect replaces the library's, which cannot decode Podman's reply: there
// DetachKeys is plain text, where Docker has base64.
func (c *Client) ExecInspect(ctx context.Context, id string, opts client.ExecInspectOptions) (client.ExecInspectResult, error) {
	if c.Podman() {
		var result client.ExecInspectResult
		if c.getJSON(ctx, fmt.Sprintf("/v%s/exec/%s/json", c.ClientVersion(), url.PathEscape(id)), &result) == nil {
			return result, nil
		}
		// Repeating the call through the library gives the error its usual type and text.
	}
	return c.Client.ExecInspect(ctx, id, opts)
}

// podmanInfo is what only Podman's own API tells of its machine.
type podmanInfo struct {
	CgroupControllers  []string
	RootlessNetworkCmd string
	Security           struct{ Rootless bool }
	Slirp4netns        struct{ Executable string }
}

func (c *Client) askPodman(ctx context.Context) (podmanInfo, error) {
	return c.podmanInfo.get(func() (podmanInfo, error) {
		var info struct{ Host podmanInfo }
		err := c.getJSON(ctx, "/v4.0.0/libpod/info", &info)
		return info.Host, err
	})
}

// podmanLimits asks Podman's own API what it enforces on cgroup v2. The answer
// in /info leaves out swap and both CPU limits.
func (c *Client) podmanLimits(ctx context.Context) (Limits, error) {
	host, err := c.askPodman(ctx)
	has := func(controller string) bool { return slices.Contains(host.CgroupControllers, controller) }
	return Limits{Memory: has("memory"), Swap: has("memory"), Pids: has("pids"), CPUs: has("cpu"), CPUShares: has("cpu")}, err
}

// getJSON makes a request that the library has no call for.
func (c *Client) getJSON(ctx context.Context, path string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+client.DummyHost+path, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.Dialer()(ctx)
	}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: status %d", path, resp.StatusCode)
	}
	data, err := files.ReadAll(resp.Body, maxReply)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
