package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/fault"
)

func TestMessagesNameFlagsInPlaceOfSettingsAndLeaveAUsersTextAlone(t *testing.T) {
	err := usagef("%s needs %s or %s; see %s", fault.Field("Network.Allow"), fault.Field("Network.Mode").Is("allowlist"), fault.Field("Spec.Services").Is(nil), "Spec.User")
	assert.Equal(t, "--allow needs --network allowlist or --no-services; see Spec.User", asFlag.Error(err))
}
