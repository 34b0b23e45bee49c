package helper

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServicesRunNoScriptThatAnOldSandboxChanged(t *testing.T) {
	_, err := Legacy().ForServices(func([]string) ([]byte, error) { return []byte("print()"), nil })
	assert.ErrorContains(t, err, "is not the one that it was created with")
}
