//go:build extended

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestExtendedAHundredOpenSandboxesRunAtOnce(t *testing.T) {
	u := newSandboxUserAt(t, daemons.StartDocker(t).Host)
	testbox.Must(t, u.openRun("true"))
	var starts errgroup.Group
	starts.SetLimit(4)
	for i := range 100 {
		starts.Go(func() error {
			for _, args := range [][]string{{"create", fmt.Sprint("w", i), "--network", "open"}, {"start", fmt.Sprint("w", i)}} {
				if out, err := u.command(args...).CombinedOutput(); err != nil {
					return fmt.Errorf("%v: %w: %s", args, err, out)
				}
			}
			return nil
		})
	}
	require.NoError(t, starts.Wait())
	all, err := u.engine.Networks(t.Context())
	require.NoError(t, err)
	assert.Len(t, all, 100+len([]string{"bridge", "host", "none"}))
}

func TestExtendedARemoteEngineChoosesTheRangeOfANetwork(t *testing.T) {
	far := daemons.StartRemote(t)
	for name, env := range map[string][]string{"tls": far.TLS, "ssh": far.SSH} {
		c := newCloner(t).with(env...)
		address := netip.MustParseAddr(strings.TrimSpace(c.must("run", "--clone", name, "--network", "open", "hostname", "-I")))
		assert.True(t, netip.MustParsePrefix("172.16.0.0/12").Contains(address), address)
		assert.False(t, netip.MustParsePrefix("172.17.0.0/16").Contains(address), address)
		c.must("work", "discard", name)
	}
	all, err := newSandboxUserAt(t, far.Host).engine.Networks(t.Context())
	require.NoError(t, err)
	assert.Len(t, all, len([]string{"bridge", "host", "none"}))
}

func TestExtendedUnderGVisorAnOpenBoxHasNameServersThatItCanReach(t *testing.T) {
	u := newSandboxUserAt(t, daemons.StartGVisor(t).Host)
	resolvers := func(flags ...string) string {
		return testbox.Must(t, u.openRun(append(flags, "--runtime", "runsc", "grep", "^nameserver", "/etc/resolv.conf")...))
	}
	assert.Equal(t, resolvers("--join", "bridge"), resolvers())
}
