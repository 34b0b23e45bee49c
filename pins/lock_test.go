package pins_test

import (
	"testing"

	"boxbuild/internal/lockcheck"
)

func TestLockMatchesDeclaration(t *testing.T) {
	for _, problem := range lockcheck.Source() {
		t.Errorf("%s: run `make pins`", problem)
	}
}
