package standalone

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRelayIsLookedUpOnlyInTheGatewaysNamespace(t *testing.T) {
	file := filepath.Join(t.TempDir(), "resolv.conf")
	for settings, want := range map[string]string{
		"search team.svc.cluster.local svc.cluster.local corp.example\noptions ndots:5\n": "relay-a.team.svc.cluster.local.",
		"nameserver 192.0.2.1\nsearch team.svc.k8s.":                                      "relay-a.team.svc.k8s.",
		"search corp.example team.svc.cluster.local\n":                                    "",
		"nameserver 192.0.2.1\n":                                                          "",
	} {
		require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
		got, err := inOwnNamespace("relay-a", file)
		assert.Equal(t, want, got, settings)
		assert.Equal(t, want == "", err != nil, settings)
	}
}
