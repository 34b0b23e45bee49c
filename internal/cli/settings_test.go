package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/build"
	"boxbuild/runtime"
)

func TestMessagesNameFlagsInPlaceOfFields(t *testing.T) {
	assert.Equal(t, "--allow needs --network allowlist (--env-file .env, -e); see /src/Spec.User and Spec.Other",
		withFlags("Network.Allow needs Network.Mode=allowlist (HostOptions.EnvFiles=.env, HostOptions.Env); see /src/Spec.User and Spec.Other"))
}

func TestEveryFieldWithAFlagExists(t *testing.T) {
	types := map[string]reflect.Type{}
	for _, v := range []any{
		build.Choice{}, runtime.Spec{}, runtime.Limits{}, runtime.Network{}, runtime.HostOptions{}, runtime.CreateOptions{}, runtime.DestroyOptions{},
		runtime.PodOptions{}, runtime.EditorOptions{}, runtime.RunOptions{}, runtime.ApplyOptions{}, runtime.DiscardOptions{},
	} {
		types[reflect.TypeOf(v).Name()] = reflect.TypeOf(v)
	}
	for name := range flagOf {
		owner, field, _ := strings.Cut(name, ".")
		require.Contains(t, types, owner)
		_, found := types[owner].FieldByName(field)
		assert.True(t, found, name)
	}
}
