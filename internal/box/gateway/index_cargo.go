package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// learnCrates admits the place that a cargo index names for its downloads.
func (g *Gateway) learnCrates(ctx context.Context, ix *index) error {
	resp, err := g.follow(ctx, ix, ix.url.JoinPath("config.json"), http.Header{})
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	var config struct {
		Downloads string `json:"dl"`
	}
	if resp.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(resp.Body, maxIndexPage)).Decode(&config) != nil {
		return fmt.Errorf("it has no config.json (%d)", resp.StatusCode)
	}
	// It is a folder, or else a template with markers such as {crate}.
	folder, _, isTemplate := strings.Cut(config.Downloads, "{")
	if isTemplate {
		folder = folder[:strings.LastIndex(folder, "/")+1]
	}
	u, err := url.Parse(folder)
	if err != nil {
		return err
	}
	folder = (&source{url: u}).base()
	t, err := urlTarget(u)
	if err != nil || t != ix.target {
		return cmp.Or(err, g.admitFileHost(ctx, ix, t, folder))
	}
	g.policy.add(ix.reading(ix.hosts(), reads, folder+"/**", nil)...)
	return nil
}
