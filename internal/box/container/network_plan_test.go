package container

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

func networkBlueprint(env ...string) *Blueprint {
	return &Blueprint{
		Agent:  agent.Default,
		Config: &api.Config{Hostname: "box", Env: env, Labels: map[string]string{}},
		Host:   &api.HostConfig{ExtraHosts: []string{"host.docker.internal:host-gateway"}},
	}
}

func (b *Blueprint) on(n Network) (*egress, error) {
	b.Spec.Network = n
	return b.applyNetwork(Gateway{})
}

func TestAnAllowlistLeavesNoSecretWithTheContainer(t *testing.T) {
	const key, index = "sk-secret-0123456789", "https://me:login@index.example/simple"
	t.Setenv("PIP_INDEX_URL", index)
	t.Setenv("PIP_EXTRA_INDEX_URL", "/a/folder https://extra.example")
	b := networkBlueprint("OPENCODE_API_KEY="+key, "COPY=Bearer "+key, "ALL_PROXY=socks5://me:secret@proxy.example", "https_proxy=http://me:secret@proxy.example")
	b.publish([]Port{{Host: 8001, Box: 8000}, {HostIP: netip.IPv6Loopback(), Host: 9000, Box: 9000}})
	made, err := b.on(Network{Mode: NetworkAllowlist, Allow: []string{"a.example"}, ProviderURL: "https://models.example"})
	require.NoError(t, err)
	assert.Equal(t, key, made.settings.APIKey)

	whole, err := json.Marshal(b)
	require.NoError(t, err)
	assert.NotRegexp(t, "secret|login|host-gateway", string(whole))
	assert.EqualValues(t, "none", b.Host.NetworkMode)
	assert.Empty(t, b.Host.PortBindings)
	assert.JSONEq(t, `{"v":1, "mode":"allowlist", "allow":["a.example"], "provider":"https://models.example", "key":true,
		"indexes":["https://index.example/simple", "https://extra.example"],
		"ports":[{"host":"127.0.0.1:8001","box":8000}, {"host":"[::1]:9000","box":9000}]}`, b.Config.Labels[networkLabel])

	resumed, err := resumeEgress(b.Config.Labels, Gateway{})
	require.NoError(t, err)
	assert.Equal(t, made.plan, resumed.plan)
	assert.Equal(t, []string{index, "https://extra.example"}, resumed.indexes)

	_, err = resumeEgress(map[string]string{networkLabel: `{"v":99}`}, Gateway{})
	assert.ErrorContains(t, err, "use the boxbuild that made the box")
}

func TestABoxThatWasGivenNoKeyGetsNone(t *testing.T) {
	t.Setenv(provider.Default.KeyVariable, "sk-of-the-serving-process")
	b := networkBlueprint()
	made, err := b.on(Network{Mode: NetworkAllowlist, PythonIndexes: []string{}})
	require.NoError(t, err)
	assert.False(t, made.plan.Key)
	assert.Empty(t, gateway.Env(b.Config.Env).Get(provider.Default.KeyVariable))
}

func TestAnOpenNetworkIsLeftAlone(t *testing.T) {
	b := networkBlueprint("OPENCODE_API_KEY=k", "https_proxy=http://proxy.example")
	made, err := b.on(Network{})
	require.NoError(t, err)
	made.holdCommand(b.Config)
	assert.False(t, made.needed())
	assert.Equal(t, []string{"OPENCODE_API_KEY=k", "https_proxy=http://proxy.example"}, b.Config.Env)
	assert.Equal(t, networkBlueprint().Host, b.Host)
}

func TestAProviderInTheUsersConfigIsNotOverriddenInSilence(t *testing.T) {
	b := networkBlueprint(`OPENCODE_CONFIG_CONTENT={"provider":{"opencode":{"options":{"baseURL":"https://models.example"}}}}`)
	_, err := b.on(Network{Mode: NetworkAllowlist})
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "Network.ProviderURL")
}

func TestTheExtraIndexesOfPipConfAreAdmitted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pip.conf")
	require.NoError(t, os.WriteFile(file, []byte("[global]\nextra-index-url = https://extra.example/simple\n"), 0o600))
	t.Setenv("PIP_CONFIG_FILE", file)
	t.Setenv("PIP_EXTRA_INDEX_URL", "")
	require.NoError(t, os.Unsetenv("PIP_EXTRA_INDEX_URL"))
	b := networkBlueprint()
	made, err := b.on(Network{Mode: NetworkAllowlist})
	require.NoError(t, err)
	assert.Contains(t, made.plan.Indexes, "https://extra.example/simple")
}
