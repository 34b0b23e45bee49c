//go:build engines

package e2e

import "testing"

func TestEnginesGiveAnOpenBoxANetworkOfItsOwn(t *testing.T) {
	for name, start := range rootEngines {
		t.Run(name, func(t *testing.T) { checkOwnNetwork(t, newSandboxUserAt(t, start(t).Host)) })
	}
}
