package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/provider"
	"boxbuild/pins"
)

// examineProvider asks whether the agent's provider still serves a version. It
// sends no key. Nothing here is Failed, since a box can use another provider.
func examineProvider(ctx context.Context, chosen plan.Provider, box pins.Box) Finding {
	const name = "provider"
	namer := fault.NamerOf(ctx)
	row, version := agent.Choice(box.Agent).Row(), string(box.Opencode.Version)
	p, err := chosen.For(row)
	if err != nil {
		return Finding{name, Warning, namer.Error(err), "correct BOXBUILD_PROVIDER, or [run] in boxbuild.toml"}
	}
	address := p.URL
	if err := gateway.CheckProvider(address); err != nil {
		return Finding{name, Warning, namer.Error(err), "correct BOXBUILD_PROVIDER_URL"}
	}
	if p.ProbeRequest == "" || row.Name != agent.Default.Name {
		return Finding{name, Skipped, fmt.Sprintf("%s works with %s, with its key from %s; %s was not contacted", p.Name, row.Name, p.KeyVariable, address), ""}
	}
	status, err := askProvider(ctx, p, version)
	switch {
	case err != nil:
		return Finding{name, Warning, err.Error(), networkFix}
	case status == http.StatusUpgradeRequired:
		return Finding{name, Warning, fmt.Sprintf("%s no longer serves "+agent.Default.Name+" %s (it answers 426)", address, version), namer.Message(gateway.UpgradeFix)}
	case status != http.StatusOK:
		return Finding{name, Skipped, fmt.Sprintf("%s answers %d without a key, which does not tell whether it serves "+agent.Default.Name+" %s", address, status, version), ""}
	}
	return Finding{name, OK, address + " serves " + agent.Default.Name + " " + version, ""}
}

func askProvider(ctx context.Context, p provider.Provider, version string) (status int, err error) {
	roots, err := web.Roots()
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, web.Join(p.URL, "chat/completions"), strings.NewReader(p.ProbeRequest))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", agent.Default.Name+"/"+version+" boxbuild-doctor")
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	resp, err := (&http.Client{Transport: transport, Timeout: 15 * time.Second}).Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
