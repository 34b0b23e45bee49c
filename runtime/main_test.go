package runtime_test

import (
	"testing"

	"boxbuild/internal/testbox"
)

func TestMain(m *testing.M) { testbox.Main(m) }
