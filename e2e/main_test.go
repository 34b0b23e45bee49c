// Package e2e tests the boxbuild binary on a real buildkitd and a real engine.
package e2e

import (
	"testing"

	"boxbuild/internal/testbox"
)

func TestMain(m *testing.M) { testbox.Main(m) }
